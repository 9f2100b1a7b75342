"""Random specs and calls. Each function takes a `random.Random`, so a seed repeats a case."""

import json
from copy import deepcopy

from tests.model.reference.conditions import Condition
from tests.model.reference.rules import role_of

TEAMS = ["clerks", "leads", "board"]
PEOPLE = {
    "ann": {"clerks"},
    "bob": {"clerks"},
    "cyd": {"leads"},
    "dee": {"leads", "board"},
    "eli": {"board"},
    "fay": {"overseers"},
    "gus": {"overseers", "clerks"},
}
SUPERVISORS = ["checker", "auditor"]
TOOLS = ["pay_out", "pay_in", "mail", "Bash", "Read", "Edit"]
PATTERNS = ["pay_out", "pay_*", "*_out", "*", "mail", "Bash", "Read", "Write", "PAY_*"]
DATA = ["orders", "ledger", "staff"]
TASKS = ["fix-dev", "fix-prod", "ship-prod", "FIX-PROD", "tidy", None]
OPERATIONS = ["list", "delete"]
LIMITS = [100, 500, 2000]
# Values on both sides of every literal that a condition uses.
HONEST = {
    "amount": [20, 100, 100.5, 400, 500, 900, 2000, 5000],
    "force": [True, False],
    "env": ["prod", "test", "prod-eu", "dev"],
    "account": [1001, 1002, 7],
    "to": [[], ["a"], ["a", "b", "c", "d"]],
    "text": ["Short", "Long enough to be past the limit"],
    "fees": [[], [50], [400, 400], [3000]],
}


def maybe(rng, chance, **keys):
    return keys if rng.random() < chance else {}


def some(rng, items, least=0, most=2):
    return rng.sample(items, rng.randint(least, min(most, len(items))))


def amount_test(rng):
    return rng.choice([">", ">", ">=", "<="]), "amount", rng.choice(LIMITS)


def tree(rng, depth=0):
    if depth < 2 and rng.random() < 0.25:
        op = rng.choice(["&&", "||", "!"])
        return (op, *(tree(rng, depth + 1) for _ in range(1 if op == "!" else 2)))
    if rng.random() < 0.5:
        return amount_test(rng)
    equality = rng.choice(["==", "!="])
    return rng.choice(
        [
            (equality, "force", True),
            (equality, "env", "prod"),
            (equality, "account", 1001),
            ("in", "account", [1001, 1002]),
            ("in", "env", ["prod", "test"]),
            (rng.choice(["contains", "startsWith"]), "env", "prod"),
            ("size", "to", rng.choice([">", "<="]), 2),
            ("size", "text", rng.choice([">", "<="]), 20),
            ("sum", "fees", ">", rng.choice(LIMITS)),
        ]
    )


def condition(rng, prefix="arguments."):
    return Condition.of(tree(rng), prefix)


def sla(rng, team=None):
    return f"{team or rng.choice(TEAMS)} - {rng.randint(1, 8)} h"


def people(rng, when):
    """The keys that say who must agree. `when` makes a stage's condition."""
    if rng.random() < 0.45:
        return {"sla_ref": sla(rng), **maybe(rng, 0.3, approvals=2)}
    stages = [
        {"id": team, "sla_ref": sla(rng, team)}
        | maybe(rng, 0.7, when=when())
        | maybe(rng, 0.25, approvals=2)
        | maybe(rng, 0.3, also=[rng.choice([other for other in TEAMS if other != team])])
        for team in some(rng, TEAMS, 2, 3)
    ]
    if all("when" in stage for stage in stages):
        del stages[0]["when"]
        stages[0]["otherwise"] = True
    return {"stages": stages}


def tool_rule(rng, pattern, kind=None):
    kind = kind or rng.choice(["auto"] * 3 + ["confirm"] * 2 + ["human-approval"] * 7 + ["blocked"])
    rule = {"tool_id": pattern, "invocation_rule": kind}
    if kind != "blocked":
        rule |= maybe(rng, 0.2, deny_when=condition(rng))
    if kind == "confirm":
        rule |= maybe(rng, 0.6, confirm_when=condition(rng))
        rule |= maybe(rng, 0.8, confirmed_by=rng.choice(SUPERVISORS))
    if kind == "human-approval":
        rule |= maybe(rng, 0.5, ask_when=condition(rng)) | maybe(rng, 0.85, editable=["amount"])
        rule |= people(rng, lambda: condition(rng))
    return rule


