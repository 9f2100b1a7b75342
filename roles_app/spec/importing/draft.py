"""A spec in the making, and what its author should know about it."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import yaml

from handoffs.domain.kinds import ID
from roles_app.spec.model.tools import BUILT_IN_TOOLS
from roles_app.spec.notation import slug
from roles_app.spec.reader import plain_scalar


class CannotImport(ValueError):
    """The message names the cause and the fix."""


@dataclass
class Draft:
    roles: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # files that were left out
    agents: dict[str, list[str]] = field(default_factory=dict)  # the roles of each agent's name
    short_names: dict[str, str] = field(default_factory=dict)  # NAME, for each PLUGIN:NAME

    def add(self, role: dict[str, Any]) -> None:
        if role["role_id"] in self.roles:
            raise CannotImport(f"An earlier file defines '{role['role_id']}'. Rename one.")
        self.roles[role["role_id"]] = role

    def add_missing_targets(self) -> None:
        for role in list(self.roles.values()):
            rules = role.get("delegation", {}).get("rules", ())
            targets = [edge["to"] for edge in role.get("edges", ())]
            for to in (*targets, *(to for rule in rules for to in rule["target_roles"])):
                if to in self.roles or to in BUILT_IN_TOOLS:
                    continue
                if len(files := self.agents.get(self.short_names.get(to, to), [])) == 1:
                    # The hook asks under the name that the spawning agent used.
                    self.roles[to] = self.roles[files[0]] | {"role_id": to}
                    self.notes.append(f"{to} is another name for {files[0]}, and has its rules.")
                else:
                    self.roles[to] = {"role_id": to}
                    self.notes.append(
                        f"{role['role_id']} delegates to {to}, which no file defines. "
                        "It is added as a role with no tools."
                    )

    def fit(self, max_bytes: int) -> None:
        """Leaves out text that no gate reads, until the spec is small enough to apply."""
        for key in ("instructions", "metadata", "description"):
            excess = len(self.text("w" * 100).encode()) - max_bytes
            if excess <= 0:
                return
            dropped = 0
            for role in sorted(self.roles.values(), key=lambda r: -len(str(r.get(key, "")))):
                if excess > 0 and key in role:
                    excess, dropped = excess - len(str(role.pop(key))), dropped + 1
            if dropped:
                self.notes.append(
                    f"The spec would be over {max_bytes:,} bytes, so the longest '{key}' are left "
                    f"out ({dropped} of them). No rule depends on them."
                )

    def text(self, workflow: str) -> str:
        document = {"workflow": workflow, "agent_roles": list(self.roles.values())}
        return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def role_id(name: str) -> str:
    """A name that is already an id stays exactly, since callers will send it."""
    if id := name if ID.fullmatch(name) else slug(name)[:100]:
        return id
    raise CannotImport(f"'{name}' gives no id for a role. Use letters or digits.")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    # The dumper knows YAML 1.1, to which `1e3` is text and needs no quotes.
    style = "|" if "\n" in text else None if isinstance(plain_scalar(text), str) else "'"
    if any(mark in text for mark in "\x85\u2028\u2029"):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _number(dumper: _Dumper, number: Decimal) -> yaml.Node:
    digits = f"{number:f}"
    return dumper.represent_scalar(
        "tag:yaml.org,2002:float", digits if "." in digits else f"{digits}.0"
    )


def _mapping(dumper: _Dumper, items: dict[str, Any]) -> yaml.Node:
    one_line = "tool_id" in items or items.keys() in ({"to"}, {"enabled"})
    return dumper.represent_mapping("tag:yaml.org,2002:map", items, flow_style=one_line)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(Decimal, _number)
_Dumper.add_representer(dict, _mapping)
