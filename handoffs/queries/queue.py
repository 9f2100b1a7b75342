"""The queue and the other lists. None takes longer for a long backlog or a rare filter.

Handoffs that agree on everything that a list can filter by form a group: a stretch of the index
`handoff_groups`, in order of time. There are few groups however many handoffs there are. So a list
finds them all with a skip scan (one step through the index for each), picks those that it wants in
Python, and merges the ends of those. This is raw SQL because the ORM can write neither step.

Handoffs that have passed through other teams' stages also form smaller groups, by those teams, in
the index `handoff_passed_groups`. Only histories read those.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from handoffs import db
from handoffs.domain import jsontext
from handoffs.domain.callers import Person
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Handoff
from handoffs.queries.handoffs import can_see

ORDER = ("rank", "due_at", "id")  # breached first, then by priority, then by deadline
Position = tuple[int, datetime, UUID]

_EARLIEST = (-1, datetime(1, 1, 2, tzinfo=UTC), UUID(int=0))
LATEST = (0, datetime(9999, 1, 1, tzinfo=UTC), UUID(int=0))


class Group(NamedTuple):
    status: str
    workflow: str
    kind: str
    team: str
    escalated_to: list[str]
    rank: int
    warned: bool
    latest: datetime
    earlier_teams: list[str] | None = None  # only for a group of `handoff_passed_groups`

    @property
    def teams(self) -> list[str]:
        return [self.team, *self.escalated_to]


class Found(NamedTuple):
    positions: list[Position]
    has_more: bool


_NAMES = Group._fields[:-2]
_PASSED_NAMES = (*_NAMES, "earlier_teams")
_AT = "coalesce(h.ended_at, h.due_at)"


def columns(alias: str, names: Sequence[str] = _NAMES, suffix: str = "") -> str:
    return ", ".join(f"{alias}.{name}{suffix}" for name in names)


def names_of(passed: bool) -> Sequence[str]:
    return _PASSED_NAMES if passed else _NAMES


def in_group(passed: bool) -> str:
    names = names_of(passed)
    return f"handoffs_handoff h WHERE ({columns('h', names)}) = ({columns('s', names)})"


@cache
def _skip_scan(*, passed: bool) -> str:
    names = names_of(passed)[1:]
    extra, only = (", h.earlier_teams", "h.earlier_teams IS NOT NULL") if passed else ("", "true")

    def last_of_status(condition: str) -> str:
        return f"""LATERAL (
            SELECT {columns("h")}, {_AT} AS latest{extra} FROM handoffs_handoff h
            WHERE h.status = s.status AND {only} AND {condition}
            ORDER BY {columns("h", names, " DESC")}, {_AT} DESC LIMIT 1) next"""

    # The subquery hides the list's length, or PostgreSQL would plan every call anew.
    return f"""
    WITH RECURSIVE found AS (
        SELECT next.* FROM unnest((SELECT %s::text[])) s(status), {last_of_status("true")}
        UNION ALL
        SELECT next.* FROM found s,
            {last_of_status(f"({columns('h', names)}) < ({columns('s', names)})")})
    TABLE found"""


CHOSEN = """chosen AS MATERIALIZED (
    SELECT * FROM json_to_recordset(%(groups)s::json) AS s(
        status text, workflow text, kind text, team text, escalated_to text[],
        rank smallint, warned boolean, latest timestamptz, earlier_teams text[]))"""
IN_GROUP = in_group(passed=False)
_BEFORE = f"({_AT}, h.id) < (%(at)s, %(id)s)"
NOT_VOTED = "%(voter)s <> ALL(h.voters || h.barred)"


_SURGING = f"""
    WITH surging AS MATERIALIZED (
        SELECT split_part(key, ':', 2)::int8 FROM handoffs_alert
        WHERE resolved_at IS NULL AND type = '{Alert.SURGE}')
    SELECT * FROM surging WHERE (
        SELECT true FROM accounts_agent a, LATERAL (
            SELECT FROM handoffs_handoff WHERE agent_id = a.id AND status = '{PENDING}'
            ORDER BY id LIMIT 1) h
        WHERE a.id NOT IN (TABLE surging) LIMIT 1)"""
_TAKEABLE = f"""{NOT_VOTED} AND (NOT %(free)s OR coalesce(h.claimed_by = %(voter)s, true)
    AND num_nonnulls(h.held_until, h.questions, h.final_at) = 0)"""


def _from_groups(condition: str) -> str:
    return f"""
    SELECT s.rank, first.at, first.id
    FROM (SELECT * FROM chosen WHERE rank >= %(group_rank)s ORDER BY rank) s, LATERAL (
        SELECT {_AT} AS at, h.id FROM {IN_GROUP} AND {_TAKEABLE} AND {condition}
          AND ({_AT}, h.id) > (
            CASE WHEN s.rank = %(group_rank)s THEN %(at)s ELSE '-infinity'::timestamptz END, %(id)s)
        ORDER BY 1, 2 LIMIT %(limit)s) first
    ORDER BY 1, 2, 3 LIMIT %(limit)s"""


def _from_other_agents(condition: str) -> str:
    """It reads all that they have pending, which is bounded: very many would be a surge too."""
    return f"""
    SELECT h.rank, h.due_at AS at, h.id FROM accounts_agent a, LATERAL (
        SELECT * FROM handoffs_handoff WHERE agent_id = a.id AND status = '{PENDING}' OFFSET 0) h
    WHERE NOT %(in_surge)s AND a.id <> ALL(%(surging)s::int8[]) AND {_TAKEABLE} AND {condition}
      AND ({columns("h")}) IN (SELECT {columns("s")} FROM chosen s)
      AND (h.rank, h.due_at, h.id) > (%(rank)s, %(at)s, %(id)s)
    ORDER BY 1, 2, 3 LIMIT %(limit)s"""


@cache
def _most_urgent_sql(condition: str, has_surge: bool) -> str:
    if not has_surge:
        return f"WITH {CHOSEN} {_from_groups(condition)}"
    surge = _from_groups(f"{condition} AND h.agent_id = ANY(%(surging)s::int8[])")
    return f"""
    WITH {CHOSEN} SELECT rank, at, id FROM (
        SELECT 1 AS part, * FROM ({_from_other_agents(condition)}) others
        UNION ALL SELECT 2, * FROM ({surge}) surge) parts
    ORDER BY part, 1, 2, 3 LIMIT %(limit)s"""


@cache
def _count(passed: bool, condition: str) -> str:
    rows = in_group(passed)
    return f"""
    WITH {CHOSEN}
    SELECT count(*) FROM (
        SELECT FROM chosen s, LATERAL (SELECT FROM {rows} AND {condition} LIMIT %(cap)s) h
        LIMIT %(cap)s) counted"""


@cache
def _most_recent(passed: bool) -> str:
    """One busy group fills a page before the edge, so nothing older need be read from any."""
    rows = in_group(passed)
    return f"""
    WITH {CHOSEN}, edge AS MATERIALIZED (
        SELECT coalesce(max(deep.at), '-infinity')
        FROM (SELECT * FROM chosen ORDER BY latest DESC LIMIT 16) s, LATERAL (
            SELECT {_AT} AS at FROM {rows} AND {_BEFORE}
            ORDER BY 1 DESC OFFSET %(limit)s LIMIT 1) deep)
    SELECT 0, last.* FROM chosen s, LATERAL (
        SELECT {_AT}, h.id FROM {rows} AND {_BEFORE} AND {_AT} >= (TABLE edge)
        ORDER BY 1 DESC, 2 DESC LIMIT %(limit)s) last
    ORDER BY 2 DESC, 3 DESC LIMIT %(limit)s"""


def all_groups(statuses: Sequence[str]) -> list[Group]:
    return [Group(*row) for row in db.query(_skip_scan(passed=False), [list(statuses)])]


def groups(person: Person, statuses: Sequence[str]) -> list[Group]:
    """Those that the person may see."""
    found = all_groups(statuses)
    return [group for group in found if can_see(person, group)]  # type: ignore[arg-type]


def passed_groups(person: Person, statuses: Sequence[str]) -> list[Group]:
    """Those that the person may see only because their team had an earlier stage."""
    if person.is_manager:
        return []
    found = map(Group._make, db.query(_skip_scan(passed=True), [list(statuses)]))
    own = (group for group in found if not person.teams.isdisjoint(group.earlier_teams or ()))
    return [group for group in own if person.teams.isdisjoint(group.teams)]


def by_index(chosen: Sequence[Group]) -> list[tuple[bool, list[Group]]]:
    """The groups of each index, with whether they are passed ones. A statement reads one index."""
    parts = ((p, [g for g in chosen if bool(g.earlier_teams) == p]) for p in (False, True))
    return [(passed, part) for passed, part in parts if part]


def as_json(chosen: Sequence[Group]) -> str:
    """The parameter `groups`, for a statement that starts with CHOSEN."""
    return jsontext.dumps([group._asdict() for group in chosen])


def _run(sql: str, chosen: Sequence[Group], **params: Any) -> list[Any]:
    return db.query(sql, {"groups": as_json(chosen), **params}) if chosen else []


def _page(rows: list[Position], limit: int) -> Found:
    return Found(rows[:limit], len(rows) > limit)


def surging_agents() -> list[int]:
    """Those whose handoffs come last. There are none unless another agent has some pending."""
    return [id for (id,) in db.query(_SURGING)]


def urgency(
    chosen: Sequence[Group],
    *,
    voter: str,
    after: Position | None,
    limit: int,
    free: bool = False,
    condition: str = "true",
) -> tuple[str, dict[str, Any]]:
    """A statement for the positions in the queue's order, one more than `limit`."""
    rank, at, id = after or _EARLIEST
    surging = surging_agents()
    in_surge = bool(surging and after) and Handoff.objects.filter(id=id, agent__in=surging).exists()
    return _most_urgent_sql(condition, bool(surging)), {
        "groups": as_json(chosen),
        "voter": voter,
        "free": free,
        "limit": limit + 1,
        "rank": rank,
        "at": at,
        "id": id,
        "surging": surging,
        "in_surge": in_surge,
        "group_rank": rank if in_surge or not surging else _EARLIEST[0],
    }


