"""The address of the list behind each number of the report, and what that list is called."""

from typing import Any
from urllib.parse import urlencode

from handoffs.domain.kinds import humanize
from handoffs.domain.states import BREACHED, MET
from handoffs.reports import measures as m
from handoffs.reports import schemas
from handoffs.reports.listing import Figure
from handoffs.reports.periods import Period
from handoffs.reports.scopes import FILTERS, Scope

DASHBOARD, LIST = "/dashboard/", "/dashboard/handoffs/"

# By the name of a number in the report: its heading, its measure, and the facets that it fixes.
NUMBERS: dict[str, tuple[str, m.Measure, dict[str, str]]] = {
    "opened": ("Opened", m.OPENED, {}),
    "attainment": ("Met or breached", m.SLA, {}),
    "met": ("Met", m.SLA, {"result": MET}),
    "breached": ("Breached", m.SLA, {"result": BREACHED}),
    "ended": ("Ended", m.ENDED, {}),
    "decided": ("Decided", m.ENDED, {"how": m.BY_PEOPLE}),
    "expired": ("Expired", m.ENDED, {"how": "expired"}),
    "cancelled": ("Cancelled", m.ENDED, {"how": "cancelled"}),
    "fallback": ("Ended by a fallback", m.ENDED, {"how": "fallback"}),
    "time_to_claim": ("Time to claim", m.CLAIM_TIME, {}),
    "time_to_decide": ("Time to decide", m.DECIDE_TIME, {}),
    "time_held": ("Time on hold", m.HELD_TIME, {}),
    "withdrawn": ("Withdrawn", m.WITHDRAWN, {}),
    "corrected": ("Marked as wrong", m.CORRECTED, {}),
    "escalated": ("Escalated", m.ESCALATED, {}),
    "votes": ("Decided", m.VOTES, {}),
    "pending": ("Pending", m.BACKLOG, {}),
    "on_time": ("On time", m.BACKLOG, {"state": m.ON_TIME}),
    "at_risk": ("At risk", m.BACKLOG, {"state": m.AT_RISK}),
    "overdue": ("Overdue", m.BACKLOG, {"state": m.OVERDUE}),
    "upcoming": ("Next to breach", m.UPCOMING, {}),
    "unresumed": ("Accepted, not resumed", m.UNRESUMED, {}),
    "failed": ("Approved, then failed", m.FAILED, {}),
    "decisions": ("Decided with a recommendation", m.ADVISED, {}),
    "unchanged": ("Followed the recommendation", m.ADVISED, {"agreement": "unchanged"}),
    "edited": ("Edited", m.ADVISED, {"agreement": "edited"}),
    "overruled": ("Overruled", m.ADVISED, {"agreement": "overruled"}),
    "edits": ("Edited", m.EDITS, {}),
}
AGE_NAMES = dict(
    zip(
        (*m.AGES, m.OLDEST),
        ("Under 1 hour", "1 to 4 hours", "4 to 24 hours", "1 to 3 days", "3 to 7 days", "Older"),
        strict=True,
    )
)
_FACET_NAMES = {"band": "Confidence", "reached": "Escalated to"}


def scope_query(scope: Scope) -> dict[str, str]:
    return {**scope.period.params(), **scope.filters}


def list_address(scope: Scope, number: str, row: Any = None, **facets: str) -> str:
    """`row` is the part of the report that holds the number: its names narrow the list."""
    _, measure, fixed = NUMBERS[number]
    period = scope.period
    if isinstance(row, schemas.FlowStep):
        period = Period(row.start, row.end, period.zone)
    named = vars(row) if row else {}
    names = {name: named[name] for name in (*FILTERS, *measure.facets) if name in named}
    query = {"figure": measure.name, **fixed, **period.params(), **scope.filters, **names, **facets}
    return f"{LIST}?{urlencode(query)}"


def describe(figure: Figure) -> tuple[str, list[tuple[str, str]]]:
    """Its heading, and whatever narrows it beyond that."""
    fitting = [
        (heading, fixed)
        for heading, measure, fixed in NUMBERS.values()
        if measure is figure.measure and fixed.items() <= figure.facets.items()
    ]
    heading, fixed = max(fitting, key=lambda fit: len(fit[1]))
    return heading, [
        (
            _FACET_NAMES.get(name, humanize(name)),
            AGE_NAMES.get(value, value) if name == "age" else value,
        )
        for name, value in {**figure.scope.filters, **figure.facets}.items()
        if name not in fixed
    ]
