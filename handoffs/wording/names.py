"""Teams, actors, kinds and outcomes as a reader knows them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from handoffs.accounts.models import Team
from handoffs.domain.callers import SYSTEM, Person
from handoffs.domain.kinds import Rules
from handoffs.models import Workflow
from handoffs.queries.kinds import kind_label, kinds_of
from handoffs.queries.teams import team_label
from handoffs.wording import times


class Names:
    def __init__(self, reader: Person) -> None:
        self.reader = reader
        self.teams: dict[str, str] = dict(Team.objects.values_list("slug", "name"))

    def team(self, slug: str) -> str:
        return team_label(self.teams, slug)

    def actor(self, name: str) -> str:
        if name == self.reader.email:
            return "You"
        return "Handrail" if name == SYSTEM else name.replace("agent:", "The agent ", 1)

    def instant(self, at: datetime) -> str:
        return times.instant(at)


class Kinds:
    """Kinds as their workflows' current specs have them."""

    def __init__(self, rows: Iterable[tuple[str, int | None]] | None = None) -> None:
        """`rows` are `version_rows`, if they have been read."""
        self._rows = self.version_rows() if rows is None else rows

    @staticmethod
    def version_rows() -> QuerySet[Workflow, tuple[str, int | None]]:
        return Workflow.objects.values_list("name", "current")

    @cached_property
    def _versions(self) -> dict[str, int | None]:
        return dict(self._rows)

    def rules(self, workflow: str, kind: str) -> list[Rules]:
        """One for each role that has it, and none if it has left the spec."""
        version = self._versions.get(workflow)
        by_role = kinds_of(version).get(kind, {}) if version else {}
        return [stored.rules for stored in by_role.values()]

    def name(self, workflow: str, kind: str) -> str:
        return next((rules.name for rules in self.rules(workflow, kind)), kind_label(kind))

    def names(self, workflow: str, kind: str) -> dict[str, Any]:
        return {"workflow": workflow, "kind": kind, "name": self.name(workflow, kind)}

    def options(self, found: Iterable[tuple[str, str]], chosen: str | None) -> dict[str, str]:
        """For a filter, from workflows and kinds. One id can have a name in each workflow."""
        names: dict[str, set[str]] = defaultdict(set)
        for workflow, kind in set(found):
            names[kind].add(self.name(workflow, kind))
        labels = {chosen: kind_label(chosen)} if chosen else {}
        labels |= {kind: " or ".join(sorted(each)) for kind, each in names.items()}
        return dict(sorted(labels.items(), key=lambda item: item[1].lower()))
