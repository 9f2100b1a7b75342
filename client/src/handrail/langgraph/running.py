"""Running a graph, and answering its interrupts from outside it."""

from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command, GraphOutput, Interrupt

from handrail import asking, values
from handrail.adapters import held
from handrail.adapters.gate import Facts, Gate
from handrail.calls.base import Client
from handrail.errors import HandrailError
from handrail.langgraph import nodes
from handrail.langgraph.coverage import Coverage
from handrail.langgraph.replays import Replays
from handrail.wire import Flow, Json, new_key


def invoke(
    graph: Any,
    input: Any,
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    ungated: Collection[str] = (),
    facts: Facts = None,
    conversation: bool = False,
    repeatable: Collection[str] = (),
    **options: Any,
) -> Any:
    """`graph.invoke`, answering interrupts until the graph ends or only other kinds are left.

    With None as `input`, it carries on a thread that was waiting when its process stopped.
    """
    run = _Run(Gate(handrail, ungated, facts), repeatable, config, options, conversation)
    run.prepare(graph, input)
    while True:
        output = graph.invoke(input, run.config, **options)
        waiting = graph.get_state(run.thread).interrupts if run.streams else _interrupts(output)
        if (input := handrail.connection.run(run.answer(output, waiting))) is None:
            return run.output


async def ainvoke(
    graph: Any,
    input: Any,
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    ungated: Collection[str] = (),
    facts: Facts = None,
    conversation: bool = False,
    repeatable: Collection[str] = (),
    **options: Any,
) -> Any:
    """`invoke` for asyncio."""
    run = _Run(Gate(handrail, ungated, facts), repeatable, config, options, conversation)
    await run.aprepare(graph, input)
    while True:
        output = await graph.ainvoke(input, run.config, **options)
        state = await graph.aget_state(run.thread) if run.streams else None
        waiting = state.interrupts if state else _interrupts(output)
        if (input := await handrail.connection.arun(run.answer(output, waiting))) is None:
            return run.output


def stream(
    graph: Any,
    input: Any,
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    ungated: Collection[str] = (),
    facts: Facts = None,
    conversation: bool = False,
    repeatable: Collection[str] = (),
    **options: Any,
) -> Iterator[Any]:
    """`graph.stream`, which goes on past Handrail's interrupts as `invoke` does."""
    run = _Run(Gate(handrail, ungated, facts), repeatable, config, options, conversation)
    run.prepare(graph, input)
    while True:
        yield from graph.stream(input, run.config, **options)
        waiting = graph.get_state(run.thread).interrupts
        if (input := handrail.connection.run(run.answer([], waiting))) is None:
            return


async def astream(
    graph: Any,
    input: Any,
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    ungated: Collection[str] = (),
    facts: Facts = None,
    conversation: bool = False,
    repeatable: Collection[str] = (),
    **options: Any,
) -> AsyncIterator[Any]:
    """`stream` for asyncio."""
    run = _Run(Gate(handrail, ungated, facts), repeatable, config, options, conversation)
    await run.aprepare(graph, input)
    while True:
        async for event in graph.astream(input, run.config, **options):
            yield event
        waiting = (await graph.aget_state(run.thread)).interrupts
        if (input := await handrail.connection.arun(run.answer([], waiting))) is None:
            return


def answer(
    interrupts: Sequence[Interrupt],
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    facts: Facts = None,
) -> Command[Any] | None:
    """For a loop of your own: the command that resumes these, or None if none is Handrail's."""
    return handrail.connection.run(_answer(Gate(handrail, facts=facts), interrupts, config))


async def aanswer(
    interrupts: Sequence[Interrupt],
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    facts: Facts = None,
) -> Command[Any] | None:
    """`answer` for asyncio."""
    return await handrail.connection.arun(_answer(Gate(handrail, facts=facts), interrupts, config))


class _Run:
    def __init__(
        self,
        gate: Gate,
        repeatable: Collection[str],
        config: RunnableConfig,
        options: Json,
        conversation: bool,
    ) -> None:
        self.gate, self.coverage = gate, Coverage(gate)
        self.replays = Replays(repeatable, options)
        # Else a node may act before the checkpoint is saved that shows it could have begun.
        options.setdefault("durability", "sync")
        self.thread: RunnableConfig = {"configurable": {"thread_id": _thread(config)}}
        own: RunnableConfig = {"callbacks": config.get("callbacks")}
        callbacks = merge_configs(own, {"callbacks": [self.coverage, self.replays]})["callbacks"]
        self.config: RunnableConfig = {**config, "callbacks": callbacks}
        beside = self.coverage.unwrapped, _resume_value(gate, config) | {"answers": []}
        self.config["configurable"] = {**config["configurable"], nodes.WAIT_BESIDE: beside}
        self.config["configurable"][nodes.SEND_CONVERSATION] = conversation
        # In the other modes the output is a list of events, which may not show an interrupt.
        self.streams = options.get("stream_mode", "values") != "values"
        self.output: Any = []

    def prepare(self, graph: Any, input: Any) -> None:
        self.gate.client.connection.run(self.coverage.prepare(graph))
        reading = self.replays.check_start(graph, input, self.config)
        with suppress(StopIteration):
            wanted = next(reading)
            while True:
                if wanted is None:
                    wanted = reading.send(list(graph.checkpointer.list(self.thread)))
                else:
                    wanted = reading.send(graph.get_state(wanted, subgraphs=True))

    async def aprepare(self, graph: Any, input: Any) -> None:
        await self.gate.client.connection.arun(self.coverage.prepare(graph))
        reading = self.replays.check_start(graph, input, self.config)
        with suppress(StopIteration):
            wanted = next(reading)
            while True:
                if wanted is None:
                    wanted = reading.send([c async for c in graph.checkpointer.alist(self.thread)])
                else:
                    wanted = reading.send(await graph.aget_state(wanted, subgraphs=True))

    def answer(self, output: Any, interrupts: Sequence[Interrupt]) -> Flow[Command[Any] | None]:
        self.output = self.output + output if self.streams else output
        # A checkpoint that was named is only where to start. Resuming it again would be a replay.
        settings = self.config["configurable"].items()
        self.config["configurable"] = {k: v for k, v in settings if k != "checkpoint_id"}
        return _answer(self.gate, interrupts, self.config, self.coverage.reviewed)


