"""What a spec requires of one request. See docs/build/roles.md, and "Stages" in the spec's page.

A spec is the dictionary that its file holds. Each function here returns `Needs`.
"""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from tests.model.reference.conditions import UNKNOWN, both, either, holds

READING = ["Read", "Grep", "Glob"]
WRITING = ["Write", "Edit", "MultiEdit", "NotebookEdit"]
TIERS = {None: [], "analyst": READING, "implementation": [*READING, *WRITING, "Bash"]}
BUILT_IN = {"Explore": READING, "Bash": ["Bash"]}


@dataclass(frozen=True)
class Stage:
    id: str
    team: str
    approvals: int = 1
    also: frozenset = frozenset()


@dataclass
class Needs:
    denied: str = ""  # Why, or nothing.
    supervisors: set = field(default_factory=set)
    stages: list = field(default_factory=list)
    editable: set = field(default_factory=set)
    limits: list = field(default_factory=list)  # The limits that the call counts against.

    @property
    def verdict(self):
        return "deny" if self.denied else "pending" if self.supervisors or self.stages else "allow"


def find(items, key, name):
    return next((item for item in items if item[key] == name), None)


def role_of(spec, name):
    return find(spec["agent_roles"], "role_id", name)


def team_of(sla):
    return sla.split(" - ")[0]


def matches(pattern, name, *, restricts):
    if restricts:
        pattern, name = pattern.lower(), name.lower()
    return fnmatchcase(name, pattern)


def covers(pattern, tool, *, restricts):
    """A rule for Write is also one for the edit tools."""
    return matches(pattern, tool, restricts=restricts) or (
        matches(pattern, "Write", restricts=restricts)
        and any(matches(edit, tool, restricts=restricts) for edit in WRITING)
    )


def stages_of(spec, rule, name, values):
    """The stages that one rule or handoff asks for, or UNKNOWN."""
    if "stages" not in rule:
        team = team_of(rule.get("sla_ref", spec["oversight"]))
        return [Stage(name, team, rule.get("approvals", 1))]
    answers = [(s, holds(s.get("when"), values)) for s in rule["stages"] if "otherwise" not in s]
    if any(answer is UNKNOWN for _, answer in answers):
        return UNKNOWN
    chosen = [stage for stage, answer in answers if answer]
    return [
        Stage(s["id"], team_of(s["sla_ref"]), s.get("approvals", 1), frozenset(s.get("also", ())))
        for s in chosen or [stage for stage in rule["stages"] if "otherwise" in stage]
    ]


def merge(stages, more):
    """Adds another rule's stages. Those of one team become one."""
    for stage in more:
        same = next((old for old in stages if old.team == stage.team), None)
        if same is None:
            stages.append(stage)
        else:
            quorum, also = max(same.approvals, stage.approvals), same.also & stage.also
            stages[stages.index(same)] = replace(same, approvals=quorum, also=also)


def tool_call(spec, role_id, call, used=lambda limit: 0):
    """`used` says how many calls already count against a limit."""
    role, tool, values = role_of(spec, role_id), call["tool"], call["arguments"]
    if role is None:
        return Needs("unknown_role")
    every = sorted(role.get("tool_authorities", []), key=lambda rule: rule["tool_id"])
    rules = [rule for rule in every if covers(rule["tool_id"], tool, restricts=True)]
    if any(rule["invocation_rule"] == "blocked" for rule in rules):
        return Needs("blocked")
    granted = any(covers(rule["tool_id"], tool, restricts=False) for rule in rules)
    if tool != tool.strip() or not (granted or tool in TIERS[role.get("tier")]):
        return Needs("unlisted")
    if any("deny_when" in r and holds(r["deny_when"], values) is not False for r in rules):
        return Needs("deny_when")
    writable = set(role.get("write_targets", []))
    readable = writable | set(role.get("read_only_sources", []))
    if set(call.get("writes", [])) - writable or set(call.get("reads", [])) - readable:
        return Needs("target")

    needs, editable = Needs(), []
    for rule in rules:
        if rule["invocation_rule"] == "confirm":
            if "confirm_when" in rule and holds(rule["confirm_when"], values):
                continue
            if "confirmed_by" in rule:
                needs.supervisors.add(rule["confirmed_by"])
            elif "confirm_when" in rule:
                return Needs("not_confirmed")
        elif rule["invocation_rule"] == "human-approval":
            if holds(rule.get("ask_when"), values) is False:
                continue
            stages = stages_of(spec, rule, f"tool:{rule['tool_id']}", values)
            if stages is UNKNOWN:
                return Needs("unevaluable")
            merge(needs.stages, stages)
            editable.append(set(rule.get("editable", [])))
    needs.editable = set.intersection(*editable) if editable else set()

    for policy in sorted(role.get("policies", []), key=lambda policy: policy["id"]):
        if not policy.get("enabled", True):
            continue
        broken, limits = breaks(policy, call, used)
        needs.limits += limits
        default = "confirm" if policy["type"] == "confirmation_required" else "block"
        mode = policy.get("enforcement", {}).get("mode", default)
        if mode in ("block", "confirm") and any(run is None for *_, run in limits):
            return Needs("run_id_required")
        if broken and mode == "block":
            return Needs("policy")
        if broken and mode == "confirm":
            merge(needs.stages, stages_of(spec, {}, f"policy:{policy['id']}", values))
    return needs


