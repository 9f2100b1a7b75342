"""Which handoffs a person asked to see: the view, filters and search in a page's address."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import get_args
from urllib.parse import urlencode
from uuid import UUID

from handoffs.domain.callers import Person
from handoffs.domain.errors import Invalid
from handoffs.domain.search_terms import Query, to_queries
from handoffs.domain.slas import MANAGERS
from handoffs.domain.states import PENDING, PRIORITIES, Status
from handoffs.pages.access import PageRequest
from handoffs.queries import queue, search
from handoffs.queries.queue import Found, Group, Position

PAGE = 50
MOST_COUNTED = 1000
_MOST_ARRIVALS = 500

VIEWS = {
    "everything": "Everything",
    "all": "All teams",
    "teams": "My teams",
    "mine": "Mine",
    "escalated": "Escalated to us",
    "decided": "Decided",
}
SLA_STATES = {"on-time": "On time", "at-risk": "At risk", "breached": "Breached"}
FILTERS = ("workflow", "kind", "team", "priority", "sla")
_CHOICES: dict[str, Collection[str]] = {"view": VIEWS, "priority": PRIORITIES, "sla": SLA_STATES}
_ENDED = [status for status in get_args(Status) if status != PENDING]


def _sla_state(group: Group) -> str:
    if group.rank < len(PRIORITIES):
        return "breached"
    return "at-risk" if group.warned and group.status == PENDING else "on-time"


_FACETS: dict[str, Callable[[Group], Collection[str]]] = {
    "workflow": lambda group: [group.workflow],
    "kind": lambda group: [group.kind],
    "team": lambda group: group.teams,
    "priority": lambda group: [PRIORITIES[group.rank % len(PRIORITIES)]],
    "sla": lambda group: [_sla_state(group)],
}


@dataclass(frozen=True)
class Listing:
    person: Person
    asked: dict[str, str]

    @classmethod
    def of(cls, request: PageRequest) -> "Listing":
        given = ((name, request.GET.get(name, "").strip()) for name in ("view", "q", *FILTERS))
        asked = {name: value[:500] for name, value in given if value}
        for name, choices in _CHOICES.items():
            if name in asked:
                asked[name] = asked[name].lower()
                if asked[name] not in choices:
                    raise Invalid.one(name, f"Use one of: {', '.join(choices)}.")
        return cls(request.person, asked)

    def query(self, **changed: str) -> str:
        """For an address that keeps these choices, apart from those changed."""
        kept = {name: value for name, value in (self.asked | changed).items() if value}
        return f"?{urlencode(kept)}" if kept else ""

    @property
    def text(self) -> str:
        return self.asked.get("q", "")

    @cached_property
    def _wanted(self) -> list[Query]:
        return to_queries(self.text)

    @cached_property
    def view(self) -> str:
        only_manages = self.person.teams == {MANAGERS}
        usual = "everything" if self.text else "all" if only_manages else "teams"
        return self.asked.get("view", usual)

    @property
    def is_queue(self) -> bool:
        """Whether it is pending work in order of urgency, and not a history."""
        return self.view not in ("decided", "everything") and not self.text

    @property
    def is_filtered(self) -> bool:
        return any(name in self.asked for name in FILTERS)

    @cached_property
    def groups(self) -> list[Group]:
        if self.view not in ("decided", "everything"):
            return queue.groups(self.person, [PENDING])
        statuses = [PENDING, *_ENDED]
        return queue.groups(self.person, statuses) + queue.passed_groups(self.person, statuses)

    def _in_view(self, group: Group, view: str) -> bool:
        if view in ("everything", "decided"):
            return view == "everything" or group.status != PENDING
        if group.status != PENDING:
            return False
        # Until the deadline has passed, `escalated_to` holds only a stage's other teams.
        if view == "escalated" and _sla_state(group) != "breached":
            return False
        teams = group.escalated_to if view == "escalated" else group.teams
        return (view == "all" and self.person.is_manager) or not self.person.teams.isdisjoint(teams)

    def _passes(self, group: Group) -> bool:
        return all(self.asked[n] in _FACETS[n](group) for n in FILTERS if n in self.asked)

    def _chosen(self, view: str) -> list[Group]:
        return [s for s in self.groups if self._in_view(s, view) and self._passes(s)]

    def _voter(self, view: str) -> str:
        """What someone has voted on leaves their queue, but not a history or an overview."""
        if view in ("decided", "everything"):
            return ""
        return "" if view == "all" and self.person.is_manager else self.person.email

    @cached_property
    def _held(self) -> list[Position]:
        held = queue.held_by(self.person, limit=10 * MOST_COUNTED)
        return self._matching([position for position, group in held if self._passes(group)])

    def _matching(self, positions: list[Position]) -> list[Position]:
        if not self.text:
            return positions
        found = search.matching([id for *_, id in positions], self._wanted) if self._wanted else ()
        return [position for position in positions if position[2] in found]

    def unfiltered(self) -> list[Group]:
        return [group for group in self.groups if self._in_view(group, self.view)]

    def options(self, name: str) -> list[str]:
        """The values that a filter can usefully take in this view, and the one that it has."""
        found = {value for group in self.unfiltered() for value in _FACETS[name](group)}
        return sorted(found | {self.asked[name]} if name in self.asked else found)

    def count(self, view: str) -> int:
        if view == "mine":
            return len(self._held)
        return queue.count(self._chosen(view), voter=self._voter(view), cap=MOST_COUNTED)

    def page(self, after: Position | None) -> Found:
        if self.text and not self._wanted:
            return Found([], False)
        if self.view == "mine":
            if self.text:
                newest = sorted(((*queue.LATEST[:2], id) for *_, id in self._held), reverse=True)
                held = [position for position in newest if not after or position < after]
            else:
                held = [position for position in self._held if not after or position > after]
            return Found(held[:PAGE], len(held) > PAGE)
        chosen, voter = self._chosen(self.view), self._voter(self.view)
        if self._wanted:
            return search.search(chosen, self._wanted, voter=voter, after=after, limit=PAGE // 2)
        if not self.is_queue:
            return queue.most_recent(chosen, after=after, limit=PAGE)
        return queue.most_urgent(chosen, voter=voter, after=after, limit=PAGE)

    def arrivals(self, since: datetime, shown: Collection[UUID], last: Position | None) -> int:
        """How many a reload would add. `last` ends the page, if there is another after it."""
        new = {p[2] for p in self.page(None).positions if last is None or p < last}
        if self.view != "mine" and last:
            opened = queue.opened_since(since, limit=_MOST_ARRIVALS)
            new |= {p[2] for p, s in opened if self._in_view(s, self.view) and self._passes(s)}
        return len(new - set(shown))

    def up_next(self, after: Position | None = None, limit: int = 1) -> list[Position]:
        """The most urgent that the person could decide now, under the same filters and search."""
        if self.view == "mine" and (held := [p for p in self._held if not after or p > after]):
            return held[:limit]
        view = "escalated" if self.view == "escalated" else "teams"
        chosen = replace(self, asked=self.asked | {"view": view})._chosen(view)
        voter = self.person.email
        if self.text:
            found = search.most_urgent(chosen, self._wanted, voter=voter, after=after, limit=limit)
        else:
            found, _ = queue.most_urgent(chosen, voter=voter, after=after, limit=limit, free=True)
        return found
