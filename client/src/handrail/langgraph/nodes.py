"""Asking from inside a node, so that no replay of the node acts twice on one approval.

LangGraph resumes an interrupted node by running it again from its top, with all the tool calls,
tasks and subgraphs in it. That is harmless only until the node has had an answer to act on. So:

- A node's first questions interrupt it. `answer`, outside the graph, waits for them to be decided,
  and resumes the node with tickets. The node itself takes each approval, which works once.
- From then on Handrail never interrupts that node. Its further questions wait where they are.
- Nor does it interrupt a node in which a tool that is not wrapped in `gated` is running.
- Work that outlives the interrupt, as `asyncio.gather` lets it, gets no answer. Its replay does.
"""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import set_config_context
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from handrail import asking, gating, values
from handrail.adapters import held
from handrail.adapters.gate import Gate
from handrail.client import Handrail
from handrail.errors import HandrailError
from handrail.langgraph import inner
from handrail.langgraph.checkpoints import Call, is_in_event_loop, note
from handrail.options import HandoffOptions
from handrail.results import Decision, Verdict
from handrail.showing import in_full
from handrail.wire import Flow, Json, new_key, warn

DEFAULT_CLIENT = Handrail()
_GATHERING_SECONDS, _GATHERING_STEPS = 0.25, 50
# The settings that each resume value was made with, by its id. A checkpoint cannot hold a client.
gates: held.Recent[Gate] = held.Recent()
# By the namespace of each node that has asked: the ids of the approvals that `ask` gave it.
approvals: held.Recent[list[str]] = held.Recent()
# By the namespace of each node of a graph that a tool runs: the id of that tool's call.
inside_tools: held.Recent[str] = held.Recent()
ASKED = "__handrail_asked"  # a write that no channel takes: the namespace of a node that has asked
# In a run's config: the tools that a replay would run again, the namespaces of nodes that run such
# a tool beside another, and a resume value with no answers.
WAIT_BESIDE = "__handrail_wait_beside"
STOPPED = "__handrail_stopped"  # an event, set when an interrupt has ended this start of the graph
SEND_CONVERSATION = "__handrail_send_conversation"


class Turn(NamedTuple):
    """Where to take a question's answer."""

    gate: Gate
    question: asking.Question
    ticket: str | None
    gate_id: str | None  # its key in `gates`

    def take(self) -> Flow[Any]:
        return held.take(self.gate.client.session(), self.ticket, self.question)


