"""Which version of a workflow a page is about."""

from typing import Any, NamedTuple

from django.urls import reverse

from handoffs.domain.errors import NotFound
from handoffs.models import Version
from handoffs.pages.access import PageRequest
from handoffs.pages.paging import whole_number
from roles_app.conduct.access import workflows_for
from roles_app.queries.specs import Applied, applied


class Viewed(NamedTuple):
    applied: Applied
    latest: int

    @property
    def is_current(self) -> bool:
        return self.applied.number == self.latest

    @property
    def query(self) -> str:
        """For links that stay within this version."""
        return "" if self.is_current else f"?version={self.applied.number}"

    def context(self) -> dict[str, Any]:
        spec = self.applied.spec
        return {"spec": spec, "viewed": self, "home": home_of(spec.workflow), "query": self.query}


def home_of(workflow: str) -> str:
    return reverse("roles:workflow", args=[workflow])


def viewed_version(request: PageRequest, workflow: str) -> Viewed:
    """Whoever may read the current version may read those before it."""
    [current] = workflows_for(request.person, workflow)
    if (number := whole_number(request, "version")) is None:
        return Viewed(current, current.number)
    for id in Version.objects.filter(workflow=workflow, number=number).values_list("id", flat=True):
        return Viewed(applied(id), current.number)
    raise NotFound("version")
