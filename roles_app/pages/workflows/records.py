"""A run's provenance records as the rows of its page.

A refusal's reason may quote the agent, so it is for the managers. A handoff's title is for those
who may see that handoff.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from handoffs.domain.callers import Person
from handoffs.domain.kinds import NEEDS_INFO, humanize
from handoffs.domain.states import REJECTED
from handoffs.models import Handoff
from handoffs.queries.decisions import outcome_label, summaries
from handoffs.queries.handoffs import visible
from handoffs.queries.kinds import rules_by_id
from roles_app.gate.rulings import DENY
from roles_app.models import Entry

Record = dict[str, Any]
NONE = Q(pk__in=[])
# By Handrail, or by a person. What a person sent back for more information was not refused.
REFUSED = Q(verdict=DENY) | (Q(handoff__status=REJECTED) & ~Q(handoff__outcome=NEEDS_INFO.id))
_REJECTED = Q(status=REJECTED) & ~Q(outcome=NEEDS_INFO.id)
_ASKING_FOR_IT = Entry.objects.filter(handoff=OuterRef("id"))
_DELEGATING = ["delegation", "deliverable", "return", "failure", "cancellation", "finding"]


class View(NamedTuple):
    label: str
    entries: Q
    handoffs: Q = NONE
    calls: Q = NONE  # the allowed tool calls


VIEWS = {
    "all": View("All", Q(), Q(), Q()),
    "steps": View("Steps", Q(type__in=["step", "branch"])),
    "tools": View("Tool calls", Q(type__in=["tool", "confirmation"]), calls=Q()),
    "delegations": View("Delegations", Q(type__in=_DELEGATING)),
    "handoffs": View("Handoffs", NONE, Q()),
    "refused": View("Refused", REFUSED, _REJECTED & Q(~Exists(_ASKING_FOR_IT))),
}
_SORTS = {
    "task": ("Start of the run", "play"),
    "tool": ("Tool call", "settings"),
    "confirmation": ("Answer to a call of", "shield-check"),
    "step": ("Step", "circle-dot"),
    "branch": ("Branch", "workflow"),
    "delegation": ("Delegation to", "arrow-right"),
    "deliverable": ("Deliverable from", "file-text"),
    "return": ("Deliverable sent back to", "undo-2"),
    "failure": ("Failed attempt by", "circle-x"),
    "cancellation": ("Work called off for", "x"),
    "finding": ("Finding", "flag"),
    "completion": ("End of the run", "circle-check"),
    "handoff": ("Handoff", "hand"),
}
_TONES = {
    "pending": "info",
    "open": "info",
    "accepted": "ok",
    "delivered": "ok",
    "rejected": "danger",
    "failed": "danger",
    "expired": "warn",
}
_ORIGINS = {
    "agent": "",
    "human-override": "",
    "fallback": "The spec's fallback",
    "earned": "Earned: no person saw it",
    "granted": "A standing approval",
    "escalation": "Raised as an anomaly",
}
_ACCOUNTABLE = {"agent": "The agent", "shared": "Agent and people", "human": "A person"}
_CHECKS = ("tool", "step")


def sort_of(type: str) -> tuple[str, str]:
    """Its name and its icon."""
    return _SORTS.get(type) or (humanize(type), "circle-dot")


def _gates(record: Record) -> list[UUID]:
    return [*record["other_gates"], record["gate"]] if record["gate"] else []


def rows_of(records: Sequence[Record], reader: Person) -> list[Record]:
    named = {id for record in records for id in (record["handoff"], *_gates(record)) if id}
    decided = summaries(visible(reader).filter(id__in=named))
    refused = [r["id"] for r in records if r["verdict"] == DENY and reader.is_manager]
    reasons = dict(Entry.objects.filter(id__in=refused).values_list("id", "reason"))
    asked = Handoff.objects.filter(id__in=named)
    chosen = asked.exclude(outcome=None).values_list("id", "definition_id", "outcome")
    labels = {id: outcome_label(rules_by_id(kind), outcome) for id, kind, outcome in chosen}
    sent_back = {id for id, _, outcome in chosen if outcome == NEEDS_INFO.id}
    corrected = set(asked.exclude(corrected_at=None).values_list("id", flat=True))
    rows = []
    for record in records:
        sort, icon = sort_of(record["type"])
        rows.append(
            {
                **record,
                "sort": sort,
                "icon": icon,
                "outcome": _outcome(record, record["handoff"] in sent_back),
                "chosen": labels.get(record["handoff"]) if record["type"] == "handoff" else None,
                "is_corrected": record["handoff"] in corrected,
                "summary": decided.get(record["handoff"]),
                "gates": [(id, decided.get(id)) for id in _gates(record)],
                "reason": reasons.get(record["id"]),
                "origin": _ORIGINS[record["decision_origin"]],
                "answers": _ACCOUNTABLE[record["accountable"]],
                "flags": [flag.split(":")[:2] for flag in record["flags"]],
            }
        )
    return rows


def _outcome(record: Record, is_sent_back: bool) -> tuple[str, str]:
    if record["verdict"] == DENY:
        return "Refused", "danger"
    if is_sent_back and record["status"] == REJECTED:
        return "Sent back", "warn"
    if status := record["status"]:
        return humanize(status), _TONES.get(status, "")
    if record["verdict"] == "pending":
        return "Pending", "info"
    return ("Allowed", "ok") if record["type"] in _CHECKS else ("Recorded", "")
