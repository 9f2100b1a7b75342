"""What the clients saw, and the rules that it must obey."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import inf

ENDINGS = ("accepted", "rejected", "expired", "cancelled")
# When each step of spec.yaml's escalation is due, after the deadline.
STEPS = (timedelta(0), timedelta(seconds=2))


@dataclass
class Case:
    """One handoff's life."""

    key: str
    payload: dict
    ids: set = field(default_factory=set)  # that its opens were answered with
    endings: list = field(default_factory=list)  # (status, edits) of each call told that it won
    leave: dict = field(default_factory=dict)  # the resume that each resumer was given
    opened_between: tuple = (0, inf)  # by the true clock, as is
    ended_by: float = inf
    final: dict | None = None  # as the server has it at the end, and
    events: list = field(default_factory=list)


@dataclass
class Ledger:
    cases: list = field(default_factory=list)
    stored: int = 0  # how many handoffs the server lists
    webhooks: dict = field(
        default_factory=dict
    )  # (handoff, type, level) by the id of each accepted
    surprises: list = field(default_factory=list)  # answers that no call should get


def missing_webhooks(ledger):
    """Those that are owed and not received, and those received and not owed."""
    owed = Counter(
        (case.final["id"], event["type"], event["data"].get("level"))
        for case in ledger.cases
        for event in case.events
        if event["type"].removeprefix("handoff.") in (*ENDINGS, "escalated")
    )
    received = Counter(ledger.webhooks.values())
    return owed - received, received - owed


def violations(ledger):
    yield from (f"unexpected answer: {surprise}" for surprise in ledger.surprises)
    if ledger.stored != len(ledger.cases):
        yield f"duplicated or lost: {len(ledger.cases)} requests made {ledger.stored} handoffs"
    for case in ledger.cases:
        yield from (f"{fault}: {case.key}" for fault in _faults(case))
    lost, extra = missing_webhooks(ledger)
    yield from (f"webhook not delivered: {each}" for each in lost)
    yield from (f"webhook with no event, or under a second id: {each}" for each in extra)


def _faults(case):
    final = case.final
    if final is None or case.ids != {final["id"]} or final["payload"] != case.payload:
        yield "acknowledged open lost"
        return
    verbs = [event["type"].removeprefix("handoff.") for event in case.events]
    edits = final["decision"]["edits"] if final["decision"] else {}
    if len(case.endings) > 1 or [verb for verb in verbs if verb in ENDINGS] != [final["status"]]:
        yield "not exactly one outcome"
        return
    if case.endings and case.endings[0] != (final["status"], edits):
        yield "acknowledged outcome lost"

    resumes = 1 if final["status"] == "accepted" else 0
    if len(case.leave) != resumes or verbs.count("resumed") != resumes:
        yield "not exactly one resume of an acceptance"
    if any(
        (r["branch"], r["payload"]) != ("pay", case.payload | edits) for r in case.leave.values()
    ):
        yield "resumed with something not approved"

    due_at, ended_at = (datetime.fromisoformat(final[name]) for name in ("due_at", "ended_at"))
    opened_at, (first, last) = datetime.fromisoformat(final["opened_at"]), case.opened_between
    if not first - 1 < opened_at.timestamp() < last + 1 or ended_at.timestamp() > case.ended_by + 1:
        yield "timed by a wrong clock"
    expected = [level for level, after in enumerate(STEPS, 1) if due_at + after <= ended_at]
    if [e["data"]["level"] for e in case.events if e["type"] == "handoff.escalated"] != expected:
        yield "escalation missed or repeated"
