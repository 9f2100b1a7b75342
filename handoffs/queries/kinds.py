"""Kinds and calendars. Their rows never change, so each process reads them once."""

from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from handoffs import db
from handoffs.domain import jsontext
from handoffs.domain.calendars import Calendar
from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.slas import DEFAULT_SITE_HOURS
from handoffs.domain.stages import Progress, Route
from handoffs.domain.states import ACCEPTED
from handoffs.models import Handoff, Kind, SiteHours

_read_rules = jsontext.decoder(Rules).decode
_read_route = lru_cache(maxsize=1024)(jsontext.decoder(Route).decode)
_read_calendar = jsontext.decoder(Calendar).decode


class StoredKind(NamedTuple):
    id: int
    spec_version: int
    rules: Rules


@lru_cache(maxsize=256)
def kinds_of(version_id: int) -> dict[str, dict[str, StoredKind]]:
    """A version's kinds by id, then by role, in the newest format that it has."""
    kinds: dict[str, dict[str, StoredKind]] = {}
    every = Kind.objects.filter(version=version_id)
    rows = every.filter(format=every.order_by("-format").values("format")[:1]).order_by("id")
    for id, number, text in rows.values_list("id", "version__number", "rules"):
        rules = _read_rules(text)
        kinds.setdefault(rules.id, {})[rules.role] = StoredKind(id, number, rules)
    return kinds


@lru_cache(maxsize=8192)
def rules_by_id(kind_id: int) -> Rules:
    """An upgrade rewrites no handoff, so an older row stands for the row that replaced it."""
    row = Kind.objects.get(id=kind_id)
    names = jsontext.loads(row.rules)
    newest = kinds_of(row.version_id).get(names["id"], {}).get(names["role"])
    return newest.rules if newest else _read_rules(row.rules)


def rules_of(handoff: Handoff) -> Rules:
    """The form that it opened with, and the SLA, quorum and fallback of its current stage."""
    rules = rules_by_id(handoff.definition_id)
    if handoff.route is None:
        return rules
    route = _read_route(handoff.route)
    if route.editable is not None:
        fields = tuple(replace(field, editable=False) for field in rules.fields)
        rules = replace(rules, fields=fields, editable=route.editable)
    if route.undo_window:
        rules = replace(rules, undo_window=route.undo_window)
    approvals = route.current.stage.approvals
    return replace(rules, sla=route.sla, approvals=approvals, on_expiry=route.on_expiry)


def route_of(handoff: Handoff) -> Route:
    return _read_route(handoff.route) if handoff.route else plain_route(handoff)


def plain_route(handoff: Handoff) -> Route:
    """The one stage that its kind and its own columns imply."""
    rules = rules_by_id(handoff.definition_id)
    progress = Progress(rules.all_stages[0], tuple(handoff.voters), handoff.status == ACCEPTED)
    return Route(stages=(progress,), sla=rules.sla, on_expiry=rules.on_expiry)


def calendar_of(handoff: Handoff) -> Calendar:
    return rules_of(handoff).sla.calendar or site_hours(handoff.site_hours_id)


def current_site_hours_id() -> int | None:
    row = db.cached_row("SELECT max(id) FROM handoffs_sitehours")
    return row[0] if row else None


@lru_cache(maxsize=256)
def site_hours(id: int | None) -> Calendar:
    if id is None:
        return DEFAULT_SITE_HOURS
    return _read_calendar(SiteHours.objects.get(id=id).calendar)


def site_calendar() -> Calendar:
    """The site's time zone and working hours as they are now."""
    return site_hours(current_site_hours_id())


def kind_label(kind: str) -> str:
    group, _, name = kind.partition(":")
    return f"{humanize(group)}: {name}" if name else humanize(kind)


def kind_name(handoff: Handoff) -> str:
    """One rule can cover many tools, and then its own name would not say which this is."""
    rules = rules_of(handoff)
    return rules.name if handoff.kind == rules.id else kind_label(handoff.kind)
