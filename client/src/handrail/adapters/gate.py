"""An adapter's settings, and its refusal of an agent with tools that it does not gate."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from handrail.asking import ToolCall
from handrail.calls.base import Client
from handrail.errors import HandrailError
from handrail.questions import OnQuestion
from handrail.wire import Flow, Json, segment

# What a spec's conditions may read besides the arguments. A function gets the tool's name and them.
Facts = Mapping[str, Any] | Callable[[str, Json], Mapping[str, Any]] | None


@dataclass(frozen=True)
class Gate:
    client: Client
    ungated: Collection[str] = ()
    facts: Facts = None
    on_question: OnQuestion | None = None

    def call(self, tool: str, arguments: Json, options: Mapping[str, Any]) -> ToolCall:
        options = {"facts": self.facts, **options}
        return self.client.tool_call(tool, arguments, options, self.on_question)

    def exempts(self, tool: str) -> bool:
        return tool == self.ungated if isinstance(self.ungated, str) else tool in self.ungated

    def require_named(self, tools: Iterable[str], remedy: str) -> None:
        """`tools` are those that would run unchecked, and `remedy` says how to gate them."""
        if missing := sorted({tool for tool in tools if not self.exempts(tool)}):
            raise HandrailError(
                f"Handrail would not see the calls of these tools: {', '.join(missing)}. {remedy}"
                f" To let them run unchecked, name them: ungated={missing}."
            )

    def require_unblocked(self, tools: Collection[str]) -> Flow[set[str]]:
        """Gives those that the spec wants a person or a supervisor for, or may deny."""
        reviewed: set[str] = set()
        if not tools:
            return reviewed
        session, role = self.client.session(), self.client.scoped({}).get("role")
        listing = yield from session.get("/roles")
        held = [item["role"] for item in listing["items"]]
        acting = role or listing.get("default_role")
        for each in [acting] if acting in held else held:
            card = yield from session.get(f"/roles/{segment(each)}")
            for tool, rule in product(sorted(tools), card["tool_rules"]):
                if not fnmatchcase(tool.casefold(), rule["tool_id"].casefold()):
                    continue
                if rule["invocation_rule"] == "blocked":
                    raise HandrailError(
                        f"The spec blocks '{tool}' for the role '{each}', so it cannot run ungated."
                        " Gate it, or take it from the agent."
                    )
                if rule["invocation_rule"] != "auto" or rule.get("deny_when"):
                    reviewed.add(tool)
        return reviewed