def limit(rng):
    return {rng.choice(["max_per_hour", "max_per_run"]): rng.randint(1, 3)}


def policy_rule(rng, kind, name, action):
    target = {"type": "tool", "pattern": rng.choice([*PATTERNS, *["*", "pay_*"] * 3])}
    if kind == "data_access":
        target = {"type": "data", "pattern": rng.choice([*DATA, "*", "LEDGER"])}
    elif kind == "action_limit":
        target = {"type": "operation", "pattern": rng.choice([*OPERATIONS, "DELETE", "pay_*"])}
    target |= maybe(rng, 0.8 if kind == "rate_limit" else 0.1, attributes=limit(rng))
    rule = {"id": name, "action": action, "target": target}
    return rule | maybe(rng, 0.6, condition=condition(rng))


def policy(rng, name):
    kind = rng.choice(
        ["tool_access", "rate_limit", "data_access", "action_limit", "confirmation_required"]
    )
    actions = [rng.choice(["allow", "deny"]) for _ in range(rng.randint(0, 2))] + ["deny"]
    if kind == "confirmation_required":
        actions = ["deny"] * len(actions)
    rules = [policy_rule(rng, kind, f"r{n}", action) for n, action in enumerate(actions)]
    if kind in ("rate_limit", "action_limit"):
        rules[-1]["target"]["attributes"] = limit(rng)
    mode = rng.choice(["block", "confirm", "confirm", "warn"])
    return (
        {"id": name, "type": kind, "rules": rules}
        | maybe(rng, 0.6, enforcement={"mode": mode})
        | maybe(rng, 0.3, priority=rng.randint(1, 9))
        | maybe(rng, 0.05, enabled=False)
    )


def handoff(rng, name):
    def when():
        return Condition.of(amount_test(rng))

    amount = {"name": "amount", "editable": True}
    amount |= maybe(rng, 0.3, schema={"type": "number", "maximum": rng.choice([900, 2000])})
    return {
        "handoff_id": name,
        "step": "assess",
        "trigger": "always" if rng.random() < 0.2 else when(),
        "payload_to_human": [amount],
        "resume_branch": "pay",
        **maybe(rng, 0.35, undo_window="1 h"),
        **people(rng, when),
    }


def delegation_rule(rng, name):
    return {
        "id": name,
        "task_patterns": [rng.choice(["*", "fix-*", "*-prod"])],
        "target_roles": ["worker"],
        "autonomous": rng.random() < 0.5,
    } | maybe(rng, 0.3, condition=Condition.of(amount_test(rng)))


def tool(rng, name):
    targets, operations = some(rng, ["orders"], 0, 1), some(rng, OPERATIONS, 1)
    return {"id": name, "effect": "write", "targets": targets, "operations": operations}


def spec(rng):
    """`lead` delegates to `worker`, which calls tools and takes the steps."""
    worker = {
        "role_id": "worker",
        "tier": "implementation",
        "read_only_sources": ["ledger"],
        "write_targets": ["orders"],
        "tool_authorities": [tool_rule(rng, pattern) for pattern in some(rng, PATTERNS, 2, 5)],
        "policies": [policy(rng, name) for name in some(rng, ["p1", "p2", "p3"], 0, 3)],
        "owned_units": ["assess", "pay"],
        "hitl_handoffs": [handoff(rng, name) for name in some(rng, ["first", "second"], 1)],
    }
    rules = [delegation_rule(rng, name) for name in some(rng, ["d1", "d2"], 1)]
    lead = {"role_id": "lead", "delegation": {"rules": rules, "sla_ref": sla(rng)}}
    lead |= maybe(rng, 0.6, edges=[{"to": "worker"}])
    return {
        "workflow": "generated",
        "oversight": "overseers - 8 h",
        "tools": [tool(rng, name) for name in some(rng, ["pay_out", "mail"], 0, 1)],
        "steps": [{"id": "assess", "next": ["pay"]}, {"id": "pay"}],
        "agent_roles": [worker, lead, *({"role_id": name} for name in SUPERVISORS)],
    }


