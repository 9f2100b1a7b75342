"""The dashboard, the lists behind its numbers, and their exports."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, Window
from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from handoffs.accounts.queries import team_names, team_rows
from handoffs.actions.alerts import dismiss_alert
from handoffs.domain.errors import Invalid
from handoffs.domain.kinds import humanize
from handoffs.models import Alert, Handoff
from handoffs.pages.access import PageRequest
from handoffs.pages.paging import MOST_OPTIONS, Paged, paged
from handoffs.queries.decisions import summaries
from handoffs.queries.eligibility import away
from handoffs.queries.handoffs import can_see
from handoffs.queries.teams import team_label
from handoffs.reports import exports, links, measures
from handoffs.reports.counting import Counts, count_at_once, counting
from handoffs.reports.figures import Counted, make_report, report_from, statements
from handoffs.reports.listing import Figure, Position, read_figure
from handoffs.reports.periods import DAY, Period, day_of
from handoffs.reports.schemas import SlaReport, Totals
from handoffs.reports.scopes import FILTERS, Scope, read_scope
from handoffs.reports.snapshots import Call
from handoffs.wording.names import Kinds

PAGE_SIZE = 50
TABLE_ROWS = 15
MOST_ALERTS = 50
_RARE = 5000  # with more handoffs than this, a page fills before many others have been read
_PRESETS = {"Today": 1, "7 days": 7, "30 days": 30, "90 days": 90}
# What the instant is at which each list counts a handoff.
_DATED = {
    "opened_at": "Opened",
    "ended_at": "Ended",
    "due_at": "Due",
    "withdrawn_at": "Withdrawn",
    "corrected_at": "Marked as wrong",
    measures.SLA.at: "Met or breached",
    measures.ESCALATED.at: "Escalated",
}


@require_safe
def dashboard(request: PageRequest) -> HttpResponse:
    try:
        scope = read_scope(request.person, request.GET)
    except Invalid as invalid:
        scope = read_scope(request.person, {})
        form = _form(scope, request.GET.dict(), Kinds(), count_at_once(scope, _other_reads))
        context = {**form, "errors": invalid.errors, "bad": dict(invalid.errors)}
        return render(request, "reports/dashboard.html", context, status=invalid.status)
    counted = count_at_once(scope, lambda counts: statements(counts) | _other_reads(counts))
    kinds = Kinds(counted["versions"])
    period, report = scope.period, report_from(counted, scope, kinds)
    days = {"from": str(period.first_day), "to": str(period.last_day)}
    raised = Alert.objects.filter(resolved_at=None).annotate(total=Window(Count("*")))
    newest = raised.order_by("-raised_at", "-id")[:MOST_ALERTS]
    alerts = list(newest) if scope.reader.is_manager else []
    context = {
        **_form(scope, {**days, **scope.filters}, kinds, counted),
        "tables": _tables(request, report),
        "scope": scope,
        "report": report,
        "totals": report.totals,
        "query": urlencode(links.scope_query(scope)),
        "busiest": max((load.decided for load in report.reviewers), default=0),
        "absent": counted["absent"] if scope.reader.is_manager else (),
        "alerts": alerts,
        "alert_count": alerts[0].total if alerts else 0,
    }
    return render(request, "reports/dashboard.html", context)


def _tables(request: PageRequest, report: SlaReport) -> dict[str, Paged]:
    def breakdown(name: str, rows: Sequence[Totals]) -> Paged:
        if rows[TABLE_ROWS:]:
            rows = sorted(rows, key=lambda row: -row.opened - row.pending)
        return paged(request, f"by-{name}", rows, TABLE_ROWS)

    return {
        "kind": breakdown("kind", report.by_kind),
        "team": breakdown("team", report.by_team),
        "workflow": breakdown("workflow", report.by_workflow),
        "reviewers": paged(request, "load", report.reviewers, TABLE_ROWS),
        "escalations": paged(request, "escalations", report.escalations, TABLE_ROWS),
        "agreement": paged(request, "agreement", report.agreement, TABLE_ROWS),
    }


def _other_reads(counts: Counts) -> dict[Any, Call]:
    """They share the counts' round trip. The filters offer all that the reader's teams have had."""
    absent = away().filter(is_active=True).order_by("email")
    return {
        "choices": counts.of_all_time().select(measures.OPENED, *FILTERS),
        "absent": absent.values_list("email", "away_until", "cover").query.sql_with_params(),
        "teams": team_rows().query.sql_with_params(),
        "versions": Kinds.version_rows().query.sql_with_params(),
    }


def _form(scope: Scope, chosen: dict[str, Any], kinds: Kinds, counted: Counted) -> dict[str, Any]:
    zone = scope.period.zone
    groups = [row[: len(FILTERS)] for row in counted["choices"]]
    workflows = {chosen.get("workflow") or "", *(workflow for workflow, _, _ in groups)} - {""}
    slugs = {chosen.get("team") or "", *(team for *_, team in groups)} - {""}
    teams = team_names(counted["teams"])
    options = {
        "workflow": {name: humanize(name) for name in sorted(workflows)},
        "kind": kinds.options(((w, kind) for w, kind, _ in groups), chosen.get("kind")),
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
        "most_options": MOST_OPTIONS,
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
    kinds, decided = Kinds(), summaries(h for _, h in found if can_see(scope.reader, h))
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
            (at, h, kinds.name(h.workflow, h.kind), decided.get(h.id), _counted_for(figure, h))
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


def _counted_for(figure: Figure, handoff: Handoff) -> str | None:
    """The team that held it when it was counted, if that is not the one that holds it now."""
    then = handoff.sla_team if figure.measure is measures.SLA else None
    team = figure.scope.filters.get("team", then)
    return None if team == handoff.team else team


def _read_position(text: str | None) -> Position | None:
    if not text:
        return None
    try:
        at, id = text.split("_")
        return datetime.fromisoformat(at).astimezone(UTC), UUID(id)
    except (ValueError, OverflowError):
        raise Invalid.one("after", "Use the list's own link to its next page.") from None


@require_safe
def export_handoffs(request: PageRequest, format: str) -> HttpResponseBase:
    figure = read_figure(read_scope(request.person, request.GET), request.GET)
    if format == "xlsx":
        with counting(figure.scope) as counts:
            exports.require_workbook_size(figure.count(counts))
    return _download(figure.measure.name, format, figure.scope, exports.handoff_rows(figure))


@require_safe
def export_figures(request: PageRequest, format: str) -> HttpResponseBase:
    scope = read_scope(request.person, request.GET)
    return _download("figures", format, scope, exports.figure_rows(make_report(scope)))


def _download(
    name: str, format: str, scope: Scope, rows: Iterable[Sequence[Any]]
) -> HttpResponseBase:
    file = f"handrail-{name}-{scope.period.first_day}-to-{scope.period.last_day}.{format}"
    if format == "xlsx":
        workbook = exports.write_workbook(rows)
        return FileResponse(workbook, as_attachment=True, filename=file, content_type=exports.XLSX)
    return StreamingHttpResponse(
        exports.write_csv(rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{file}"'},
    )


@require_POST
def dismiss(request: PageRequest, id: int) -> HttpResponse:
    dismiss_alert(id, actor=request.person)
    messages.success(
        request, "Alert dismissed. It is raised anew if Handrail meets the cause again."
    )
    return redirect(f"{links.DASHBOARD}?{request.GET.urlencode()}")
