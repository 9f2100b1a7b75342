"""SLAs, named and inline, and the teams that they bring in."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from handoffs.domain import durations
from handoffs.domain.calendars import ALWAYS, HORIZON_YEARS, Calendar, Week
from handoffs.domain.kinds import humanize
from handoffs.domain.slas import DEFAULT_SITE_HOURS, MANAGERS, Escalation, Sla
from roles_app.spec import notation
from roles_app.spec.compiler.calendars import compile_calendar
from roles_app.spec.findings import Findings
from roles_app.spec.schema import handoffs as written
from roles_app.spec.schema.base import Node
from roles_app.spec.schema.workflow import Workflow

DEFAULT_WITHIN = 8 * 3600
LONGEST_TEAM = 100

_INLINE = re.compile(rf"(.*)[{notation.DASHES}] ?([0-9][^{notation.DASHES}]*)")
_BUSINESS = re.compile(r"\b(business|working|office|work)[ -]?(?=day|hour|time|week|min|hr|h\b)")
# Alone in a note these speak of time too, as "business critical" does not.
_BARE_BUSINESS = re.compile(r"\b(business|working|office)( (calendar|clock))?\s*($|[,;.])")
_NOT_BUSINESS = re.compile(r"\b(not|non|outside|regardless|24/7|24x7)\b")


class SlaBook:
    def __init__(self, doc: Workflow, found: Findings) -> None:
        self.found = found
        self.teams: dict[str, str] = {}
        self.calendars = {n: compile_calendar(n, node, found) for n, node in doc.calendars.items()}
        self.has_default = doc.default_calendar is not None
        self.default: Calendar | None = ALWAYS
        self.default = self._calendar(doc.default_calendar, doc.line("default_calendar"))
        self.named = {id: self._named(id, node) for id, node in doc.slas.items()}
        self.slas = dict(self.named)
        self._by_slug = {notation.slug(id): sla for id, sla in self.named.items()}
        self.oversight = self.for_team(MANAGERS, 1)
        # Each is resolved before any is replaced, so an `outside_hours` SLA has none of its own.
        self.named |= {id: self._with_night(id, node) for id, node in doc.slas.items()}
        self.slas |= self.named
        self._by_slug = {notation.slug(id): sla for id, sla in self.named.items()}
        self.oversight = self.resolve(doc, "oversight")

    def resolve(self, node: Node, key: str = "sla_ref") -> Sla:
        """The SLA that `node` refers to, or else the oversight SLA."""
        if not (text := notation.squeeze(getattr(node, key))):
            return self.oversight
        bare, note = notation.split_note(text)
        if sla := self.named.get(text) or self.named.get(bare):
            return sla
        if len(bare) <= 200 and (sla := self._by_slug.get(notation.slug(bare))):
            return sla
        if inline := _INLINE.fullmatch(bare):
            return self._inline(inline[1], inline[2].lower(), note.lower(), node.line(key))
        message = (
            f"There is no SLA called '{text}'. Give a key of 'slas', or a team and a duration, "
            f"as in 'Finance - 30 min'.{self.found.hint(bare, self.named)}"
        )
        self.found.error("unknown-sla", node.line(key), message)
        return self.oversight

    def for_team(self, name: str, line: int) -> Sla:
        """Where the spec gives no time: one working day."""
        team = self.team(name, line)
        calendar = self.default if self.has_default else None
        return Sla(id=f"{team} - default", team=team, within=DEFAULT_WITHIN, calendar=calendar)

    def _named(self, id: str, node: written.Sla) -> Sla:
        team = self.team(node.team, node.line("team"))
        steps = [Escalation(after=s.after, to=self.team(s.to, s.line("to"))) for s in node.escalate]
        sla = Sla(
            id=id,
            team=team,
            within=node.within,
            calendar=self._calendar(node.calendar, node.line("calendar")),
            warn_at=node.warn_at,
            escalate=tuple(sorted(steps, key=lambda step: step.after)),
            expire_after=node.expire_after,
            max_hold=node.max_hold,
            due_from=node.due_from,
        )
        return self._within_reach(sla, node.line("within"))

    def _with_night(self, id: str, node: written.Sla) -> Sla:
        sla, line = self.named[id], node.line("outside_hours")
        if not node.outside_hours:
            return sla
        night = self.resolve(node, "outside_hours")
        if night is sla:
            self.found.error("bad-value", line, "Name another SLA, whose team works those hours.")
        elif sla.calendar and sla.calendar.week is None:
            message = (
                f"The clock of '{id}' never stops, so 'outside_hours' would never count. "
                "Give it a 'calendar'."
            )
            self.found.error("unused-key", line, message)
        return replace(sla, outside_hours=night)

    def _inline(self, name: str, time: str, note: str, line: int) -> Sla:
        try:
            within = durations.whole_seconds(_BUSINESS.sub("", time), days=False, least=1)
        except ValueError as error:
            self.found.error("bad-value", line, str(error))
            return self.oversight
        team = self.team(name.rstrip(notation.DASHES + " "), line)
        id, calendar = f"{team} - {notation.duration_text(within)}", self.default
        business = _BUSINESS.search(time) or (
            (_BUSINESS.search(note) or _BARE_BUSINESS.match(note))
            and not _NOT_BUSINESS.search(note)
        )
        if business and not self.has_default:
            id, calendar = f"{id} (business time)", next(iter(self.calendars.values()), None)
            if len(self.calendars) > 1:
                message = (
                    "This speaks of business time, and the spec has several calendars. "
                    "Name one as 'default_calendar', or move this SLA under 'slas'."
                )
                self.found.error("unknown-calendar", line, message)
        sla = Sla(id=id, team=team, within=within, calendar=calendar)
        self.slas.setdefault(id, sla)
        return self._within_reach(sla, line)

    def _calendar(self, name: str | None, line: int) -> Calendar | None:
        if name is None:
            return self.default
        known = {"site": None, "always": ALWAYS, **self.calendars}
        if name not in known:
            message = f"There is no calendar called '{name}'.{self.found.hint(name, known)}"
            self.found.error("unknown-calendar", line, message)
        return known.get(name, ALWAYS)

    def team(self, name: str, line: int) -> str:
        """Its slug. `apply` creates each team that is named."""
        team = notation.slug(name)
        if not 0 < len(team) <= LONGEST_TEAM:
            message = f"'{name}' is no name for a team. Use 1 to {LONGEST_TEAM} letters or digits."
            self.found.error("bad-value", line, message)
        elif team != MANAGERS and self.teams.get(team) in (None, humanize(team)):
            self.teams[team] = humanize(team) if name == team else notation.squeeze(name)
        return team

    def _within_reach(self, sla: Sla, line: int) -> Sla:
        reach = _reach((sla.calendar or DEFAULT_SITE_HOURS).week)
        later = (sla.expire_after or 0, *(step.after for step in sla.escalate))
        if max(sla.within, *later) + sla.max_hold > reach:
            message = (
                f"On its calendar, the SLA '{sla.id}' would run for over {HORIZON_YEARS // 2} "
                "years. Shorten it, or add working hours."
            )
            self.found.error("out-of-reach", line, message)
        return sla


@lru_cache(maxsize=256)
def _reach(week: Week | None) -> float:
    """The working seconds in half of the horizon, which leaves room for holidays."""
    monday = datetime(2024, 1, 1, tzinfo=UTC)
    weekly = Calendar(week=week).between(monday, monday + timedelta(weeks=1))
    return weekly * 52 * HORIZON_YEARS / 2
