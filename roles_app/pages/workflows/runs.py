"""A workflow's runs, one run, and what an agent sent in one of its records."""

from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.core.paginator import Paginator
from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Value, When
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from handoffs.domain import jsontext, masking
from handoffs.domain.callers import Person
from handoffs.domain.errors import NotFound
from handoffs.domain.states import PENDING
from handoffs.models import Handoff, Run
from handoffs.pages.access import PageRequest, managers_only
from handoffs.pages.paging import whole_number
from handoffs.queries.handoffs import visible
from roles_app.conduct.access import may_read, workflows_for
from roles_app.conduct.models import Firing
from roles_app.models import AllowedCall, Entry
from roles_app.pages.workflows.records import NONE, REFUSED, VIEWS, rows_of, sort_of
from roles_app.pages.workflows.versions import home_of
from roles_app.queries.allowed_calls import calls_of, find_call
from roles_app.queries.checks import sent
from roles_app.queries.history import history_of
from roles_app.queries.runs import get_run, only_entry, provenance
from roles_app.queries.specs import current_spec

RUNS_A_PAGE = 30
RECORDS_A_PAGE = 100
MOST_FIRINGS = 20
MOST_COUNTED = 500
# A page looks through this many runs for a reviewer's own, however few of them are.
MOST_SEARCHED = 2000
_WAITS = {"pending": Q(status=PENDING), "unresumed": Q(awaited=True)}


@require_safe
def runs_page(request: PageRequest, workflow: str) -> HttpResponse:
    person, run_id = request.person, request.GET.get("run_id", "")
    try:
        run = get_run(person, run_id, workflow) if run_id else None
    except NotFound:
        run = None
    if run:
        return _run_page(request, run)
    [applied] = workflows_for(person, workflow)
    context = {"spec": applied.spec, "home": home_of(workflow), "wanted": run_id}
    context |= _listing(person, workflow, whole_number(request, "before"))
    return render(request, "roles/runs.html", context, status=404 if run_id else 200)


def _listing(person: Person, workflow: str, before: int | None) -> dict[str, Any]:
    found, older = Run.objects.filter(workflow=workflow).order_by("-id"), None
    found = found.filter(id__lt=before) if before else found
    if not person.is_manager:
        older = found.values_list("id", flat=True)[MOST_SEARCHED - 1 :].first()
        own = visible(person).filter(workflow=workflow, run_id=OuterRef("key"))
        found = found.filter(Exists(own), id__gte=older or 0)
    runs = list(found[: RUNS_A_PAGE + 1])
    if runs[RUNS_A_PAGE:]:
        older = runs[RUNS_A_PAGE - 1].id
    rows = _with_counts(runs[:RUNS_A_PAGE])
    return {"rows": rows, "older": older, "before": before, "most": MOST_COUNTED}


def _with_counts(runs: list[Run]) -> list[dict[str, Any]]:
    """Reads only the first records of each, so that a huge run does not slow the list."""

    def first(rows: QuerySet[Any], **flags: Q) -> ArraySubquery:
        own = rows.filter(workflow=OuterRef("workflow"), run_id=OuterRef("key"))
        cases = (When(condition, then=Value(flag)) for flag, condition in flags.items())
        return ArraySubquery(own.values(flag=Case(*cases, default=Value("")))[:MOST_COUNTED])

    calls = AllowedCall.objects.filter(run=OuterRef("id")).values("run")[:MOST_COUNTED]
    flagged = Run.objects.filter(id__in=[run.id for run in runs]).annotate(
        entries=first(Entry.objects.all(), refused=REFUSED),
        calls=ArraySubquery(calls),
        handoffs=first(Handoff.objects.all(), refused=VIEWS["refused"].handoffs, **_WAITS),
    )
    return [
        {
            "run": run,
            "state": _state(run, len(run.entries + run.calls), Counter(run.handoffs)),
            "records": min(len(run.entries + run.calls), MOST_COUNTED),
            "handoffs": len(run.handoffs),
            "refused": (run.entries + run.handoffs).count("refused"),
        }
        for run in flagged.order_by("-id")
    ]


