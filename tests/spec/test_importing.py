import json
import random

import pytest

from roles_app.spec.importing.files import import_path
from tests.spec.specs import compiled

TOOLS = ["Read", "Grep", "Glob", "Write", "Edit", "MultiEdit", "NotebookEdit", "Bash", "WebFetch"]


@pytest.fixture
def imported(tmp_path):
    def run(**files):
        for name, text in files.items():
            suffix = ".md" if isinstance(text, str) else ".json"
            data = text if isinstance(text, str) else json.dumps(text)
            (tmp_path / (name + suffix)).write_bytes(data.encode())
        draft = import_path(tmp_path)
        return draft, compiled(draft.text("trial")).roles if draft.roles else {}

    return run


def agent(*lines, name="helper", body=""):
    return "\n".join(["---", f"name: {name}", *lines, "---", body])


def held(role, among=TOOLS):
    return {t for t in among if role.tool_rule(t) and role.tool_rule(t).invocation != "blocked"}


@pytest.mark.parametrize(
    "text",
    [
        agent("tools: Read, Bash"),
        agent("tools: [Read, Bash]"),
        agent("tools:", "- Read  # to look", "- Bash"),
        agent("Tools: Read Bash"),
        agent("tools: 'Read, Bash, Write'", "disallowedTools: Write"),
        agent("allowed-tools: Read, Bash"),
        agent(
            "description: Use it for: 'this', that",
            "user: do: it",
            "tools:",
            "  - Read",
            "  - Bash",
        ),
        "\ufeff\n" + agent("tools: Read, Bash").replace("\n", " \r\n"),
    ],
    ids=range(8),
)
def test_tools_are_read_however_they_are_written(imported, text):
    _, roles = imported(a=text)
    assert held(roles["helper"]) == {"Read", "Bash"}


@pytest.mark.parametrize("line", ["", "tools: *", "tools: '*'"])
def test_no_list_means_every_tool_and_a_denial_wins(imported, line):
    draft, roles = imported(a=agent(line, "disallowedTools: Bash(rm:*), mcp__crm, Agent"))
    among = [*TOOLS, "mcp__crm__delete", "Agent"]
    assert held(roles["helper"], among) == set(TOOLS) - {"Bash"}
    assert roles["helper"].targets == ()
    assert "every tool" in draft.notes[0]


@pytest.mark.parametrize("line", ["tools: []", "tools:", "tools: Bash(git:*)"])
def test_an_empty_or_partial_grant_gives_nothing(imported, line):
    assert held(imported(a=agent(line))[1]["helper"]) == set()


def test_a_role_holds_exactly_its_files_tools_and_spawns_no_more_than_it_may(imported):
    chance, files, expected = random.Random(3), {}, {}
    for n in range(150):
        name = f"n{n}-{chance.choice(['analyst', 'engineer', 'orchestrator', 'poet'])}"
        allowed = chance.sample(TOOLS, chance.randrange(len(TOOLS)))
        denied = chance.sample(TOOLS, chance.randrange(2))
        agents = chance.sample(["Explore", "Bash", "scout"], chance.randrange(4))
        listed = [*allowed, *([f"Agent({', '.join(agents)})"] if agents else [])]
        lines = f"tools: [{', '.join(listed)}]", f"disallowedTools: {', '.join(denied)}"
        files[name] = agent(*lines, name=name)
        expected[name] = set(allowed) - set(denied), set(agents), "Write" in denied
    _, roles = imported(**files)
    for name, (tools, agents, edits_denied) in expected.items():
        assert held(roles[name]) == tools - set(TOOLS[4:7] if edits_denied else ()), files[name]
        assert set(roles[name].targets) <= agents, files[name]


