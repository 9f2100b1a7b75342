"""Asking in one node, and using the approval in the node that acts.

The state holds only a handoff's id. Handrail gives its approval out once, so it does not matter who
runs the graph, or how often a node is run.
"""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack

from langchain_core.runnables import ensure_config

from handrail import asking
from handrail.adapters import held
from handrail.adapters.gate import Gate
from handrail.errors import Refused
from handrail.langgraph import inner, nodes
from handrail.langgraph.nodes import DEFAULT_CLIENT
from handrail.options import HandoffOptions
from handrail.results import Decision, Status
from handrail.wire import Flow, segment, warn


class Approval(TypedDict):
    """How a handoff ended, to keep in the state and to route by. It is no permission to act."""

    id: str
    status: Status
    branch: str | None
    message: str
    _sent: Any  # the payload, whose types and secrets the approved one gets
    _gate: str | None


def request_approval(
    kind: str, payload: Mapping[str, Any], **options: Unpack[HandoffOptions]
) -> Approval:
    """In a node: pauses the graph until a person has decided, and leaves the approval unused."""
    turn = DEFAULT_CLIENT.connection.run(_turn(kind, payload, options))
    return turn.gate.client.connection.run(_request(turn, payload))


async def arequest_approval(
    kind: str, payload: Mapping[str, Any], **options: Unpack[HandoffOptions]
) -> Approval:
    """`request_approval` for async nodes."""
    turn = await DEFAULT_CLIENT.connection.arun(_turn(kind, payload, options))
    return await turn.gate.client.connection.arun(_request(turn, payload))


def use_approval(approval: Approval) -> Decision:
    """Just before acting: gives the decision, which is accepted only the first time."""
    gate = _gate_of(approval)
    return gate.client.connection.run(_use(gate, approval))


async def ause_approval(approval: Approval) -> Decision:
    """`use_approval` for async nodes."""
    gate = _gate_of(approval)
    return await gate.client.connection.arun(_use(gate, approval))


def _turn(kind: str, payload: Mapping[str, Any], options: Mapping[str, Any]) -> Flow[nodes.Turn]:
    return nodes.handoff_turn(kind, payload, options, is_used_later=True)


def _request(turn: nodes.Turn, payload: Mapping[str, Any]) -> Flow[Approval]:
    session = turn.gate.client.session()
    question = yield from held.claim(session, turn.ticket, turn.question)
    yield from question.watch(session)
    handoff = question.record
    ended = Decision.read(handoff | {"resume": {"payload": {}, **(handoff["resume"] or {})}})
    return Approval(
        id=ended.id,
        status=ended.status,
        branch=ended.branch,
        message=ended.message,
        _sent=payload,
        _gate=turn.gate_id,
    )


def _gate_of(approval: Approval) -> Gate:
    """The settings of this `invoke`, or else those that the request was answered with."""
    *_, this_run = ensure_config()["configurable"].get(nodes.WAIT_BESIDE, [{}])
    return nodes.gates.get(this_run.get("id", approval["_gate"])) or Gate(DEFAULT_CLIENT)


def _use(gate: Gate, approval: Approval) -> Flow[Decision]:
    session, id = gate.client.session(), approval["id"]
    try:
        resumed = yield from asking.resume(session, id, on_question=gate.on_question)
    except Refused as refusal:
        if refusal.code != "already_resumed":
            raise
        warn("A node ran again after the approval of %s was used, and did not get it.", id)
        return Decision.already_used((yield from session.get(f"/handoffs/{segment(id)}")))
    nodes.stop_interrupting(gate)
    if decision := Decision.read(resumed, approval["_sent"]):
        inner.admit(id, nodes.caller_of(ensure_config()["metadata"]))
        inner.note_approval()
    return decision
