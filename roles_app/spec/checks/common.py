"""What several rules need."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from roles_app.spec.findings import Findings
from roles_app.spec.model.roles import Role
from roles_app.spec.model.workflow import Spec
from roles_app.spec.schema import workflow as written
from roles_app.spec.schema.base import Node

NO_GLOB = re.compile(r"[,|{(]|^\^|\$$|\.$|(^|[-_])\.[*+]$")


@dataclass(frozen=True)
class Checker:
    doc: written.Workflow
    spec: Spec
    found: Findings

    def roles(self) -> Iterator[tuple[written.Role, Role]]:
        """Each declared role, as written and as compiled."""
        return ((node, self.spec.roles[node.role_id]) for node in self.doc.agent_roles)

    def distinct(self, what: str, names: Iterable[tuple[str | None, int]]) -> bool:
        first: dict[str, int] = {}
        distinct = True
        for name, line in names:
            if name in first:
                distinct = False
                message = (
                    f"The {what} '{name}' is already declared on line {first[name]}. "
                    "Rename or remove one of the two."
                )
                self.found.error("duplicate-id", line, message)
            elif name is not None:
                first[name] = line
        return distinct

    def distinct_in(self, what: str, parent: Node, key: str, *, by: str = "id") -> bool:
        items = enumerate(getattr(parent, key) or ())
        return self.distinct(what, ((getattr(n, by), parent.line(key, row)) for row, n in items))

    def known(self, what: str, name: str, among: Collection[str], line: int) -> bool:
        if name not in among:
            fix = self.found.hint(name, among) or f" Declare the {what}, or remove this."
            self.found.error(f"unknown-{what}", line, f"There is no {what} called '{name}'.{fix}")
        return name in among

    def pattern(self, pattern: str, line: int) -> None:
        """A pattern that can match no name would block nothing, and look as if it did."""
        if NO_GLOB.search(pattern):
            message = (
                f"'{pattern}' would be matched letter for letter. Write one name or one glob, "
                "as in admin_*, and a rule for each."
            )
            self.found.error("bad-pattern", line, message)

    def agent_role(self, name: str, line: int, *, to: str) -> bool:
        """Whether `name` is a role that an agent can hold, in order `to` do something."""
        if not self.known("role", name, self.spec.roles, line):
            return False
        if self.spec.roles[name].human:
            message = (
                f"'{name}' is a person's role, so no agent can hold it to {to}. "
                "Name an agent role, or reach the person with a handoff."
            )
            self.found.error("human-role", line, message)
        return not self.spec.roles[name].human


def listed(node: Node, key: str) -> Iterator[tuple[str, int]]:
    """Each name in a list, with its line."""
    return ((name, node.line(key, row)) for row, name in enumerate(getattr(node, key)))