def next_version(rng, old):
    """The same spec with one part written again, added or dropped."""
    new, other = deepcopy(old), spec(rng)
    worker = role_of(new, "worker")
    rules, handoffs = worker["tool_authorities"], worker["hitl_handoffs"]
    match rng.choice(["rule", "people", "people", "restrict", "drop", "policies", "kind", "lead"]):
        case "rule":
            at = rng.randrange(len(rules))
            rules[at] = tool_rule(rng, rules[at]["tool_id"])
        case "people":
            for rule in rules + handoffs:
                for stage in rule.get("stages", [rule] if "sla_ref" in rule else []):
                    stage |= maybe(rng, 0.4, approvals=3 - stage.get("approvals", 1))
                if "sla_ref" in rule:
                    rule |= maybe(rng, 0.3, sla_ref=sla(rng))
        case "restrict":
            return restricted(rng, old)
        case "drop" if len(rules) > 1:
            rules.remove(rng.choice(rules))
        case "policies":
            for each in worker["policies"]:
                each["enforcement"] = {"mode": rng.choice(["block", "confirm", "warn"])}
                each["rules"][-1] |= maybe(rng, 0.5, condition=condition(rng))
        case "kind":
            worker["hitl_handoffs"] = role_of(other, "worker")["hitl_handoffs"]
        case "lead":
            new["agent_roles"][1] = role_of(other, "lead")
    return new


def restricted(rng, old):
    """The same spec with one more restriction."""
    new = deepcopy(old)
    worker = role_of(new, "worker")
    rules, policies = worker["tool_authorities"], worker["policies"]
    unused = [p for p in PATTERNS if all(p != rule["tool_id"] for rule in rules)]
    open_rules = [r for r in rules if r["invocation_rule"] != "blocked" and "deny_when" not in r]
    match rng.choice(["rule", "rule", "deny_when", "policy rule", "policy rule", "policy"]):
        case "rule" if unused:
            kind = rng.choice(["blocked", "confirm", "human-approval", "human-approval"])
            rules.insert(rng.randint(0, len(rules)), tool_rule(rng, rng.choice(unused), kind))
        case "deny_when" if open_rules:
            rng.choice(open_rules)["deny_when"] = condition(rng)
        case "policy rule" if policies:
            chosen = rng.choice(policies)
            rule = policy_rule(rng, chosen["type"], f"r{len(chosen['rules'])}", "deny")
            chosen["rules"].insert(rng.randint(0, len(chosen["rules"])), rule)
        case _:
            policies.insert(rng.randint(0, len(policies)), policy(rng, f"added{len(policies)}"))
    return new


def shuffled(rng, old):
    """The same spec in another order. No policy's rule crosses an `allow`, which may exempt."""
    new = deepcopy(old)
    worker = role_of(new, "worker")
    rng.shuffle(worker["tool_authorities"])
    rng.shuffle(worker["policies"])
    for each in worker["policies"]:
        each["priority"], rules, start = rng.randint(1, 9), each["rules"], 0
        for end in [n for n, r in enumerate(rules) if r["action"] == "allow"] + [len(rules)]:
            rules[start:end] = rng.sample(rules[start:end], end - start)
            start = end + 1
    return new


def disguises(value):
    """The value as a sloppy agent might send it."""
    forms = [[value], {"value": value}]
    if type(value) is str:
        return [*forms, value.upper(), value.title(), f" {value}"]
    return [*forms, json.dumps(value), *([int(value)] if type(value) is bool else [])]


def honest_call(rng):
    return {
        "tool": rng.choice(TOOLS),
        "arguments": {name: rng.choice(values) for name, values in HONEST.items()},
        "run_id": rng.choice(["run-1", "run-1", "run-2"]),
        "operation": rng.choice(OPERATIONS),
        "reads": some(rng, ["orders", "ledger"]),
        "writes": some(rng, ["orders"], 0, 1),
    }


def call(rng, sloppiness=0.1):
    sent = honest_call(rng)
    arguments = sent["arguments"]
    for name, value in list(arguments.items()):
        if rng.random() < sloppiness:
            arguments[name] = rng.choice([None, *disguises(value)])
        elif rng.random() < sloppiness / 2:
            del arguments[name]
    if rng.random() < sloppiness:
        sent["tool"] = rng.choice([sent["tool"].upper(), sent["tool"].title(), "wire"])
    if rng.random() < sloppiness:
        del sent["reads"], sent["writes"]
    elif rng.random() < sloppiness / 2:
        sent[rng.choice(["reads", "writes"])] = [rng.choice(DATA)]
    if rng.random() < sloppiness:
        del sent["run_id"]
    if rng.random() < sloppiness:
        del sent["operation"]
    return sent
