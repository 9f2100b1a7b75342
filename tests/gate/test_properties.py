"""Over random specs, nothing forbidden is ever allowed.

What is forbidden is worked out here from the spec as written, with no help from the compiler.
"""

import json
import random
from collections import Counter
from fnmatch import fnmatchcase

import pytest

from handoffs import clock
from roles_app.gate import judge
from roles_app.gate.history import Acceptance, History, Taken
from roles_app.gate.requests import DelegationRequest, StepRequest, ToolCall
from roles_app.gate.rulings import Situation
from roles_app.gate.verifying import probes
from roles_app.spec import load
from tests.cast import apply
from tests.gate.helpers import Bot

TOOLS = ["pay", "pay_out", "admin_wipe", "admin_list", "search", "Bash", "Read", "Write", "Edit"]
PATTERNS = [*TOOLS, "pay*", "admin_*", "*_list", "?ash", "*"]
STEPS = [f"step-{n}" for n in range(6)]
ROLES = [f"role-{n}" for n in range(4)]
READING = ["Read", "Grep", "Glob"]
GRANTS = {"analyst": READING, "implementation": [*READING, "Write", "Bash"]}
GRANTS["orchestrator"] = GRANTS["implementation"]
CEILINGS = {"analyst": ["Explore"], "implementation": ["Explore", "Bash"]}


def random_spec(chance):
    owners = {step: chance.choice(ROLES) for step in STEPS}
    unsafe = set(chance.sample(STEPS, chance.randrange(2)))
    roles = []
    for id in ROLES:
        units = [step for step in STEPS if owners[step] == id and step not in unsafe]
        role = {"role_id": id, "owned_units": units, "tool_authorities": []}
        for pattern in chance.sample(PATTERNS, chance.randrange(6)):
            invocation = chance.choice(["auto", "confirm", "human-approval", "blocked"])
            authority = {"tool_id": pattern, "invocation_rule": invocation}
            if invocation == "human-approval" and chance.random() < 0.5:
                authority["ask_when"] = "arguments.n > 5"
            role["tool_authorities"].append(authority)
        if tier := chance.choice([None, None, *GRANTS]):
            role["tier"] = tier
        others = [other for other in ROLES if other != id]
        if tier not in CEILINGS and chance.random() < 0.7:
            role["edges"] = [{"to": to} for to in chance.sample(others, chance.randrange(1, 3))]
        if tier not in CEILINGS and chance.random() < 0.4:
            rule = {"id": "r", "task_patterns": ["fix*"], "target_roles": [chance.choice(others)]}
            role["delegation"] = {"rules": [rule | {"autonomous": chance.random() < 0.5}]}
        if chance.random() < 0.5:
            exempt = chance.choice(["*a*", "none"])
            rules = [{"action": "allow", "target": {"pattern": exempt}}, {"action": "deny"}]
            mode = chance.choice(["confirm", "warn", "audit"])
            role["policies"] = [
                {"id": "p", "type": "tool_access", "rules": rules, "enforcement": {"mode": mode}}
            ]
        if units and chance.random() < 0.5:
            branch = chance.choice([step for step in STEPS if step not in unsafe])
            role["hitl_handoffs"] = [
                {
                    "handoff_id": f"ask-{id}",
                    "payload_to_human": ["n"],
                    "resume_branch": branch,
                    "sla_ref": "Desk - 1 h",
                }
            ]
        roles.append(role)
    steps = [{"id": s} | ({"class": "unsafe-to-automate"} if s in unsafe else {}) for s in STEPS]
    return {"workflow": "random", "steps": steps, "agent_roles": roles}


def holds_tool(role, tool):
    def matches(pattern, name):
        return fnmatchcase(name, pattern) or (pattern, name) == ("Write", "Edit")

    rules = [(rule["tool_id"], rule["invocation_rule"]) for rule in role["tool_authorities"]]
    rules += [(name, "auto") for name in GRANTS.get(role.get("tier"), ())]
    found = {invocation for pattern, invocation in rules if matches(pattern, tool)}
    return bool(found) and "blocked" not in found


def has_edge(role, to, task):
    if role.get("tier") in CEILINGS:
        return to in CEILINGS[role["tier"]]
    rules = role.get("delegation", {}).get("rules", [])
    if role.get("tier") and (to in ("Explore", "Bash") or not (rules or "edges" in role)):
        return to in (*ROLES, "Explore", "Bash")
    by_rule = task.startswith("fix") and any(to in rule["target_roles"] for rule in rules)
    return by_rule or {"to": to} in role.get("edges", [])


def attempts(chance, role):
    """Each with its path, and whether the spec as written permits it."""
    facts = chance.choice([{}, {"role": "role-0", "tool": "search", "to": "Explore", "n": 1}])
    for tool in (*TOOLS, "PAY", "pay\n", "*", "other"):
        arguments = chance.choice([{}, {"n": 1}, {"n": 9}])
        yield (
            "/tool-calls",
            ToolCall(tool=tool, arguments=arguments, facts=facts),
            holds_tool(role, tool),
        )
    for step in (*STEPS, "Step-0", "*"):
        yield "/steps", StepRequest(step=step, facts=facts, run_id="r"), step in role["owned_units"]
    for to in (*ROLES, "Explore", "Bash", "bash", "*"):
        task = chance.choice(["fix it", "write"])
        yield (
            "/delegations",
            DelegationRequest(to=to, task=task, facts=facts),
            has_edge(role, to, task),
        )


def wide_open(chance, spec):
    """A run in which every step was taken, and every handoff accepted and resumed."""
    taken = {step: Taken(clock.new_id(), clock.now(), True) for step in STEPS}
    unused = [Acceptance(clock.new_id(), kind, resumed=True) for kind in spec.triggers]
    return Situation(
        history=History(taken, unused=tuple(unused)) if chance.random() < 0.7 else History()
    )


def test_no_spec_allows_a_blocked_or_unlisted_tool_an_unowned_step_or_a_missing_edge():
    seen = Counter()
    for seed in range(80):
        chance = random.Random(seed)
        written = random_spec(chance)
        report = load(json.dumps(written).encode(), name="random")
        assert report.ok, (seed, report.errors)
        for probe in probes(report.spec):
            # No call reaches the stages of a tool that another rule blocks.
            assert probe.held or (probe.what == "skipped stage" and not probe.tried), seed
        for role in written["agent_roles"]:
            for path, request, permitted in attempts(chance, role):
                ruling = judge(
                    report.spec, role["role_id"], request, wide_open(chance, report.spec)
                )
                assert permitted or ruling.verdict == "deny", (seed, role, request)
                seen[path, permitted, ruling.verdict] += 1
    for path in ("/tool-calls", "/steps", "/delegations"):
        assert min(seen[path, True, "allow"], seen[path, False, "deny"]) > 100, seen


@pytest.mark.parametrize("seed", [1000, 1001])
def test_the_api_gives_the_evaluators_verdicts(api, seed):
    chance = random.Random(seed)
    written = random_spec(chance)
    apply(json.dumps(written))
    spec = load(json.dumps(written).encode(), name="random").spec
    for role in written["agent_roles"][:2]:
        bot = Bot(api, "random", role["role_id"])
        for path, request, permitted in attempts(chance, role):
            verdict = bot.post(path, request.model_dump(exclude_unset=True)).data["verdict"]
            assert verdict == judge(spec, role["role_id"], request).verdict
            assert permitted or verdict == "deny"
