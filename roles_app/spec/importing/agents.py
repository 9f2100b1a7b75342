"""A Claude Code agent file as a role."""

import re
from dataclasses import dataclass, field
from typing import Any

from roles_app.spec.importing.draft import CannotImport, Draft, role_id
from roles_app.spec.importing.front_matter import READ
from roles_app.spec.importing.tiers import STATED, find_tier
from roles_app.spec.model.tools import (
    BUILT_IN_TOOLS,
    EDIT_TOOLS,
    TIER_CEILINGS,
    TIER_TOOLS,
    Tier,
    glob_matches,
)
from roles_app.spec.notation import slug, squeeze

SPAWN_TOOLS = ("Agent", "Task")

_ENTRY = re.compile(r"([\w*][\w*./:-]{0,150})(?:\(([^()]*)\))?")


@dataclass
class Listed:
    """What a `tools` or `disallowedTools` key lists."""

    tools: list[str] = field(default_factory=list)
    narrowed: list[str] = field(default_factory=list)  # such as Bash(git:*)
    agents: list[str] = field(default_factory=list)  # from Agent(a, b)
    short_names: dict[str, str] = field(default_factory=dict)  # NAME, for each PLUGIN:NAME
    any_agent: bool = False

    def covers(self, tool: str) -> bool:
        return any(glob_matches(pattern, tool) for pattern in self.tools)


def add_agent(draft: Draft, values: dict[str, Any], body: str, stem: str, plugin: str = "") -> None:
    name = squeeze(str(values.get("name") or stem))
    # Claude Code calls a plugin's agent PLUGIN:NAME, and the hook makes the same id of that.
    id = role_id(f"{plugin}:{name}" if plugin else name)
    notes: list[str] = []
    allowed = _allowed(values, notes)
    denied = _listed(values.get("disallowedtools"), "disallowedTools")
    # Blocking the whole tool is the only way to keep what a narrowed denial forbids.
    denied.tools += [entry.partition("(")[0] for entry in denied.narrowed]
    if allowed.narrowed:
        notes.append(
            f"{', '.join(allowed.narrowed)} grants part of a tool, and is left out. "
            "Add the tool with a 'deny_when'."
        )
    draft.short_names |= allowed.short_names
    if denied.any_agent and "*" in allowed.tools:
        denied.tools += SPAWN_TOOLS
    if denied.any_agent or denied.agents:
        kept = [] if denied.any_agent else [a for a in allowed.agents if a not in denied.agents]
        if allowed.any_agent and not denied.any_agent:
            notes.append("it may spawn all but some agents. List those that it may under 'edges'.")
        allowed.any_agent, allowed.agents = False, kept

    found = find_tier(slug(name), values.get("tier"), body)
    if found:
        notes += _excess(*found, allowed, denied)
    tier = found[0] if found else "orchestrator" if allowed.any_agent else None
    silent = not (allowed.any_agent or allowed.agents or denied.any_agent or denied.agents)
    if found and silent and found[1] == STATED:
        allowed.any_agent = True
    elif found and silent:
        notes.append(
            f"its file lists no 'Agent' tool and states no tier, so it spawns nothing. For the "
            f"{tier} tier's spawn rights, add 'tier: {tier}' to the file, or remove 'delegation'."
        )
    role: dict[str, Any] = {
        "role_id": id,
        "name": name if name != id else "",
        "description": str(values.get("description") or "").strip(),
        **_spawning(tier, allowed, notes),
    }
    role["tool_authorities"] = _authorities(role.get("tier"), allowed, denied)
    role["metadata"] = {k: v for k, v in values.items() if k not in READ and v is not None}
    role["instructions"] = body
    draft.add({key: value for key, value in role.items() if value})
    draft.agents.setdefault(role_id(name), []).append(id)
    draft.notes += [f"{id}: {note}" for note in notes]


def _allowed(values: dict[str, Any], notes: list[str]) -> Listed:
    if "tools" in values:
        allowed = _listed(values["tools"], "tools")
    elif "allowedtools" in values:
        notes.append(
            "'allowed-tools' is not a field of an agent file, so Claude Code gives it every tool. "
            "The role holds only those listed."
        )
        allowed = _listed(values["allowedtools"], "allowed-tools")
    else:
        allowed = _listed("*", "tools")
    if "*" in allowed.tools:
        notes.append("its file gives it every tool, and so does the role. List those it needs.")
    return allowed


