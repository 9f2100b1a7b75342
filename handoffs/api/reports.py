"""The dashboard's figures for programs."""

from typing import Annotated

from ninja import Query, Router

from handoffs.api.http import ApiResponse, Request, person_of, responses
from handoffs.reports.figures import make_report
from handoffs.reports.schemas import SlaReport
from handoffs.reports.scopes import read_scope

router = Router(tags=["Reports"])

_FROM = "A date in the site's time zone, or an RFC 3339 instant. Default: 30 days before the end."
_TO = "A date, which is included, or an RFC 3339 instant, which is not. Default: today."


@router.get("/reports/sla", response=responses({200: SlaReport}), by_alias=True)
def read_the_sla_report(
    request: Request,
    since: Annotated[str | None, Query(alias="from", description=_FROM)] = None,
    to: Annotated[str | None, Query(description=_TO)] = None,
    workflow: str | None = None,
    kind: str | None = None,
    team: str | None = None,
) -> ApiResponse:
    """A manager gets every team's figures, and anyone else those of their own teams."""
    query = {"from": since, "to": to, "workflow": workflow, "kind": kind, "team": team}
    report = make_report(read_scope(person_of(request), query))
    return ApiResponse(report.model_dump(by_alias=True))
