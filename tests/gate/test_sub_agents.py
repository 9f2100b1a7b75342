"""A built-in sub-agent has no more than the role that spawned it."""

import random

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote

CODING = """
workflow: coding
agent_roles:
  - role_id: lead
    tier: orchestrator
    tool_authorities:
      - tool_id: Bash
        invocation_rule: human-approval
        ask_when: arguments.command.contains('git push')
        deny_when: arguments.command.contains('rm -rf')
        editable: [command]
        sla_ref: Release - 10 min
      - {tool_id: Read, invocation_rule: auto, deny_when: "arguments.path.endsWith('.env')"}
    policies:
      - id: pace
        type: rate_limit
        rules: [{id: greps, target: {pattern: Grep, attributes: {max_per_hour: 2}}}]
  - role_id: builder
    tier: implementation
    policies:
      - id: pace
        type: rate_limit
        rules: [{id: greps, target: {pattern: Grep, attributes: {max_per_hour: 9}}}]
"""
OFF = "delegation: {enabled: false}"
PUSH = {"command": "git push --force"}


@pytest.fixture
def lead(api):
    apply(CODING)
    return Bot(api, "coding", "lead")


def blocking(*tools):
    rules = "".join(f"      - {{tool_id: {id}, invocation_rule: blocked}}\n" for id in tools)
    return CODING.replace("    policies:", f"{rules}    policies:", 1)


def test_a_sub_agents_call_waits_for_whoever_its_parents_would(api, lead):
    lead.delegate("Bash")
    check = lead.call("Bash", PUSH, role="Bash")
    assert (check["verdict"], check["role"]) == ("pending", "Bash")
    desk = api(make_user("release@example.org", "release"))
    assert vote(desk, check["handoff"], edits={"command": "rm -rf"}).status_code == 422
    ok(vote(desk, check["handoff"], edits={"command": "git push"}))
    assert ok(lead.resume(check["handoff"]))["resume"]["payload"] == {"command": "git push"}
    [record] = [r for r in ok(lead.get("/runs/r"))["records"] if r["id"] == check["id"]]
    assert (record["role"], record["spawned_by"]) == ("Bash", "lead")


def test_a_sub_agent_shares_its_parents_limits(lead):
    lead.delegate("Explore")
    codes = [lead.call("Grep", role=role)["code"] for role in ("Explore", "lead") * 2]
    assert codes == ["allowed", "allowed", "limit", "limit"]


def test_a_new_version_binds_a_sub_agent_that_is_at_work(lead):
    lead.delegate("Explore")
    assert lead.call("Glob", role="Explore")["verdict"] == "allow"
    apply(blocking("Glob"))
    assert ruling(lead.call("Glob", role="Explore")) == ("deny", "blocked")
    apply(CODING.replace("tier: orchestrator", "tier: orchestrator\n    edges: []\n    " + OFF))
    assert ruling(lead.call("Glob", role="Explore")) == ("deny", "no_edge")


@pytest.mark.parametrize("tools", [["Task"], ["agent"], ["Task", "Agent"]])
def test_a_role_that_blocks_the_spawning_tool_spawns_nothing(lead, tools):
    lead.delegate("Bash")
    apply(blocking(*tools))
    assert lead.call("Bash", {"command": "ls"}, role="Bash")["verdict"] == "deny"
    assert {ruling(lead.delegate(to)) for to in ("Bash", "builder")} == {("deny", "blocked")}


def test_a_sub_agent_that_two_roles_spawned_is_held_to_the_stricter(api, lead):
    both = Bot(api, "coding", "builder", "lead")
    builders = both.delegate("Explore", role="builder")
    for to in ("Explore", "Bash"):
        both.delegate(to, role="lead")
    both.delegate("Bash", role="builder")
    secret = {"path": "app/.env"}
    assert both.call("Read", secret, role="Explore")["code"] == "deny_when"
    assert both.call("Bash", PUSH, role="Bash")["verdict"] == "pending"
    assert both.call("Glob", role="Explore")["verdict"] == "allow"
    assert problem(both.send("/tool-calls", tool="Grep", role="Explore")) == (409, "parent_needed")
    assert both.call("Grep", role="Explore", parent=builders["id"])["verdict"] == "allow"


def test_going_through_a_sub_agent_never_allows_more(api):
    chance, order, seen = random.Random(3), ["deny", "pending", "allow"], set()
    tools = ["Bash", "Read", "Grep", "Glob", "Write", "WebFetch"]
    rules = [
        "blocked",
        "auto, deny_when: arguments.n > 1",
        "human-approval",
        "human-approval, ask_when: arguments.n > 1",
        "confirm, confirmed_by: boss",
    ]
    for number in range(6):
        granted = ", ".join(
            f"{{tool_id: {id}, invocation_rule: {chance.choice(rules)}}}"
            for id in chance.sample([*tools, "'G*'"], 4)
        )
        tier = chance.choice(["tier: implementation", "edges: [{to: Bash}, {to: Explore}]"])
        apply(f"""
            workflow: w{number}
            agent_roles:
              - {{role_id: parent, {tier}, tool_authorities: [{granted}]}}
              - {{role_id: boss}}
        """)
        bot = Bot(api, f"w{number}", "parent")
        for role in ("Bash", "Explore"):
            bot.delegate(role)
            for tool in tools:
                arguments = {"n": chance.choice([1, 2])}
                own, spawned = (bot.call(tool, arguments, role=r) for r in ("parent", role))
                assert order.index(spawned["verdict"]) <= order.index(own["verdict"])
                seen.add(spawned["verdict"])
    assert seen == set(order)
