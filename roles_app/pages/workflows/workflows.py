"""The list of workflows, and the page that an auditor prints."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from handoffs import clock
from handoffs.domain.callers import Person
from handoffs.models import Version
from handoffs.pages.access import PageRequest
from handoffs.pages.paging import paged
from handoffs.queries.handoffs import can_see
from roles_app.conduct import holdings
from roles_app.conduct.access import workflows_for
from roles_app.models import Anomaly
from roles_app.pages.workflows import maps, registers
from roles_app.pages.workflows.drawing.diagrams import Drawing
from roles_app.pages.workflows.versions import Viewed, home_of, viewed_version
from roles_app.queries.specs import spec_of
from roles_app.spec import Role, Spec, changes

MOST_ANOMALIES = 100
MOST_CHANGES = 100
MOST_VERSIONS = 20
PART_ROWS = 50
_RULES = {"auto": "Freely", "confirm": "Once confirmed", "human-approval": "With a person"}


@require_safe
def workflow_list(request: PageRequest) -> HttpResponse:
    found = workflows_for(request.person)
    versions = Version.objects.defer("source").in_bulk([each.version_id for each in found])
    rows = [
        {
            "spec": spec,
            "version": versions[id],
            "roles": sum(not role.built_in for role in spec.roles.values()),
            "teams": [maps.team_name(spec, slug) for slug in spec.teams],
        }
        for id, _, spec in found
    ]
    return render(request, "roles/workflows.html", {"rows": rows})


@require_safe
def workflow_page(request: PageRequest, workflow: str) -> HttpResponse:
    viewed = viewed_version(request, workflow)
    id, number, _ = viewed.applied
    versions = Version.objects.filter(workflow=workflow).defer("source").order_by("-number")
    near = list(versions.filter(number__lte=number + MOST_VERSIONS // 2)[:MOST_VERSIONS])
    previous = next((version.id for version in near if version.number == number - 1), None)
    changed = _changes(previous, id) if previous else []
    part = paged(request, "part", _parts(id), 1)
    context = {
        "sections": _sections(id, viewed.query, part.page.number),
        "part": part,
        "version": next(version for version in near if version.id == id),
        "versions": near,
        "changes": changed[:MOST_CHANGES],
        "more_changes": len(changed[MOST_CHANGES:]),
        "now": clock.now(),
        **_anomalies(request.person, viewed),
    }
    return render(request, "roles/workflow.html", viewed.context() | context)


@lru_cache(maxsize=32)
def _changes(before: int, after: int) -> list[str]:
    return list(changes(spec_of(before), spec_of(after)))


@lru_cache(maxsize=16)
def _parts(version_id: int) -> list[dict[str, dict[str, Any]]]:
    """Each section's context. A large spec is cut into parts, each with some of every table."""
    spec = spec_of(version_id)
    declared = [role for role in spec.roles.values() if not role.built_in]
    restrictions = [
        (role, each) for role in declared for each in registers.restrictions_of(spec, role)
    ]
    tables = {
        ("map", "drawings"): _by_boxes(maps.process_map(spec)),
        ("map", "steps"): _by_rows(maps.step_rows(spec)),
        ("matrix", "rows"): _by_rows((role, list(_tools_by_rule(role))) for role in declared),
        ("gates", "gates"): _by_rows(registers.gate_inventory(spec)),
        ("restrictions", "rows"): _by_rows(restrictions, 3 * PART_ROWS),
        ("org", "drawings"): _by_boxes(maps.org_chart(spec)),
        ("org", "rows"): _by_rows(maps.permissions_of(spec, role) for role in declared),
    }
    parts: list[dict[str, dict[str, Any]]] = []
    for number in range(max(map(len, tables.values()))):
        parts.append({})
        for (section, name), slices in tables.items():
            if number < len(slices):
                parts[-1].setdefault(section, {})[name] = slices[number]
    return parts


def _by_rows(rows: Iterable[Any], size: int = PART_ROWS) -> list[list[Any]]:
    every = list(rows)
    return [every[start : start + size] for start in range(0, len(every) or 1, size)]


def _by_boxes(drawings: list[Drawing]) -> list[list[Any]]:
    slices: list[list[Drawing]] = [[]]
    for drawing in drawings:
        if sum(len(each.boxes) for each in (*slices[-1], drawing)) > PART_ROWS:
            slices.append([])
        slices[-1].append(drawing)
    return slices


@lru_cache(maxsize=16)
def _sections(version_id: int, query: str, part: int) -> dict[str, SafeString]:
    """A version never changes, and these are the same for every reader."""
    spec = spec_of(version_id)
    shared: dict[str, Any] = {
        "spec": spec,
        "home": home_of(spec.workflow),
        "query": query,
        "is_first": part == 1,
    }
    delegates = any(role.targets for role in spec.roles.values())
    shared["has_permissions"] = delegates or spec.questions or spec.completion_owner
    shared["ordered"] = any(step.next for step in spec.steps.values())
    return {
        name: render_to_string(f"roles/sections/{name}.html", shared | context)
        for name, context in _parts(version_id)[part - 1].items()
    }


def _tools_by_rule(role: Role) -> Iterator[tuple[str, list[str]]]:
    held = holdings.held_tools(role)
    for invocation, label in _RULES.items():
        if ids := [rule.id for rule in held if rule.invocation == invocation]:
            yield label, ids
    if blocked := holdings.blocked_tools(role):
        yield "Never", [rule.id for rule in blocked]


def _anomalies(person: Person, viewed: Viewed) -> dict[str, Any]:
    """An invented step is a handoff's payload, so only those who may see that get its name."""
    id, _, spec = viewed.applied
    found = Anomaly.objects.filter(workflow=spec.workflow).select_related("handoff")
    found = found if viewed.is_current else found.filter(version=id)
    return {
        "anomaly_count": found.count(),
        "anomalies": [
            _anomaly(person, spec, anomaly)
            for anomaly in found.order_by("-last_at")[:MOST_ANOMALIES]
        ],
    }


def _anomaly(person: Person, spec: Spec, anomaly: Anomaly) -> dict[str, Any]:
    return {
        "anomaly": anomaly,
        "visible": can_see(person, anomaly.handoff),
        "adopted": any(id.casefold() == anomaly.step for id in spec.steps),
    }