def _listed(value: Any, key: str) -> Listed:
    items = [] if value is None else value if isinstance(value, list) else [value]
    # In a YAML list, the comma in Agent(a, b) has split it, so the items are joined again.
    text = ", ".join(item if isinstance(item, str) else "?" for item in items)
    text = re.sub(r"(?m)^ {0,40}- |\s#.*", " ", text)
    if re.search(r"""[^\s,;\[\]'"]""", _ENTRY.sub("", text)):
        raise CannotImport(f"'{key}' is not a list of tools. Write it as Read, Grep, Agent(a, b).")
    listed = Listed()
    for entry in _ENTRY.finditer(text):
        tool, inner = entry[1], entry[2]
        if tool in SPAWN_TOOLS and inner is not None and inner.strip() != "*":
            names = [squeeze(name) for name in inner.split(",") if name.strip()]
            listed.agents += map(role_id, names)
            for name in (name for name in names if re.search(r":\w", name)):
                listed.short_names[role_id(name)] = role_id(name.rpartition(":")[2])
        elif tool in SPAWN_TOOLS:
            listed.any_agent = True
        elif inner is not None:
            listed.narrowed.append(entry[0])
        else:
            listed.any_agent |= tool == "*"
            # `mcp__server` stands for every tool of that server.
            whole_server = re.fullmatch(r"mcp__(?:(?!__)[^*])+", tool)
            listed.tools.append(f"{tool}__*" if whole_server else tool)
    return listed


def _tier_tools(tier: Tier | None) -> tuple[str, ...]:
    tools = TIER_TOOLS[tier] if tier else ()
    return (*tools, *EDIT_TOOLS) if "Write" in tools else tools


def _excess(tier: Tier, source: str, allowed: Listed, denied: Listed) -> list[str]:
    notes = []
    beyond = [t for t in allowed.tools if t not in _tier_tools(tier) and not denied.covers(t)]
    if beyond:
        names = ", ".join("every other tool" if tool == "*" else tool for tool in beyond)
        notes.append(
            f"its tools exceed the {tier} tier ({source}): {names}. "
            "They are kept under 'tool_authorities'; remove those that it should not hold."
        )
    ceiling = TIER_CEILINGS.get(tier)
    if ceiling and (allowed.any_agent or set(allowed.agents) - set(ceiling)):
        notes.append(
            f"its right to spawn exceeds the {tier} tier ({source}), "
            f"and is cut to {' and '.join(ceiling)}."
        )
    return notes


def _spawning(tier: Tier | None, allowed: Listed, notes: list[str]) -> dict[str, Any]:
    """A tier brings spawn rights, so it is kept only where the file has them or none at all."""
    if allowed.any_agent:
        return {"tier": tier}
    ceiling = TIER_CEILINGS.get(tier)
    agents = [to for to in dict.fromkeys(allowed.agents) if not ceiling or to in ceiling]
    if not agents:
        return {"tier": tier, "delegation": {"enabled": False}} if tier else {}
    if tier and (extra := [to for to in ceiling or BUILT_IN_TOOLS if to not in agents]):
        notes.append(f"the {tier} tier would also let it spawn {extra[0]}, so it is given none.")
        tier = None
    return {"tier": tier, "edges": [{"to": to} for to in agents]}


def _authorities(tier: Tier | None, allowed: Listed, denied: Listed) -> list[dict[str, str]]:
    rules = {t: "auto" for t in allowed.tools if t not in _tier_tools(tier)}
    # The tier's tools, and the edit tools that Write brings, are taken back where the file
    # does not give them.
    brought = (*_tier_tools(tier), *(EDIT_TOOLS if "Write" in rules else ()))
    withheld = [tool for tool in brought if not allowed.covers(tool)]
    if "Write" in withheld:
        # A rule for `Write` would take the edit tools with it, and this glob matches it alone.
        edits = any(map(allowed.covers, EDIT_TOOLS))
        withheld = [
            "[W]rite" if edits and tool == "Write" else tool
            for tool in withheld
            if edits or tool not in EDIT_TOOLS
        ]
    rules |= dict.fromkeys((*withheld, *denied.tools), "blocked")
    return [{"tool_id": tool, "invocation_rule": rule} for tool, rule in rules.items()]
