"""The dashboard, the lists behind its numbers, and their exports."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from handoffs.accounts.queries import team_names
from handoffs.actions.alerts import dismiss_alert
from handoffs.domain.errors import Invalid
from handoffs.domain.kinds import humanize
from handoffs.models import Alert
from handoffs.pages.access import PageRequest
from handoffs.queries.handoffs import can_see
from handoffs.reports import exports, links, measures
from handoffs.reports.counting import counting
from handoffs.reports.figures import make_report
from handoffs.reports.listing import Position, read_figure
from handoffs.reports.periods import DAY, Period, day_of
from handoffs.reports.scopes import FILTERS, Scope, read_scope
from handoffs.wording.names import Kinds, team_label

PAGE_SIZE = 50
MOST_ALERTS = 50
_RARE = 5000  # with more handoffs than this, a page fills before many others have been read
_PRESETS = {"Today": 1, "7 days": 7, "30 days": 30, "90 days": 90}
# What the instant is at which each list counts a handoff.
_DATED = {
    "opened_at": "Opened",
    "ended_at": "Ended",
    "due_at": "Due",
    measures.SLA.at: "Met or breached",
    measures.ESCALATED.at: "Escalated",
}


@require_safe
def dashboard(request: PageRequest) -> HttpResponse:
    try:
        scope = read_scope(request.person, request.GET)
    except Invalid as invalid:
        form = _form(read_scope(request.person, {}), request.GET.dict())
        context = {**form, "errors": invalid.errors, "bad": dict(invalid.errors)}
        return render(request, "reports/dashboard.html", context, status=invalid.status)
    period, report = scope.period, make_report(scope)
    days = {"from": str(period.first_day), "to": str(period.last_day)}
    alerts = Alert.objects.filter(resolved_at=None).order_by("-raised_at", "-id")
    context = {
        **_form(scope, {**days, **scope.filters}),
        "scope": scope,
        "report": report,
        "totals": report.totals,
        "query": urlencode(links.scope_query(scope)),
        "busiest": max((load.decided for load in report.reviewers), default=0),
        "alerts": list(alerts[:MOST_ALERTS]) if scope.reader.is_manager else [],
        "alert_count": alerts.count() if scope.reader.is_manager else 0,
    }
    return render(request, "reports/dashboard.html", context)


def _form(scope: Scope, chosen: dict[str, Any]) -> dict[str, Any]:
    """The filters offer whatever the reader's teams have ever had."""
    zone = scope.period.zone
    with counting(Scope(scope.reader, Period.always(zone), scope.now)) as counts:
        groups = [row[: len(FILTERS)] for row in counts.by(measures.OPENED, *FILTERS)]
    workflows = {chosen.get("workflow") or "", *(workflow for workflow, _, _ in groups)} - {""}
    slugs, teams = {chosen.get("team") or "", *(team for *_, team in groups)} - {""}, team_names()
    options = {
        "workflow": {name: humanize(name) for name in sorted(workflows)},
        "kind": Kinds().options(((w, kind) for w, kind, _ in groups), chosen.get("kind")),
        "team": {slug: team_label(teams, slug) for slug in sorted(slugs)},
    }
    selects = [(name, chosen.get(name), options[name].items()) for name in FILTERS]
    today, presets = day_of(scope.now, zone), []
    for name, days in _PRESETS.items():
        period = Period.of_days(today - DAY * (days - 1), today, zone)
        query = urlencode({**period.params(), **scope.filters})
        presets.append((name, query, period == scope.period))
    return {
        "chosen": chosen,
        "selects": selects,
        "presets": presets,
        "has_history": bool(groups),
        "team_names": teams,
    }


@require_safe
def handoffs(request: PageRequest) -> HttpResponse:
    scope = read_scope(request.person, request.GET)
    figure, after = read_figure(scope, request.GET), _read_position(request.GET.get("after"))
    with counting(scope) as counts:
        total = figure.count(counts)
        is_rare = total < _RARE and not figure.measure.current
        stretches = figure.stretches(counts) if is_rare else []
        found = figure.page(stretches, after=after, limit=PAGE_SIZE + 1) if total else []
    kinds = Kinds()
    heading, narrowed = links.describe(figure)
    query = {"figure": figure.measure.name, **figure.facets, **links.scope_query(scope)}
    context = {
        "scope": scope,
        "measure": figure.measure,
        "heading": heading,
        "narrowed": narrowed,
        "dated": _DATED[figure.measure.at],
        "total": total,
        "team_names": team_names(),
        "rows": [
            (at, h, kinds.name(h.workflow, h.kind), can_see(scope.reader, h))
            for at, h in found[:PAGE_SIZE]
        ],
        "query": urlencode(query),
        "back": urlencode(links.scope_query(scope)),
        "is_later_page": after is not None,
    }
    if found[PAGE_SIZE:]:
        at, last = found[PAGE_SIZE - 1]
        context["next"] = urlencode({**query, "after": f"{at.isoformat()}_{last.id}"})
    return render(request, "reports/handoffs.html", context)


def _read_position(text: str | None) -> Position | None:
    if not text:
        return None
    try:
        at, id = text.split("_")
        return datetime.fromisoformat(at).astimezone(UTC), UUID(id)
    except (ValueError, OverflowError):
        raise Invalid.one("after", "Use the list's own link to its next page.") from None


@require_safe
def export_handoffs(request: PageRequest) -> StreamingHttpResponse:
    figure = read_figure(read_scope(request.person, request.GET), request.GET)
    return _download(figure.measure.name, figure.scope, exports.handoff_rows(figure))


@require_safe
def export_figures(request: PageRequest) -> StreamingHttpResponse:
    scope = read_scope(request.person, request.GET)
    return _download("figures", scope, exports.figure_rows(make_report(scope)))


def _download(name: str, scope: Scope, rows: Iterable[Sequence[Any]]) -> StreamingHttpResponse:
    file = f"handrail-{name}-{scope.period.first_day}-to-{scope.period.last_day}.csv"
    return StreamingHttpResponse(
        exports.write_csv(rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{file}"'},
    )


@require_POST
def dismiss(request: PageRequest, id: int) -> HttpResponse:
    dismiss_alert(id, actor=request.person)
    messages.success(request, "Alert dismissed. It comes back if its cause remains.")
    return redirect(f"{links.DASHBOARD}?{request.GET.urlencode()}")
