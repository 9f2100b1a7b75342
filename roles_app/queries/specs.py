"""Compiled specs. A version never changes, so each process compiles it once."""

from functools import lru_cache
from typing import NamedTuple

from handoffs import db
from handoffs.domain.errors import NotFound
from handoffs.models import Version
from roles_app.spec import Spec, restore

_CURRENT = "SELECT current_id FROM handoffs_workflow WHERE name = %s AND current_id IS NOT NULL"


class Applied(NamedTuple):
    version_id: int
    number: int
    spec: Spec


# The list of workflows reads every current version, so a small cache would keep none of them.
@lru_cache(maxsize=512)
def applied(version_id: int) -> Applied:
    version = Version.objects.get(id=version_id)
    return Applied(version_id, version.number, restore(version.source, name=version.workflow_id))


def spec_of(version_id: int) -> Spec:
    return applied(version_id).spec


def current(workflow: str) -> Applied:
    for (version_id,) in db.query(_CURRENT, [workflow]):
        return applied(version_id)
    raise NotFound("workflow")


def current_spec(workflow: str) -> Spec:
    return current(workflow).spec