def _thread(config: RunnableConfig) -> str:
    if (thread := config.get("configurable", {}).get("thread_id")) is None:
        raise HandrailError("Compile the graph with a checkpointer, and give a thread_id.")
    return str(thread)


def _interrupts(output: Any) -> Sequence[Interrupt]:
    if isinstance(output, GraphOutput):
        return output.interrupts
    return output.get("__interrupt__", ()) if isinstance(output, dict) else ()


def _resume_value(gate: Gate, config: RunnableConfig) -> Json:
    """What tells a node the run that it is in, and whose settings to ask with."""
    nodes.gates.setdefault(id := new_key(), gate)
    return {"type": "handrail", "id": id, "scope": gate.client.scoped({}, _thread(config))}


def _answer(
    gate: Gate,
    interrupts: Sequence[Interrupt],
    config: RunnableConfig,
    reviewed: Collection[str] = (),
) -> Flow[Command[Any] | None]:
    ours, resume = _resume_value(gate, config), dict[str, Any]()
    scope = ours["scope"]
    questions: list[asking.Question] = []
    for item in {item.id: item for item in interrupts if isinstance(item.value, dict)}.values():
        if item.value.get("type") == "handrail" and "requests" in item.value:
            answers = []
            for entry in list(item.value["requests"]):
                questions.append(nodes.question_of(gate, values.loads(entry["request"]), scope))
                answers.append(entry | {"ticket": held.hold(questions[-1])})
            resume[item.id] = ours | {"answers": answers}
        elif reviews := list(_reviews(item)):
            decisions = []
            for action, allowed in reviews:
                decisions.append((yield from _decide(gate, scope, action, allowed, reviewed)))
            is_batch = "action_requests" in item.value
            resume[item.id] = {"decisions": decisions} if is_batch else decisions[0]
    yield from asking.wait(gate.client.session(), questions)
    nodes.gates.setdefault(ours["id"], gate)  # after a long wait it may have been forgotten
    return Command(resume=resume) if resume else None


def _reviews(item: Interrupt) -> Iterator[tuple[Json, Sequence[str]]]:
    """Each call that LangChain's middleware asks about, and the decisions that it allows."""
    value, schema = item.value, item.response_schema
    if {"action_requests", "review_configs"} <= value.keys():
        allowed = (review["allowed_decisions"] for review in value["review_configs"])
        yield from zip(value["action_requests"], allowed, strict=True)
    # People give their own interrupts this type too, but only the middleware's have these parts.
    is_call = {"tool_call_id", "name", "args"} <= value.keys()
    if value.get("type") == "tool_approval" and is_call and isinstance(schema, dict):
        several = schema.get("discriminator", {}).get("mapping")
        yield value, list(several or [schema["properties"]["type"]["const"]])


def _decide(
    gate: Gate, scope: Json, action: Json, allowed: Sequence[str], reviewed: Collection[str]
) -> Flow[Json]:
    """The middleware has only the model's raw arguments, so it is the gated tool that asks."""
    if action["name"] not in reviewed:
        raise HandrailError(
            f"HumanInTheLoopMiddleware asks about '{action['name']}', but Handrail cannot reach"
            " that tool to see what it would run with. Run the agent with `invoke` or `stream`,"
            " or wrap the tool in `handrail.langgraph.gated` and take it out of"
            " `interrupt_on`."
        )
    if "approve" in allowed:
        return {"type": "approve"}
    if "edit" in allowed:
        return {"type": "edit", "edited_action": {"name": action["name"], "args": action["args"]}}
    # The middleware never runs this tool, so at most a person answers in its place.
    call = gate.call(action["name"], action["args"], scope)
    [verdict] = yield from asking.settle(gate.client.session(), [call])
    if verdict.answered and "respond" in allowed:  # it counts as success, so it never denies
        return {"type": "respond", "message": verdict.message}
    message = verdict.message + " This agent cannot run the tool." * verdict.allowed
    if "reject" not in allowed:
        raise HandrailError(
            f"Add 'reject' to the allowed decisions of '{action['name']}'. {message}"
        )
    return {"type": "reject", "message": message}
