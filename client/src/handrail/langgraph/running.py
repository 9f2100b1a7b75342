"""Running a graph, and answering its interrupts from outside it."""

import threading
from collections.abc import AsyncIterator, Collection, Generator, Iterator, Sequence
from typing import Any, NamedTuple, cast

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command, GraphOutput, Interrupt

from handrail import asking, values
from handrail.adapters import held
from handrail.adapters.gate import Facts, Gate
from handrail.calls.base import Client
from handrail.errors import HandrailError
from handrail.langgraph import nodes
from handrail.langgraph.caching import caching_until
from handrail.langgraph.checkpoints import Call
from handrail.langgraph.coverage import COVERAGE, Coverage
from handrail.langgraph.inner import INNER_WORK
from handrail.langgraph.repeats import Repeats
from handrail.langgraph.replays import Replays
from handrail.langgraph.resuming import Resumption
from handrail.questions import OnQuestion
from handrail.wire import Flow, Json, Steps

_CANNOT_PAUSE = "Compile the graph with a checkpointer, and give a thread_id."


def invoke(graph: Any, input: Any, config: RunnableConfig, **options: Any) -> Any:
    """`graph.invoke`, answering interrupts until the graph ends or only other kinds are left.

    With None as `input`, it carries on a thread that was waiting when its process stopped. It takes
    `handrail`, `ungated`, `facts`, `conversation`, `on_question` and `repeatable`, and other
    options go to the graph.
    """
    run = _Run(graph, input, config, **options)
    for start in run.starts():
        run.collect(run.graph.invoke(start, run.config, **run.options))
    return run.output


async def ainvoke(graph: Any, input: Any, config: RunnableConfig, **options: Any) -> Any:
    """`invoke` for asyncio."""
    run = _Run(graph, input, config, **options)
    async for start in run.astarts():
        run.collect(await run.graph.ainvoke(start, run.config, **run.options))
    return run.output


def stream(graph: Any, input: Any, config: RunnableConfig, **options: Any) -> Iterator[Any]:
    """`graph.stream`, which goes on past Handrail's interrupts as `invoke` does."""
    run = _Run(graph, input, config, **options)
    for start in run.starts():
        yield from run.graph.stream(start, run.config, **run.options)


async def astream(
    graph: Any, input: Any, config: RunnableConfig, **options: Any
) -> AsyncIterator[Any]:
    """`stream` for asyncio."""
    run = _Run(graph, input, config, **options)
    async for start in run.astarts():
        async for event in run.graph.astream(start, run.config, **run.options):
            yield event


def answer(
    interrupts: Sequence[Interrupt],
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    facts: Facts = None,
    on_question: OnQuestion | None = None,
) -> Command[Any] | None:
    """For a loop of your own: the command that resumes these, or None if none is Handrail's."""
    gate = Gate(handrail, facts=facts, on_question=on_question)
    return handrail.connection.run(_answer(gate, interrupts, config))


async def aanswer(
    interrupts: Sequence[Interrupt],
    config: RunnableConfig,
    *,
    handrail: Client = nodes.DEFAULT_CLIENT,
    facts: Facts = None,
    on_question: OnQuestion | None = None,
) -> Command[Any] | None:
    """`answer` for asyncio."""
    gate = Gate(handrail, facts=facts, on_question=on_question)
    return await handrail.connection.arun(_answer(gate, interrupts, config))


class _Start(NamedTuple):
    input: Any