def breaks(policy, call, used):
    """Whether the call breaks the policy, and the limits that it counts against."""
    broken, limits = False, []
    # An allow exempts only the names that it matches, so each name goes through the rules alone.
    for name in touched(policy, call):
        excused = []  # The patterns of allows with a limit.
        for rule in policy["rules"]:
            pattern, limit = rule["target"]["pattern"], rule["target"].get("attributes", {})
            exempts = rule["action"] == "allow" and applies(rule, call, name, restricts=False)
            if applies(rule, call, name, restricts=True) is False:
                continue
            for period, most in limit.items():
                key = policy["id"], rule["id"], call.get("run_id") if period == "max_per_run" else ""
                limits.append(key)
                broken |= used(key) >= most
            if exempts and not limit:
                break
            if exempts:
                excused.append(pattern)
            if rule["action"] == "deny" and not limit:
                plain = "condition" not in rule
                broken |= not (plain and any(fnmatchcase(own, pattern) for own in excused))
    return broken, limits


def touched(policy, call):
    if policy["type"] != "data_access":
        return [call["tool"]]
    if "reads" not in call and "writes" not in call:
        return [UNKNOWN]
    return call.get("reads", []) + call.get("writes", [])


def applies(rule, call, name, *, restricts):
    target = rule["target"]
    if name is UNKNOWN:
        named = UNKNOWN
    elif target["type"] == "tool" and restricts:
        named = covers(target["pattern"], name, restricts=True)
    else:
        named = matches(target["pattern"], name, restricts=restricts)
    return both([named, holds(rule.get("condition"), call["arguments"])])


def sub_agent_call(spec, spawner, built_in, call, used=lambda limit: 0):
    if call["tool"] not in BUILT_IN[built_in]:
        return Needs("unlisted")
    return tool_call(spec, spawner, call, used)


def handoff(spec, role_id, kind, values):
    declared = find((role_of(spec, role_id) or {}).get("hitl_handoffs", []), "handoff_id", kind)
    if declared is None:
        return Needs("unknown_kind")
    fields = declared["payload_to_human"]
    if any(values[f["name"]] > f["schema"]["maximum"] for f in fields if "schema" in f):
        return Needs("invalid")
    stages = stages_of(spec, declared, kind, values)
    if stages is UNKNOWN:
        return Needs("unevaluable")
    return Needs(stages=stages, editable={f["name"] for f in fields if f.get("editable")})


def delegation(spec, role_id, to, task, facts):
    role = role_of(spec, role_id)
    if role is None or role_of(spec, to) is None:
        return Needs("unknown_role")
    settings = role.get("delegation", {})
    if not settings.get("enabled", True):
        return Needs("blocked")
    granted, asks = any(edge["to"] == to for edge in role.get("edges", [])), False
    for rule in settings.get("rules", []):
        if to not in rule["target_roles"]:
            continue
        patterns, condition = rule["task_patterns"], holds(rule.get("condition"), facts)
        if task is None and "*" not in patterns:
            if not rule["autonomous"] and condition is not False:
                return Needs("task_required")
            continue
        restricts = not rule["autonomous"]
        named = either(matches(p, task or "", restricts=restricts) for p in patterns)
        if restricts:
            asks |= both([named, condition]) is not False
        else:
            granted |= both([named, condition]) is True
    if asks:
        return Needs(stages=stages_of(spec, settings, "delegation", facts))
    return Needs() if granted else Needs("no_rule")