def test_tools_beyond_the_tier_are_reported(imported):
    draft, roles = imported(
        a=agent("tools: Read, Bash, Agent", name="Risk Analyst"),
        b=agent("tools: Read, Write", name="scribe", body="**Tier**: Analyst\n\nTake notes."),
    )
    assert [role.tier for role in roles.values() if not role.built_in] == ["analyst"] * 2
    assert (
        "risk-analyst: its tools exceed the analyst tier (going by its name): Bash."
        in draft.notes[0]
    )
    assert "is cut to Explore" in draft.notes[1]
    assert "(as its file says): Write." in draft.notes[2]
    assert roles["scribe"].card.instructions.endswith("\n\nTake notes.")


def test_agent_with_a_list_becomes_edges(imported):
    draft, roles = imported(a=agent("tools: Read, Agent(scout, Night Owl), Grep"))
    assert roles["helper"].targets == ("scout", "night-owl")
    assert held(roles["helper"]) == {"Read", "Grep"}
    assert held(roles["scout"]) == set()
    assert "no file defines" in draft.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: x\ntools: Read\n", "never ends"),
        (agent("tools: Read", "tools: Bash"), "set twice"),
        (agent("description: d", "  tools: Read"), "indented"),
        (agent("tools：Read"), "mistyped"),
        (agent("\x1b[32mtools: Read"), "control character"),
        (agent("tools: {Read: true}"), "not a list of tools"),
        (agent("tools: Read", name="good"), "An earlier file"),
    ],
    ids=range(7),
)
def test_a_doubtful_file_is_named_and_left_out_and_the_rest_are_imported(imported, text, cause):
    draft, roles = imported(a=agent("tools: Read", name="good"), b=text, README="# Agents")
    assert list(roles) == ["good"]
    (failure,) = draft.failures
    assert failure.startswith("b.md: ")
    assert cause in failure


ROLE_SPEC = {
    "id": "minute-taker",
    "name": "Minute taker",
    "description": "",
    "version": "1e3",
    "skills": {"required": [{"name": "calendar", "min_version": "1.10"}]},
    "memory": {"enabled": True, "retention_days": 0},
    "metadata": {"ratio": 0.25, "empty": "", "on": "08:00"},
    "policies": [
        {"id": "off", "type": "tool_access", "rules": None, "enforcement": {"mode": ""}},
        {
            "id": "calm",
            "type": "rate_limit",
            "enabled": True,
            "rules": [{"id": "r", "action": "deny", "target": {"attributes": {"max_per_day": 9}}}],
        },
    ],
    "behaviors": [
        {"id": "early", "enabled": True, "trigger": {"type": "schedule", "schedule": "-24h"}},
        {"id": "gap", "enabled": True, "trigger": {"type": "condition", "condition": "a.b == nil"}},
    ],
    "metrics": [{"id": "m", "type": "gauge", "target": {"value": 0, "period": "7d"}}],
    "delegation": {
        "enabled": True,
        "rules": [
            {"id": "r", "task_patterns": ["check_*"], "target_roles": ["checker"]},
            {"id": "none", "task_patterns": None, "target_roles": ["checker"], "autonomous": True},
        ],
        "budget": {"max_concurrent": 3, "max_daily": 0},
        "retry_policy": {"initial_delay": "500ms", "max_delay": "1m30s"},
    },
}


def test_a_role_spec_imports_whole(imported):
    draft, roles = imported(a=ROLE_SPEC)
    role = roles["minute-taker"]
    assert (role.card.version, role.card.skills.required[0].min_version) == ("1e3", "1.10")
    assert role.card.metadata == ROLE_SPEC["metadata"]
    assert [policy.id for policy in role.policies] == ["calm"]
    assert [behavior.id for behavior in role.behaviors] == ["early", "gap"]
    assert role.metrics["m"].target.period == 7 * 86400
    budget, retry = role.delegation.budget, role.delegation.retry_policy
    assert (budget.max_concurrent, budget.max_daily) == (3, None)
    assert (retry.initial_delay, retry.max_delay) == (0.5, 90)
    assert [rule.matches("checker", "check_1") for rule in role.delegation.rules] == [True, False]
    assert role.tool_rules == ()
    assert "blocks an unlisted one" in draft.notes[0]