class _Run:
    """One call of `invoke` or `stream`, which starts the graph again after each interrupt."""

    def __init__(
        self,
        graph: Any,
        input: Any,
        config: RunnableConfig,
        *,
        handrail: Client = nodes.DEFAULT_CLIENT,
        ungated: Collection[str] = (),
        facts: Facts = None,
        conversation: bool = False,
        on_question: OnQuestion | None = None,
        repeatable: Collection[str] = (),
        **options: Any,
    ) -> None:
        _require_checkpointer(graph, config)
        self.input, self.options = input, options
        self.gate = gate = Gate(handrail, ungated, facts, on_question)
        self.coverage = Coverage(gate)
        repeats = Repeats(repeatable, self.coverage.asking, self.coverage.reviewing)
        self.replays = Replays(repeats)
        self.resumption = Resumption(repeats, self.replays.inner, options)
        self.graph = caching_until(graph, lambda: self.replays.has_approval)
        # Else a node may act before the checkpoint is saved that shows it could have begun.
        options.setdefault("durability", "sync")
        self.thread: RunnableConfig = {"configurable": {"thread_id": _thread(config)}}
        own: RunnableConfig = {"callbacks": config.get("callbacks")}
        callbacks = merge_configs(own, {"callbacks": [self.coverage, self.replays]})["callbacks"]
        self.config: RunnableConfig = {**config, "callbacks": callbacks}
        in_place = nodes.resume_value(gate, _thread(config)) | {"answers": []}
        beside = self.coverage.unwrapped, self.coverage.mixed, in_place
        self.config["configurable"] = {**config["configurable"], nodes.WAIT_BESIDE: beside}
        self.config["configurable"][nodes.SEND_CONVERSATION] = conversation
        self.config["configurable"][COVERAGE] = self.coverage
        self.config["configurable"][INNER_WORK] = self.replays.inner
        self.config["configurable"][nodes.STOPPED] = threading.Event()
        self.output: Any = []
        self._waiting: Sequence[Interrupt] | None = None  # None where the output does not say

    def collect(self, output: Any) -> None:
        if self.options.get("stream_mode", "values") == "values":
            self.output, self._waiting = output, _interrupts(output)
        else:  # a list of events, which may not show an interrupt
            self.output += output

    def starts(self) -> Iterator[Any]:
        """Each input to run the graph with: the caller's, and then the answers to interrupts."""
        for step in (steps := Steps(self._flow())):
            if isinstance(step, _Start):
                yield step.input
            elif isinstance(step, Call):
                steps.reply = step.run()
            else:
                steps.reply = self.gate.client.connection.run(cast(Flow[Any], step))

    async def astarts(self) -> AsyncIterator[Any]:
        for step in (steps := Steps(self._flow())):
            if isinstance(step, _Start):
                yield step.input
            elif isinstance(step, Call):
                steps.reply = await step.arun()
            else:
                steps.reply = await self.gate.client.connection.arun(cast(Flow[Any], step))

    def _flow(self) -> Generator[Any, Any, None]:
        """Yields starts of the graph, calls of its other methods, and flows of the client."""
        yield self.coverage.prepare(self.graph)
        yield from self.resumption.check_start(self.graph, self.input, self.config)
        yield _Start(self.input)
        while True:
            if (waiting := self._waiting) is None:
                waiting = (yield Call(self.graph, "get_state", self.thread)).interrupts
            if (answers := (yield self._answer(waiting))) is None:
                return
            yield _Start(answers)

    def _answer(self, interrupts: Sequence[Interrupt]) -> Flow[Command[Any] | None]:
        # A checkpoint that was named is only where to start. Resuming it again would be a replay.
        settings = self.config["configurable"].items()
        self.config["configurable"] = {k: v for k, v in settings if k != "checkpoint_id"}
        if interrupts:
            self.config["configurable"][nodes.STOPPED].set()
            self.config["configurable"][nodes.STOPPED] = threading.Event()
            self.replays.inner.start_again()
        return _answer(self.gate, interrupts, self.config, self.coverage.reviewed)


def _thread(config: RunnableConfig) -> str:
    if (thread := config.get("configurable", {}).get("thread_id")) is None:
        raise HandrailError(_CANNOT_PAUSE)
    return str(thread)


def _require_checkpointer(graph: Any, config: RunnableConfig) -> None:
    """A graph that runs inside another may use that one's, and a remote graph has its server's."""
    settings = ensure_config()["configurable"] | config.get("configurable", {})
    if not (getattr(graph, "checkpointer", True) or settings.get("__pregel_checkpointer")):
        raise HandrailError(_CANNOT_PAUSE)


def _interrupts(output: Any) -> Sequence[Interrupt]:
    if isinstance(output, GraphOutput):
        return output.interrupts
    return output.get("__interrupt__", ()) if isinstance(output, dict) else ()


def _answer(
    gate: Gate,
    interrupts: Sequence[Interrupt],
    config: RunnableConfig,
    reviewed: Collection[str] = (),
) -> Flow[Command[Any] | None]:
    ours, resume = nodes.resume_value(gate, _thread(config)), dict[str, Any]()
    scope = ours["scope"]
    questions: list[asking.Question] = []
    interrupted = []
    for item in {item.id: item for item in interrupts if isinstance(item.value, dict)}.values():
        if item.value.get("type") == "handrail" and "requests" in item.value:
            answers = []
            for entry in list(item.value["requests"]):
                questions.append(nodes.question_of(gate, values.loads(entry["request"]), scope))
                answers.append(entry | {"ticket": held.hold(questions[-1])})
            resume[item.id] = ours | {"answers": answers}
            interrupted.append(item.value.get("node"))
        elif reviews := list(_reviews(item)):
            decisions = []
            for action, allowed in reviews:
                decisions.append((yield from _decide(gate, scope, action, allowed, reviewed)))
            is_batch = "action_requests" in item.value
            resume[item.id] = {"decisions": decisions} if is_batch else decisions[0]
    yield from asking.wait(gate.client.session(), questions)
    nodes.gates.setdefault(ours["id"], gate)  # after a long wait it may have been forgotten
    # Else another part of the node may interrupt it again, just as this part acts.
    for node in filter(None, interrupted):
        nodes.note_resumed(node, ours)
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
