"""LangGraph's interrupts and LangChain's `HumanInTheLoopMiddleware`, answered through Handrail.

A node starts again from its top when it is resumed, so nothing in a node talks to Handrail. The
node interrupts, and `invoke`, outside the graph, opens the handoffs and waits.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, GraphOutput, Interrupt, interrupt

from handrail import asking, values
from handrail.calls.base import Client
from handrail.client import Handrail
from handrail.errors import HandrailError
from handrail.options import HandoffOptions
from handrail.results import Decision, Verdict
from handrail.wire import Flow, Json

_default = Handrail()


def ask(kind: str, payload: Mapping[str, Any], **options: Unpack[HandoffOptions]) -> Decision:
    """In a node: interrupts the graph, and returns the person's decision once it is resumed."""
    # Both ways it is JSON text, which every checkpointer stores with no digit lost.
    request = values.dumps({**options, "kind": kind, "payload": payload})
    resumed = values.loads(interrupt({"type": "handrail", "request": request}))
    if (resumed["kind"], resumed["payload"]) != (kind, values.plain(payload)):
        raise HandrailError(
            f"When it was resumed, this node asked '{kind}' with a payload that nobody has seen."
            " Work the payload out in an earlier node, so that it stays the same."
        )
    return Decision.read(resumed, payload)


def invoke(
    graph: Any,
    input: Any,
    config: RunnableConfig,
    *,
    handrail: Client = _default,
    **options: Any,
) -> Any:
    """`graph.invoke`, answering interrupts until the graph ends or only other kinds are left.

    With None as `input`, it carries on a thread that was waiting when its process stopped.
    """
    while True:
        output = graph.invoke(input, config, **options)
        if (input := answer(_interrupts(output), config, handrail=handrail)) is None:
            return output


async def ainvoke(
    graph: Any,
    input: Any,
    config: RunnableConfig,
    *,
    handrail: Client = _default,
    **options: Any,
) -> Any:
    """`invoke` for asyncio."""
    while True:
        output = await graph.ainvoke(input, config, **options)
        if (input := await aanswer(_interrupts(output), config, handrail=handrail)) is None:
            return output


def answer(
    interrupts: Sequence[Interrupt], config: RunnableConfig, *, handrail: Client = _default
) -> Command[Any] | None:
    """For a loop of your own: the command that resumes these, or None if none is Handrail's."""
    return handrail.connection.run(_answer(handrail, interrupts, config))


async def aanswer(
    interrupts: Sequence[Interrupt], config: RunnableConfig, *, handrail: Client = _default
) -> Command[Any] | None:
    """`answer` for asyncio."""
    return await handrail.connection.arun(_answer(handrail, interrupts, config))


class _Pause(NamedTuple):
    questions: Sequence[asking.Question]
    resume_value: Callable[[list[Any]], Any]


def _interrupts(output: Any) -> Sequence[Interrupt]:
    if isinstance(output, GraphOutput):
        return output.interrupts
    return output.get("__interrupt__", ()) if isinstance(output, dict) else ()


def _answer(
    client: Client, interrupts: Sequence[Interrupt], config: RunnableConfig
) -> Flow[Command[Any] | None]:
    thread = config.get("configurable", {}).get("thread_id")
    if thread is None:
        raise HandrailError("Compile the graph with a checkpointer, and give a thread_id.")
    pauses = {i.id: pause for i in interrupts if (pause := _pause(client, i, str(thread)))}
    if not pauses:
        return None
    questions = [question for pause in pauses.values() for question in pause.questions]
    answers = iter((yield from asking.settle(client.session(), questions)))
    return Command(
        resume={
            id: pause.resume_value([next(answers) for _ in pause.questions])
            for id, pause in pauses.items()
        }
    )


def _pause(client: Client, item: Interrupt, thread: str) -> _Pause | None:
    value, scope = item.value, client.scoped({}, thread)
    if not isinstance(value, dict):
        return None
    if value.get("type") == "handrail" and "request" in value:
        question = asking.Question(client.scoped(values.loads(value["request"]), thread))
        return _Pause([question], lambda answers: values.dumps(answers[0]))
    # People give their own interrupts this type too, but only the middleware's have these parts.
    from_middleware = item.response_schema and {"tool_call_id", "name", "args"} <= value.keys()
    if value.get("type") == "tool_approval" and from_middleware:
        allowed = _decision_types(item.response_schema)
        call = client.tool_call(value["name"], value["args"], scope)
        return _Pause([call], lambda verdicts: _decision(value["name"], verdicts[0], allowed))
    if {"action_requests", "review_configs"} <= value.keys():
        actions = value["action_requests"]
        allows = [review["allowed_decisions"] for review in value["review_configs"]]
        names = [action["name"] for action in actions]
        return _Pause(
            [client.tool_call(action["name"], action["args"], scope) for action in actions],
            lambda verdicts: {"decisions": list(map(_decision, names, verdicts, allows))},
        )
    return None


def _decision_types(schema: Any) -> list[str]:
    if "discriminator" in schema:
        return list(schema["discriminator"]["mapping"])
    return [schema["properties"]["type"]["const"]]


def _decision(tool: str, verdict: Verdict, allowed: Sequence[str]) -> Json:
    message = verdict.message
    if verdict.allowed and not verdict.edited and "approve" in allowed:
        return {"type": "approve"}
    if verdict.allowed and "edit" in allowed:
        return {"type": "edit", "edited_action": {"name": tool, "args": verdict.arguments}}
    if verdict.answered and "respond" in allowed:  # it counts as success, so it never denies
        return {"type": "respond", "message": message}
    if verdict.allowed:
        message += " The call did not run, because this agent cannot apply that decision."
    if "reject" not in allowed:
        raise HandrailError(f"Add 'reject' to the allowed decisions of '{tool}'. {message}")
    return {"type": "reject", "message": message}
