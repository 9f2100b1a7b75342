"""Compiled specs. Only `migrate` changes what a version means, so each process reads it once.

It uses raw SQL, because votes, resumes and steps each ask for the current version.
"""

from functools import lru_cache
from typing import NamedTuple

from handoffs import db
from handoffs.domain.errors import NotFound
from handoffs.models import CompiledSpec, Workflow
from roles_app.spec import MAX_BYTES, Finding, Report, Spec, load, storing

_CURRENT = "SELECT current_id FROM handoffs_workflow WHERE name = %s AND current_id IS NOT NULL"
# Warnings that mean that the gate now refuses calls which an earlier release allowed.
_REFUSES_CALLS = ("missing-targets", "missing-operations")


class Applied(NamedTuple):
    version_id: int
    number: int
    spec: Spec


# The list of workflows reads every current version, so a small cache would keep none of them.
@lru_cache(maxsize=512)
def applied(version_id: int) -> Applied:
    rows = CompiledSpec.objects.values_list("version__number", "spec")
    number, text = rows.get(version=version_id, format=storing.FORMAT)
    return Applied(version_id, number, storing.from_json(text))


def spec_of(version_id: int) -> Spec:
    return applied(version_id).spec


def current(workflow: str) -> Applied:
    for (version_id,) in db.query(_CURRENT, [workflow]):
        return applied(version_id)
    raise NotFound("workflow")


def hold_query(workflow: str) -> db.Call:
    """Gives the current version's id. No other takes its place until this transaction ends."""
    return "SELECT handrail_current_version(%s)", [workflow]


def hold_current(workflow: str) -> Applied:
    return applied(db.query(*hold_query(workflow))[0][0])


def current_spec(workflow: str) -> Spec:
    return current(workflow).spec


def check_stored(source: str, workflow: str) -> Report:
    data = source.encode()
    return load(data, name=workflow, max_bytes=max(MAX_BYTES, len(data)))


def faults_in_use() -> dict[str, list[Finding]]:
    """What today's `check` has against each workflow's current version, where it has anything."""
    current = Workflow.objects.exclude(current=None).order_by("name")
    faults = {}
    for name, source in current.values_list("name", "current__source").iterator(chunk_size=20):
        report = check_stored(source, name)
        if found := [f for f in report.findings if f.level == "error" or f.code in _REFUSES_CALLS]:
            faults[name] = found
    return faults