@dataclass
class _Attempt:
    """One run of a node, whose parallel tool calls share one interrupt."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    requests: list[Json] = field(default_factory=list)
    interrupted: GraphInterrupt | None = None
    resumed: Json | None = None
    callers: set[str | None] = field(default_factory=set)  # tool calls that have had a turn


_attempts: held.Recent[_Attempt] = held.Recent()
# By the outermost graph's checkpoint and a resumed node there: the resume value, without tickets.
_resumed_nodes: held.Recent[Json] = held.Recent()


def ask(kind: str, payload: Mapping[str, Any], **options: Unpack[HandoffOptions]) -> Decision:
    """In a node or a tool: pauses the graph until a person has decided."""
    turn = DEFAULT_CLIENT.connection.run(handoff_turn(kind, payload, options))
    if turn.ticket is None and is_in_event_loop():
        warn("`ask` is holding up the event loop until '%s' is decided. Use `await aask`.", kind)
    decision = Decision.read(turn.gate.client.connection.run(turn.take()), payload)
    if saving := _note(decision, turn):
        saving.start()
    return decision


async def aask(
    kind: str, payload: Mapping[str, Any], **options: Unpack[HandoffOptions]
) -> Decision:
    """`ask` for async nodes and tools."""
    turn = await DEFAULT_CLIENT.connection.arun(handoff_turn(kind, payload, options))
    decision = Decision.read(await turn.gate.client.connection.arun(turn.take()), payload)
    if saving := _note(decision, turn):
        await saving.arun()
    return decision


def handoff_turn(
    kind: str, payload: Mapping[str, Any], options: Mapping[str, Any], **marks: bool
) -> Flow[Turn]:
    subject = {"kind": kind, "payload": in_full(payload, "payload")}
    return await_turn({**options, **subject}, values.dumps(subject | marks))


def _note(decision: Decision, turn: Turn) -> Call | None:
    """Gives what to save if the node waited where it was, for then no interrupt shows it."""
    config = ensure_config()
    given = approvals.setdefault(namespace := config["configurable"]["checkpoint_ns"], [])
    caller = caller_of(config["metadata"])
    if not decision:
        inner.note_no_approval(caller)
        return None
    picks = decision.branch, decision.candidate, decision.condition
    inner.admit([in_full(decision.payload, "payload"), decision.answers, *picks], caller)
    if caller:  # a tool acts there and then
        inner.note_approval()
        return None
    given.append(decision.id)
    return None if turn.ticket else note(config, ASKED, namespace)


def _note_function(name: str, verdict: Verdict) -> None:
    """A gated function's tasks and subgraphs are kept to its approval, as a gated tool's are."""
    config = ensure_config()
    if inner.INNER_WORK not in config["configurable"]:
        return
    if verdict.decision is None:
        inner.note_no_approval(caller_of(config["metadata"]))
    else:
        inner.admit([name, in_full(verdict.arguments)], caller_of(config["metadata"]))
        inner.note_approval()


gating.last_checks.append(_note_function)


def caller_of(metadata: Mapping[str, Any]) -> str | None:
    """The tool call that is running. A graph inside a tool has its id too, but is not the tool."""
    id: str | None = metadata.get("lc_tool_call_id")
    return None if id == inside_tools.get(metadata.get("langgraph_checkpoint_ns")) else id


def question_of(gate: Gate, request: Json, scope: Json) -> asking.Question:
    body = scope | {name: value for name, value in request.items() if value is not None}
    if "tool" in body:
        return gate.call(body.pop("tool"), body.pop("arguments"), body)
    return asking.Question(gate.client.scoped(body), gate.on_question)


def await_turn(request: Json, subject: str, given: RunnableConfig | None = None) -> Flow[Turn]:
    """Interrupts the node, or says where the answer is. `subject` is the same on each replay."""
    config = ensure_config(given)
    if "__pregel_scratchpad" not in config["configurable"]:
        if "tool" not in request:
            raise HandrailError("This `ask` works in a graph's node. Elsewhere use `Handrail.ask`.")
        return _turn({}, request, None)
    if (stopped := config["configurable"].get(STOPPED)) and stopped.is_set():
        raise GraphInterrupt
    with set_config_context(config) as context:
        execution = context.run(lambda: get_runtime().execution_info)
        attempt = _attempts.setdefault(execution, _Attempt())
        try:
            return context.run(_claim_turn, attempt, request, subject, config)
        except GraphInterrupt as error:
            interrupted = error
    # A ToolNode stops at its first interrupt. Its other calls get a moment to ask too, so that
    # people see them together. One that comes later is asked once the node is resumed.
    for _ in range(_GATHERING_STEPS):
        if len(attempt.requests) >= len(_parallel_calls(config)):
            break
        yield _GATHERING_SECONDS / _GATHERING_STEPS
    raise interrupted


def _parallel_calls(config: RunnableConfig) -> list[str]:
    """The tools that this node runs at once, where the state's messages show that."""
    metadata = config["metadata"]
    if "lc_tool_call_id" not in metadata or "__pregel_push" in metadata["langgraph_triggers"]:
        return []
    try:
        calls = config["configurable"]["__pregel_read"]("messages")[-1].tool_calls
    except (LookupError, AttributeError, TypeError):
        return []
    return [call["name"] for call in calls]