def most_urgent(
    chosen: Sequence[Group], *, voter: str, after: Position | None, limit: int, free: bool = False
) -> Found:
    """In the queue's order, without what `voter` cannot vote on or, if `free`, cannot take now."""
    if not chosen:
        return Found([], False)
    statement = urgency(chosen, voter=voter, after=after, limit=limit, free=free)
    return _page(db.query(*statement), limit)


def count(chosen: Sequence[Group], *, voter: str, cap: int) -> int:
    """Without what `voter` cannot vote on. With no voter, the index alone can answer."""
    total = 0
    for passed, part in by_index(chosen):
        if total < cap:
            sql = _count(passed, NOT_VOTED if voter else "true")
            total += _run(sql, part, voter=voter, cap=cap - total)[0][0]
    return total


def most_recent(chosen: Sequence[Group], *, after: Position | None, limit: int) -> Found:
    """By when they ended or, while pending, fall due."""
    _, at, id = after or LATEST
    rows: list[Position] = []
    for passed, part in by_index(chosen):
        rows += _run(_most_recent(passed), part, at=at, id=id, limit=limit + 1)
    return _page(sorted(rows, reverse=True), limit)


def _with_groups(clauses: str, value: object, limit: int) -> list[tuple[Position, Group]]:
    sql = f"SELECT id, {columns('h')}, due_at FROM handoffs_handoff h {clauses} LIMIT {limit:d}"
    grouped = ((row[0], Group(*row[1:])) for row in db.query(sql, [value]))
    return [((group.rank, group.latest, id), group) for id, group in grouped]


def held_by(person: Person, *, limit: int) -> list[tuple[Position, Group]]:
    held = _with_groups(f"WHERE claimed_by = %s ORDER BY {', '.join(ORDER)}", person.email, limit)
    return [row for row in held if can_see(person, row[1])]  # type: ignore[arg-type]


def opened_since(instant: datetime, *, limit: int) -> list[tuple[Position, Group]]:
    """The newest, whoever may see them."""
    opened = _with_groups("WHERE opened_at > %s ORDER BY opened_at DESC", instant, limit)
    return [row for row in opened if row[1].status == PENDING]