def _state(run: Run, entries: int, handoffs: Mapping[str, int]) -> tuple[str, str]:
    """Its label and tone. An agent that only asks for handoffs never says that its run is done."""
    if run.completed_at:
        return "Completed", "ok"
    if handoffs["pending"]:
        return "Waits for people", "info"
    if handoffs["unresumed"]:
        return "Waits for the agent", "info"
    return ("Open", "") if entries else ("Finished", "ok")


def _run_page(request: PageRequest, run: Run) -> HttpResponse:
    person, spec = request.person, current_spec(run.workflow)
    if (name := request.GET.get("show", "all")) not in VIEWS:
        raise NotFound("view")
    own, view = {"workflow": run.workflow, "run_id": run.key}, VIEWS[name]
    entries, handoffs = Entry.objects.filter(**own), Handoff.objects.filter(**own)
    waits = handoffs.aggregate(**{key: Count("id", filter=q) for key, q in _WAITS.items()})
    recorded = _count_views(entries, {key: each.entries for key, each in VIEWS.items()})
    recorded += _count_views(calls_of(run), {key: each.calls for key, each in VIEWS.items()})
    counts = recorded + _count_views(handoffs, {key: each.handoffs for key, each in VIEWS.items()})
    pages = Paginator(range(counts[name]), RECORDS_A_PAGE)
    page, after = pages.get_page(request.GET.get("page")), None
    if page.has_previous():
        ids = entries.filter(view.entries).values_list("id")
        others = (handoffs.filter(view.handoffs), calls_of(run).filter(view.calls))
        ids = ids.union(*(rows.values_list("id") for rows in others), all=True).order_by("id")
        after = ids[page.start_index() - 2][0]
    found = provenance(
        run,
        person,
        after=after,
        limit=RECORDS_A_PAGE,
        entries=view.entries,
        handoffs=view.handoffs,
        calls=view.calls,
    )
    debts = history_of(run.workflow, run.key).debts(spec)
    context = {
        "spec": spec,
        "run": run,
        "home": home_of(run.workflow),
        "linked": may_read(person, spec),
        "address": f"?{urlencode({'run_id': run.key})}",
        "views": [(key, each.label, counts[key]) for key, each in VIEWS.items()],
        "showing": name,
        "page": page,
        "page_numbers": pages.get_elided_page_range(page.number, on_each_side=2, on_ends=1),
        "rows": rows_of(found.records, person),
        "state": _state(run, recorded["all"], waits),
        "owes": list(dict.fromkeys(debt.kind for debt in debts)),
        "written": _task_and_result(run) if person.is_manager else [],
        "firings": Firing.objects.filter(**own)
        .select_related("item")
        .order_by("-due_at")[:MOST_FIRINGS],
    }
    return render(request, "roles/run.html", context)


def _count_views(rows: QuerySet[Any], views: dict[str, Q]) -> Counter[str]:
    counts = {key: Count("id", filter=q) for key, q in views.items() if q is not NONE}
    return Counter(rows.aggregate(**counts))


def _task_and_result(run: Run) -> list[tuple[str, Any]]:
    found = (("task", only_entry(run, "task")), ("result", only_entry(run, "completion")))
    values = ((field, sent(entry).get(field)) for field, entry in found if entry)
    return [(field, value) for field, value in values if value is not None]


@require_safe
@managers_only
def record_page(request: PageRequest, workflow: str, id: UUID) -> HttpResponse:
    entry = Entry.objects.filter(workflow=workflow, id=id).first()
    if (entry := entry or find_call(id=id, run__workflow=workflow)) is None:
        raise NotFound("record")
    # An agent's state is its own: no person is ever shown it.
    asked, left_out = sent(entry), ("state", "run_id", "role")
    said = {key: masking.hidden(v, asked) for key, v in asked.items() if key not in left_out}
    context = {
        "entry": entry,
        "sort": sort_of(entry.type)[0],
        "said": said,
        "result": jsontext.loads(entry.result) if entry.result else None,
        "home": home_of(workflow),
    }
    return render(request, "roles/record.html", context)
