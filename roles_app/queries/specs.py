"""Compiled specs. Only `migrate` changes what a version means, so each process reads it once."""

from functools import lru_cache
from typing import NamedTuple

from handoffs import db
from handoffs.domain.errors import NotFound
from handoffs.models import CompiledSpec
from roles_app.spec import Spec, storing

_CURRENT = "SELECT current_id FROM handoffs_workflow WHERE name = %s AND current_id IS NOT NULL"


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


def current_spec(workflow: str) -> Spec:
    return current(workflow).spec