def test_a_misshapen_role_spec_is_refused_with_its_cause(imported):
    draft, _ = imported(a={**ROLE_SPEC, "metrics": [{"id": "m", "type": "guage"}]})
    assert "Did you mean 'gauge'?" in draft.failures[0]


def test_a_role_spec_with_go_field_names_imports_the_same(imported):
    def as_go(value):
        if isinstance(value, list):
            return [as_go(item) for item in value]
        if not isinstance(value, dict):
            return value
        name = {key: "ID" if key == "id" else key.title().replace("_", "") for key in value}
        kept = ("metadata", "memory", "attributes")
        return {name[key]: item if key in kept else as_go(item) for key, item in value.items()}

    expected = imported(a=ROLE_SPEC)[1]
    assert imported(a=as_go(ROLE_SPEC))[1] == expected


def test_a_file_that_states_its_tier_has_that_tiers_spawn_rights(imported):
    draft, roles = imported(
        a=agent("tools: Read", "tier: analyst", name="a"),
        b=agent("tools: Read, Bash", name="b", body="Tier: Implementation"),
        c=agent("tools: Read", "tier: orchestrator", name="c"),
        d=agent("tools: Read", "tier: orchestrator", "disallowedTools: Task", name="d"),
        e=agent("tools: Read", name="e-analyst"),
    )
    assert (roles["a"].targets, roles["b"].targets) == (("Explore",), ("Explore", "Bash"))
    assert {"a", "b", "d"} < {*roles["c"].targets}
    assert roles["d"].targets == roles["e-analyst"].targets == ()
    assert [note.partition(":")[0] for note in draft.notes] == ["e-analyst"]
    assert "add 'tier: analyst'" in draft.notes[0]


def test_a_plugins_agent_has_its_tools_under_the_name_that_the_hook_sends(imported, tmp_path):
    for plugin, tool in (("orchard", "Grep"), ("pond", "Glob")):
        for folder in ("agents", ".claude-plugin"):
            (tmp_path / f"{plugin}-1" / folder).mkdir(parents=True)
        (tmp_path / f"{plugin}-1/.claude-plugin/plugin.json").write_text(f'{{"name": "{plugin}"}}')
        (tmp_path / f"{plugin}-1/agents/p.md").write_text(agent(f"tools: {tool}", name="picker"))
    draft, roles = imported(
        lead=agent("tools: Agent(garden:weeder, pond:picker)", name="lead"),
        weeder=agent("tools: Read", name="weeder"),
    )
    assert [held(roles[to]) for to in roles["lead"].targets] == [{"Read"}, {"Glob"}]
    assert (held(roles["orchard-picker"]), draft.failures) == ({"Grep"}, [])


def test_a_large_collection_loses_its_longest_instructions_and_none_of_its_rules(imported):
    bodies = {f"n{n}": "Look closely.\n" * 2000 * n for n in range(10)}
    draft, roles = imported(**{n: agent("tools: Read", name=n, body=b) for n, b in bodies.items()})
    assert all(held(role) == {"Read"} for role in roles.values())
    assert (bool(roles["n1"].card.instructions), roles["n9"].card.instructions) == (True, "")
    assert "'instructions' are left out" in draft.notes[-1]


def test_a_role_spec_that_allows_once_confirmed_imports_as_calls_to_confirm(imported):
    rules = [{"action": "allow", "target": {"pattern": "pay"}}]
    policy = {"id": "ask", "type": "confirmation_required", "enabled": True, "rules": rules}
    _, roles = imported(a={"id": "clerk", "policies": [policy]})
    [policy] = roles["clerk"].policies
    assert [(rule.action, rule.pattern) for rule in policy.rules] == [("deny", "pay")]