def _claim_turn(attempt: _Attempt, request: Json, subject: str, config: RunnableConfig) -> Turn:
    caller = caller_of(config["metadata"])
    with attempt.lock:
        if attempt.resumed is None:
            # JSON text is stored by every checkpointer with no digit lost.
            entry = {"caller": caller, "subject": subject, "request": values.dumps(request)}
            attempt.requests.append(entry)
            attempt.resumed = _interrupt_once(attempt, config)
        unclaimed = attempt.resumed["answers"]
        own = [each for each in unclaimed if each["caller"] == caller]
        found = next((each for each in own if each["subject"] == subject), None)
        if own and not found and caller not in attempt.callers and "kind" in request:
            raise HandrailError(
                f"When it was resumed, this node asked '{request['kind']}' with a payload that"
                " nobody has seen. Work the payload out in an earlier node, so that it stays the"
                " same."
            )
        attempt.callers.add(caller)
        if found is None:
            return _turn(attempt.resumed, request, None)
        unclaimed.remove(found)
    return _turn(attempt.resumed, values.loads(found["request"]), found["ticket"])


def _interrupt_once(attempt: _Attempt, config: RunnableConfig) -> Json:
    if attempt.interrupted:
        raise attempt.interrupted
    settings = config["configurable"]
    checkpoint, outermost = node = _outermost(settings)
    # LangGraph matches answers to interrupts by position, so one that was made is made again.
    was_interrupted = any(map(is_ours, settings["__pregel_scratchpad"].resume))
    if not was_interrupted and (earlier := _resumed_nodes.get((checkpoint, f"{outermost}|"))):
        return earlier
    unwrapped, mixed, in_place = settings.get(WAIT_BESIDE, (set(), set(), {}))
    is_beside = f"{settings['checkpoint_ns']}|".startswith(tuple(mixed))
    if not was_interrupted and (is_beside or unwrapped.intersection(_parallel_calls(config))):
        return note_resumed(node, in_place)
    try:
        # The other tool calls of this node add to the list before LangGraph saves it.
        resumed = interrupt({"type": "handrail", "requests": attempt.requests, "node": [*node]})
    except GraphInterrupt as interrupted:
        attempt.interrupted = interrupted
        raise
    if not is_ours(resumed):  # such as a decision that an earlier version saved
        resumed = {"scope": DEFAULT_CLIENT.scoped({}, settings.get("thread_id")), "answers": []}
    note_resumed(node, resumed)
    return {**resumed, "answers": list(resumed["answers"])}


def stop_interrupting(gate: Gate) -> None:
    """For a node that has used an approval, which it would not get again after an interrupt."""
    settings = ensure_config()["configurable"]
    if settings.get("checkpoint_ns"):
        note_resumed(_outermost(settings), resume_value(gate, settings.get("thread_id")))


def spellings(namespace: str) -> tuple[str, str]:
    """How the namespaces inside a node start. A subgraph that keeps its state omits the ids."""
    return f"{namespace}|", re.sub(":[^|]*", "", namespace) + "|"


def _outermost(settings: Json) -> tuple[str | None, str]:
    return settings.get("checkpoint_map", {}).get(""), settings["checkpoint_ns"].partition("|")[0]


def note_resumed(outermost: tuple[str | None, str], resumed: Json) -> Json:
    """From here on, nothing inside this node of the outermost graph interrupts it."""
    checkpoint, node = outermost
    in_place = resumed | {"answers": []}
    for spelling in spellings(node):
        _resumed_nodes.setdefault((checkpoint, spelling), in_place)
    return in_place


def resume_value(gate: Gate, thread: str | None) -> Json:
    """What tells a node the run that it is in, and whose settings to ask with."""
    gates.setdefault(id := new_key(), gate)
    return {"type": "handrail", "id": id, "scope": gate.client.scoped({}, thread)}


def is_ours(resumed: Any) -> bool:
    return isinstance(resumed, dict) and resumed.get("type") == "handrail"


def _turn(resumed: Json, request: Json, ticket: str | None) -> Turn:
    gate = gates.get(resumed.get("id")) or Gate(DEFAULT_CLIENT)
    return Turn(
        gate, question_of(gate, request, resumed.get("scope", {})), ticket, resumed.get("id")
    )
