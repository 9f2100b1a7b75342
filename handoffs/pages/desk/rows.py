"""A handoff as a row of a list, with enough to judge it unopened."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import get_text_list

from handoffs.domain import jsontext, paths
from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.labels import key_label
from handoffs.domain.states import PENDING, PRIORITIES
from handoffs.models import Handoff
from handoffs.pages.desk.stages import stage_number
from handoffs.pages.desk.timers import timer
from handoffs.pages.text import visible
from handoffs.queries import desk
from handoffs.queries.decisions import Summary, summaries
from handoffs.queries.handoffs import may_decide
from handoffs.queries.kinds import kind_name, route_of, rules_of
from handoffs.wording.names import Names

_FACTS = 3
_FACT_LENGTH = 60
_HOW_MUCH = re.compile("amount|price|cost|fee|sum", re.IGNORECASE)


class Row(NamedTuple):
    id: SafeString
    title: SafeString
    about: SafeString
    flags: SafeString
    holder: SafeString
    timer: SafeString
    bulk_kind: str  # rows may be decided together where this is equal; blank if it may not be


def rows(handoffs: Sequence[Handoff], now: datetime, names: Names) -> list[Row]:
    decided = summaries(handoffs)
    payloads = desk.short_payloads([handoff.id for handoff in handoffs])
    standing = desk.Standing(handoffs)
    return [
        _row(handoff, decided[handoff.id], payloads.get(handoff.id), now, names, standing)
        for handoff in handoffs
    ]


def _row(
    handoff: Handoff,
    summary: Summary,
    payload: str | None,
    now: datetime,
    names: Names,
    standing: desk.Standing,
) -> Row:
    rules = rules_of(handoff)
    title = summary.title
    kind = kind_name(handoff)
    is_in_title = humanize(kind.removeprefix("Tool: ")).lower() in humanize(title).lower()
    about = [] if is_in_title else [kind]
    # The values as they were sent would mislead once they have been edited.
    about += [] if summary.edits else _facts(rules, jsontext.loads(payload or "{}"), title)
    about += summary.notes
    is_open = handoff.status == PENDING and may_decide(names.reader, handoff)
    in_bulk = (
        is_open and names.reader.email not in handoff.voters and why_not_in_bulk(handoff) is None
    )
    return Row(
        SafeString(handoff.id),
        visible(title),
        visible(" · ".join(about)),
        flags(handoff, standing),
        holder(handoff, names),
        timer(handoff, now, names),
        f"{handoff.workflow} {handoff.kind}" if in_bulk else "",
    )


def why_not_in_bulk(handoff: Handoff) -> str | None:
    rules = rules_of(handoff)
    if any(outcome.irreversible for outcome in rules.outcomes):
        return "It leads to a step that cannot be undone, so it is decided by itself."
    if rules.condition_required or any(not answer.optional for answer in rules.answers):
        return "It needs answers, so it is decided by itself."
    if handoff.held_until or handoff.answer_count is not None:
        return "It is on hold, or the agent was asked about it, so it is decided by itself."
    if handoff.restored_at:
        return "It was restored from a backup and may already be done, so it is decided by itself."
    return None


def flags(handoff: Handoff, standing: desk.Standing) -> SafeString:
    found = []
    if (priority := PRIORITIES[handoff.priority]) != "normal":
        tone = {"urgent": "danger", "high": "warn"}.get(priority, "")
        found.append((tone, "Urgent" if priority == "urgent" else f"{priority.title()} priority"))
    if handoff.status == PENDING:
        if handoff.band in ("low", "unknown"):
            found.append(("danger", f"{handoff.band.title()} confidence"))
        route = route_of(handoff)
        if number := stage_number(route):
            found.append(("info", number))
        voters = [] if handoff.final_at else standing.voters(handoff)
        if voters and not route.current.needs_fresh_vote:
            found.append(("info", f"{len(voters)} of {route.current.stage.approvals} agree"))
        if route.night:
            found.append(("", "Out of hours"))
        if handoff.held_until:
            found.append(("info", "On hold"))
        if handoff.questions:
            found.append(("info", "Agent asked"))
        elif handoff.answer_count:
            found.append(("ok", "Agent answered"))
        if handoff.withdrawn_at and not handoff.decision and not handoff.final_at:
            found.append(("warn", "Vote withdrawn"))
        if standing.is_revoked(handoff):
            found.append(("danger", "Agent revoked"))
        if handoff.restored_at:
            found.append(("danger", "Restored"))
    if handoff.paused and (handoff.status == PENDING or handoff.awaited):
        found.append(("warn", "Agent paused"))
    if handoff.corrected_at:
        found.append(("danger", "Marked as wrong"))
    if handoff.edited_fields:
        found.append(("info", "Edited"))
    if handoff.revises_id:
        found.append(("", "Revised"))
    return SafeString("".join(format_html(' <span class="badge {}">{}</span>', *f) for f in found))


def holder(handoff: Handoff, names: Names) -> SafeString:
    if who := handoff.claimed_by or handoff.decided_by:
        verb = "Held" if handoff.claimed_by else "Decided"
        people = [who] if handoff.claimed_by else handoff.voters or [who]
        whom = get_text_list(["you" if e == names.reader.email else e for e in people], "and")
        classes = "holder several" if people[1:] else "holder"
        shown = format_html('<span class="{}"><span>{} by </span>{}</span>', classes, verb, whom)
    else:
        shown = format_html(
            '<span class="muted">{}</span>', ", ".join(map(names.team, handoff.teams))
        )
    return format_html('{}<span class="then">from {}</span>', shown, visible(handoff.agent_name))


def _facts(rules: Rules, payload: dict[str, Any], title: str) -> list[str]:
    """A few short values that the title lacks. Money comes first."""
    labels = {field.name: field.label for field in rules.fields}
    found = [
        (path, text)
        for path, text in islice(_short_values(payload, ()), 40)
        if text not in (title if len(text) > 3 else re.findall(r"\d+(?:\.\d+)?|\w+", title))
    ]
    found.sort(key=lambda fact: (not _HOW_MUCH.search(fact[0][-1]), len(fact[0])))
    return [
        f"{labels.get(paths.join(path)) or ' › '.join(map(key_label, path))}: {text}"
        for path, text in found[:_FACTS]
    ]


def _short_values(value: dict[str, Any], path: paths.Path) -> Iterator[tuple[paths.Path, str]]:
    for key, item in value.items():
        if isinstance(item, dict) and not path:
            yield from _short_values(item, (key,))
        elif isinstance(item, str) and item:
            text = " ".join(item[: _FACT_LENGTH + 1].split())
            yield (*path, key), text + "…" if item[_FACT_LENGTH + 1 :] else text
        elif _is_number(item):
            yield (*path, key), jsontext.shown(item)[:_FACT_LENGTH]
        elif isinstance(item, list) and item and isinstance(item[0], dict):
            # Amounts in rows are listed, not added up: they may be in different currencies.
            for column in filter(_HOW_MUCH.search, item[0]):
                amounts = [paths.get(row, (column,)) for row in item[:4]]
                if all(map(_is_number, amounts)):
                    text = " + ".join(map(jsontext.shown, amounts)) + (" + …" if item[4:] else "")
                    yield (*path, key, column), text[:_FACT_LENGTH]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)
