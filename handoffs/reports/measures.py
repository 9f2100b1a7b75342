"""What each figure counts. Numbers, rollups, lists and exports are all built from these.

A measure picks some handoffs, dates each, gives each to one team, and sorts them by its facets.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from handoffs.domain.states import BREACHED, BY_FALLBACK, BY_PERSON, EDITED, PENDING
from handoffs.reports.durations import bin_sql


@dataclass(frozen=True, eq=False)
class Measure:
    """Its texts are SQL on a handoff's columns."""

    name: str
    where: str
    at: str
    team: str = "team"
    facets: dict[str, str] = field(default_factory=dict)
    each: str | None = None  # an array: the handoff counts once for each `item` in it
    seconds: str = "0"
    current: bool = False  # it describes the present, whatever the period
    rolled_up: bool = True  # false if it depends on the clock
    plus: tuple["Measure", ...] = ()
    latest: str | None = None  # no earlier than `at`, where that depends on `item`

    @property
    def parts(self) -> tuple["Measure", ...]:
        return (self, *self.plus)

    def rows(self, table: str) -> str:
        """The FROM and WHERE clauses that give its rows in a table of handoffs."""
        items = f", unnest({self.each}) AS item" if self.each else ""
        return f"FROM {table}{items} WHERE {self.where}"

    def facts(self, table: str, weight: str) -> str:
        """Its rows in the shape of rollups. More conditions can follow."""
        facets = [*self.facets.values(), "''", "''"][: max(len(self.facets), 2)]
        listed = ", ".join(f"({sql})::text AS facet{n}" for n, sql in enumerate(facets))
        return f"""
            SELECT {self.at} AS at, workflow, kind, {self.team} AS team, {listed},
                {weight}::bigint AS handoffs,
                {weight} * round({self.seconds} * 1000)::bigint AS milliseconds
            {self.rows(table)}"""


ON_TIME, AT_RISK, OVERDUE = "on-time", "at-risk", "overdue"
BY_PEOPLE = "decided"

# Elapsed time since the opening. Each band holds what is younger than its limit.
AGES = {
    "under-1h": timedelta(hours=1),
    "1h-4h": timedelta(hours=4),
    "4h-1d": timedelta(days=1),
    "1d-3d": timedelta(days=3),
    "3d-7d": timedelta(days=7),
}
OLDEST = "over-7d"

_PENDING = f"status = '{PENDING}'"
_DECIDED = f"origin = '{BY_PERSON}' AND ended_at IS NOT NULL"


def clock_params(now: datetime) -> dict[str, datetime]:
    """What the measures that are not rolled_up refer to."""
    return {"now": now, **{name: now - limit for name, limit in AGES.items()}}


def _of_earlier_stages(name: str, *, at: int, facets: dict[str, str]) -> Measure:
    """Counts each of a handoff's `stage_results` that has an instant as its part number `at`."""
    return Measure(
        name,
        f"stage_began_at IS NOT NULL AND split_part(item, '|', {at}) <> ''",
        f"nullif(split_part(item, '|', {at}), '')::timestamptz",
        team="split_part(item, '|', 3)",
        facets=facets,
        each="stage_results",
        latest="stage_began_at",
    )


OPENED = Measure("opened", "true", "opened_at")
SLA = Measure(
    "sla",
    "sla_result IS NOT NULL",
    "sla_at",
    team="sla_team",
    facets={"result": "sla_result"},
    plus=(
        # What the sweep will record when it comes.
        Measure(
            "unswept",
            f"{_PENDING} AND breached_at IS NULL AND due_at <= %(now)s",
            "due_at",
            facets={"result": f"'{BREACHED}'"},
            rolled_up=False,
        ),
        _of_earlier_stages("stage-sla", at=1, facets={"result": "split_part(item, '|', 2)"}),
    ),
)
ENDED = Measure(
    "ended",
    "ended_at IS NOT NULL",
    "ended_at",
    facets={
        "how": f"""CASE origin WHEN '{BY_PERSON}' THEN '{BY_PEOPLE}'
            WHEN '{BY_FALLBACK}' THEN '{BY_FALLBACK}' ELSE status END"""
    },
)
CLAIM_TIME = Measure(
    "claim-time",
    "claim_seconds IS NOT NULL",
    "opened_at",
    facets={"bin": bin_sql("claim_seconds")},
    seconds="claim_seconds",
)
DECIDE_TIME = Measure(
    "decide-time",
    f"{_DECIDED} AND decide_seconds IS NOT NULL",
    "ended_at",
    facets={"bin": bin_sql("decide_seconds")},
    seconds="decide_seconds",
)
HELD_TIME = Measure(
    "held-time",
    "held_seconds IS NOT NULL AND ended_at IS NOT NULL",
    "ended_at",
    facets={"bin": bin_sql("held_seconds")},
    seconds="held_seconds",
)
WITHDRAWN = Measure("withdrawn", "withdrawn_at IS NOT NULL", "withdrawn_at")
CORRECTED = Measure(
    "corrected", "corrected_at IS NOT NULL", "corrected_at", facets={"band": "coalesce(band, '')"}
)
ESCALATED = Measure(
    "escalated",
    "escalation_level > 0",
    "escalate_at[1]",
    facets={"reached": "coalesce(escalated_to[cardinality(escalated_to)], '')"},
    plus=(
        _of_earlier_stages("stage-escalated", at=4, facets={"reached": "split_part(item, '|', 5)"}),
    ),
)
VOTES = Measure("votes", _DECIDED, "ended_at", facets={"reviewer": "item"}, each="voters")
ADVISED = Measure(
    "advised",
    f"{_DECIDED} AND agreement IS NOT NULL",
    "ended_at",
    facets={"band": "coalesce(band, '')", "agreement": "agreement"},
)
EDITS = Measure(
    "edits",
    f"{_DECIDED} AND agreement = '{EDITED}'",
    "ended_at",
    facets={"band": "coalesce(band, '')", "field": "item"},
    each="edited_fields",
)
FAILED = Measure(
    "failed",
    "NOT result_ok AND ended_at IS NOT NULL",
    "ended_at",
    facets={"band": "coalesce(band, '')"},
)
UNRESUMED = Measure("unresumed", "awaited AND ended_at IS NOT NULL", "ended_at", current=True)
BACKLOG = Measure(
    "pending",
    _PENDING,
    "due_at",
    facets={
        "state": f"""CASE WHEN due_at <= %(now)s THEN '{OVERDUE}'
            WHEN warn_at <= %(now)s THEN '{AT_RISK}' ELSE '{ON_TIME}' END""",
        "age": "CASE "
        + " ".join(f"WHEN opened_at > %({name})s THEN '{name}'" for name in AGES)
        + f" ELSE '{OLDEST}' END",
        "reviewer": "CASE WHEN claimed_until > %(now)s THEN claimed_by ELSE '' END",
    },
    current=True,
    rolled_up=False,
)
UPCOMING = Measure(
    "upcoming", f"{_PENDING} AND due_at > %(now)s", "due_at", current=True, rolled_up=False
)

MEASURES = {
    measure.name: measure
    for measure in (
        *(OPENED, SLA, ENDED, CLAIM_TIME, DECIDE_TIME, ESCALATED, VOTES),
        *(ADVISED, EDITS, FAILED, UNRESUMED, BACKLOG, UPCOMING),
        *(HELD_TIME, WITHDRAWN, CORRECTED),
    )
}
