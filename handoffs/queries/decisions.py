"""What was decided, in words. Pages, notifications and exports all take it from here, so that none
of them names the amount that was asked for as the one that was approved.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple
from uuid import UUID

from handoffs.domain import jsontext, paths, payloads, votes
from handoffs.domain.kinds import NEEDS_INFO, Rules, humanize
from handoffs.domain.labels import path_words
from handoffs.domain.states import OVERRULED
from handoffs.models import Content, Handoff
from handoffs.queries.kinds import rules_by_id

# The columns, besides its id, that `summaries` reads of a handoff.
SUMMARIZED = ("definition_id", "title", "decision", "agreement")
MOST_EDITS = 5
_VALUE_LENGTH = 80
_IN_MEMORY = 50  # payloads, which can each be a megabyte


class Summary(NamedTuple):
    """Of a handoff's decision or, while it is pending, of the standing proposal."""

    title: str  # with the edited values
    edits: tuple[str, ...] = ()  # as `Amount: 9000 → 90`
    route: str = ""
    candidate: str = ""
    advised: str = ""  # what the agent recommended, if people chose otherwise

    @property
    def notes(self) -> list[str]:
        """All but the title, as short lines."""
        named = (("Route", self.route), ("Option", self.candidate), ("Overruled", self.advised))
        return [*self.edits, *(f"{label}: {text}" for label, text in named if text)]

    @property
    def line(self) -> str:
        return " · ".join(self.notes)


def summaries(handoffs: Iterable[Handoff]) -> dict[UUID, Summary]:
    """Reads the content of only those where people chose something."""
    by_id = {handoff.id: handoff for handoff in handoffs}
    found = {id: summarize(handoff, {}, {}) for id, handoff in by_id.items()}
    chosen = [id for id, handoff in by_id.items() if _needs_content(handoff)]
    for start in range(0, len(chosen), _IN_MEMORY):
        contents = Content.objects.filter(handoff__in=chosen[start : start + _IN_MEMORY])
        for id, *texts in contents.values_list("handoff", "payload", "evidence"):
            found[id] = summarize(by_id[id], *map(jsontext.loads, texts))
    return found


def _needs_content(handoff: Handoff) -> bool:
    if not handoff.decision:
        return False
    decision = votes.read_decision(handoff.decision)
    return bool(decision.edits) or decision.candidate is not None or handoff.agreement == OVERRULED


def summarize(handoff: Handoff, payload: dict[str, Any], evidence: dict[str, Any]) -> Summary:
    """From what the agent sent. Both are empty once it has been erased."""
    if not handoff.decision:
        return Summary(handoff.title)
    decision = votes.read_decision(handoff.decision)
    summary = Summary(handoff.title, route=humanize(decision.condition or ""))
    if not evidence:
        return summary
    rules = rules_by_id(handoff.definition_id)
    if decision.edits and rules.title:
        title = payloads.title(rules, votes.edited(payload, decision.edits), evidence)
        summary = summary._replace(title=title)
    labels = {field.name: field.label for field in rules.fields}
    edits = [
        f"{labels.get(name) or ' › '.join(path_words(paths.split(name), payload))}: "
        f"{_value(paths.get(payload, paths.split(name)))} → {_value(value)}"
        for name, value in list(decision.edits.items())[:MOST_EDITS]
    ]
    if more := len(decision.edits) - len(edits):
        edits.append(f"And {more:,} more edited")
    position = votes.picked(evidence, decision.candidate)
    return summary._replace(
        edits=tuple(edits),
        candidate=""
        if position is None
        else candidate_label(rules, evidence["candidates"][position]),
        advised=_advice(handoff, evidence, position) if handoff.agreement == OVERRULED else "",
    )


def status_words(handoff: Handoff) -> str:
    """To the agent, `needs-info` is a rejection. To people it is not."""
    return "sent back" if handoff.outcome == NEEDS_INFO.id else handoff.status


def candidate_label(rules: Rules, option: dict[str, Any]) -> str:
    return option.get("label") or outcome_label(rules, option["outcome"])


def outcome_label(rules: Rules, id: str | None) -> str:
    outcome = rules.outcome(id or "")
    return outcome.label if outcome else humanize(id or "")


def _advice(handoff: Handoff, evidence: dict[str, Any], picked: int | None) -> str:
    rules, advice = rules_by_id(handoff.definition_id), evidence["recommendation"]
    parts = [outcome_label(rules, advice["outcome"])]
    parts += [humanize(advice["condition"])] if advice.get("condition") else []
    if picked is not None and (best := votes.advised_candidate(rules, evidence)) is not None:
        parts.append(candidate_label(rules, evidence["candidates"][best]))
    return f"the agent advised {', '.join(dict.fromkeys(parts))}"


def _value(value: Any) -> str:
    if value is paths.MISSING or value is None or value == "":
        return "nothing"
    if isinstance(value, list):
        return f"{len(value):,} item{'s' * (len(value) != 1)}"
    text = " ".join(value.split()) if isinstance(value, str) else jsontext.dumps(value)
    return text if len(text) <= _VALUE_LENGTH else text[: _VALUE_LENGTH - 1] + "…"
