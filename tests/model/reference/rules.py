"""What a spec requires of one request. See docs/build/roles.md, and "Stages" in the spec's page.

A spec is the dictionary that its file holds. Each function here returns `Needs`.
"""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import compress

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
    order: tuple = ()  # Whether it is a policy's, the rule's id, and any place in its `stages`.

    @property
    def teams(self):
        return {self.team, *self.also}

    def merged(self, other):
        quorum = max(self.approvals, other.approvals)
        return replace(self, approvals=quorum, also=self.also & other.also)

    def continues(self, old):
        """A rule without `stages` gives its stage no id of its own to compare."""
        named = len(self.order) == len(old.order) == 3
        return self.team == old.team and (self.id == old.id or not named)


@dataclass
class Needs:
    denied: str = ""  # Why, or nothing. It is "wait" if time alone will lift it.
    supervisors: set = field(default_factory=set)
    stages: list = field(default_factory=list)
    declared: list = field(default_factory=list)  # The stages that any values could need.
    editable: set = field(default_factory=set)
    limits: list = field(default_factory=list)  # The limits that the call counts against.
    past_limit: set = field(default_factory=set)  # Policies with limits that ask for a person.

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


def declared(spec, rule, name):
    """Every stage of one rule, policy or handoff."""
    order = name.startswith("policy:"), name
    if "stages" not in rule:
        team = team_of(rule.get("sla_ref", spec["oversight"]))
        return [Stage(name, team, rule.get("approvals", 1), order=order)]
    return [
        Stage(
            s["id"],
            team_of(s["sla_ref"]),
            s.get("approvals", 1),
            frozenset(s.get("also", ())),
            (*order, place),
        )
        for place, s in enumerate(rule["stages"])
    ]


def stages_of(spec, rule, name, values):
    """The stages that it asks for with these values, or UNKNOWN."""
    written = rule.get("stages", [{}])
    answers = ["otherwise" not in stage and holds(stage.get("when"), values) for stage in written]
    if UNKNOWN in answers:
        return UNKNOWN
    chosen = answers if any(answers) else ["otherwise" in stage for stage in written]
    return list(compress(declared(spec, rule, name), chosen))


def owed_stages(spec, handoff, name, stated):
    """The stages that any of these facts give, or could give where they do not tell."""
    written, needed = handoff.get("stages", [{}]), set()
    for facts in stated or [{}]:
        answers = ["otherwise" not in s and holds(s.get("when"), facts) for s in written]
        needed |= {n for n, answer in enumerate(answers) if answer is not False}
        needed |= {n for n, s in enumerate(written) if "otherwise" in s and not any(answers)}
    every = enumerate(declared(spec, handoff, name))
    return [stage for n, stage in every if n in needed]


def merge(stages, more):
    """Adds another rule's stages. Those of one team become one."""
    for stage in more:
        same = next((old for old in stages if old.team == stage.team), None)
        if same is None:
            stages.append(stage)
        else:
            stages[stages.index(same)] = same.merged(stage)


def mode_of(policy):
    default = "confirm" if policy["type"] == "confirmation_required" else "block"
    return policy.get("enforcement", {}).get("mode", default)


def policies_of(role):
    enabled = (policy for policy in role.get("policies", []) if policy.get("enabled", True))
    return sorted(enabled, key=lambda policy: policy["id"])


def confirming(spec, role_id):
    return {p["id"] for p in policies_of(role_of(spec, role_id) or {}) if mode_of(p) == "confirm"}


def waits(spec, role_id, tool):
    """Whether an owed handoff holds this tool's calls."""
    return any(
        rule["invocation_rule"] in ("confirm", "human-approval")
        and covers(rule["tool_id"], tool, restricts=True)
        for rule in (role_of(spec, role_id) or {}).get("tool_authorities", [])
    )


def tool_call(spec, role_id, call, reached=lambda limit, most: False, owed=()):
    """`reached` says whether so many calls count against a limit. `owed` has facts, by kind."""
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
    if listed := find(spec["tools"], "id", tool.lower()):
        call = with_listed(call, listed)
    writable = set(role.get("write_targets", []))
    readable = writable | set(role.get("read_only_sources", []))
    if set(call.get("writes", [])) - writable or set(call.get("reads", [])) - readable:
        return Needs("target")

    needs, editable = Needs(), []
    if waits(spec, role_id, tool):
        for written in role.get("hitl_handoffs", []):
            needs.declared += declared(spec, written, f"owed:{written['handoff_id']}")
        for kind in sorted(owed):
            if written := find(role["hitl_handoffs"], "handoff_id", kind):
                merge(needs.stages, owed_stages(spec, written, f"owed:{kind}", owed[kind]))
    for rule in rules:
        if rule["invocation_rule"] == "confirm":
            if "confirm_when" in rule and holds(rule["confirm_when"], values):
                continue
            if "confirmed_by" in rule:
                needs.supervisors.add(rule["confirmed_by"])
            elif "confirm_when" in rule:
                return Needs("not_confirmed")
        elif rule["invocation_rule"] == "human-approval":
            needs.declared += declared(spec, rule, f"tool:{rule['tool_id']}")
            if holds(rule.get("ask_when"), values) is False:
                continue
            stages = stages_of(spec, rule, f"tool:{rule['tool_id']}", values)
            if stages is UNKNOWN:
                return Needs("unevaluable")
            merge(needs.stages, stages)
            editable.append(set(rule.get("editable", [])))
    needs.editable = set.intersection(*editable) if editable else set()

    refusals = set()
    for policy in policies_of(role):
        (broken, limits), mode = breaks(policy, call, reached), mode_of(policy)
        needs.limits += limits
        if mode == "block" or (mode == "confirm" and "run_id_required" in broken):
            refusals |= broken
        elif mode == "confirm":
            stages = declared(spec, {}, f"policy:{policy['id']}")
            needs.declared += stages
            merge(needs.stages, stages if broken else [])
            needs.past_limit |= {policy["id"]} if broken and limits else set()
    return Needs(min(refusals)) if refusals else needs


def with_listed(call, tool):
    """What `tools` says stands in for what the call leaves out. Every generated tool writes."""
    named = set(call.get("writes", [])) & set(tool["targets"])
    writes = call.get("writes", []) + ([] if named else tool["targets"])
    return call | {"writes": writes, "operations": tool["operations"]}


def breaks(policy, call, reached):
    """How the call breaks the policy, and the limits that it counts against."""
    broken, limits = set(), []
    # An allow exempts only the names that it matches, so each name goes through the rules alone.
    for name in touched(policy, call):
        excused = []  # The patterns of allows with a limit.
        for rule in policy["rules"]:
            pattern, limit = rule["target"]["pattern"], rule["target"].get("attributes", {})
            exempts = rule["action"] == "allow" and applies(rule, call, name, restricts=False)
            if applies(rule, call, name, restricts=True) is False:
                continue
            for period, most in limit.items():
                run = call.get("run_id") if period == "max_per_run" else ""
                if run is None:
                    broken.add("run_id_required")
                    continue
                limits.append((policy["id"], rule["id"], meaning(policy, rule), run))
                if reached(limits[-1], most):
                    broken.add("limit" if run else "wait")
            if exempts and not limit:
                break
            if exempts:
                excused.append(pattern)
            spared = "condition" not in rule and any(
                matches(pattern, own, restricts=True) for own in excused
            )
            if rule["action"] == "deny" and not limit and not spared:
                broken.add("policy")
    return broken, limits


def meaning(policy, rule):
    """What a limit counts. Limits that agree in this have one count."""
    earlier = policy["rules"][: policy["rules"].index(rule)]
    exempting = [r for r in earlier if r["action"] == "allow" and "attributes" not in r["target"]]
    matches = [
        (r["target"]["type"], r["target"]["pattern"], r.get("condition"))
        for r in (*exempting, rule)
    ]
    return repr([*rule["target"]["attributes"], matches])


def limits_of(spec, role_id):
    policies = policies_of(role) if (role := role_of(spec, role_id)) else []
    return [(p, rule) for p in policies for rule in p["rules"] if "attributes" in rule["target"]]


def counted_under(spec, role_id, call, *, erased):
    """The counts that a past call is part of, whether or not this spec would allow it."""
    if listed := find(spec["tools"], "id", call["tool"].lower()):
        call = with_listed(call, listed)
    found = []
    for policy, rule in limits_of(spec, role_id):
        target = rule["target"]
        key = meaning(policy, rule), call["run_id"] if "max_per_run" in target["attributes"] else ""
        if erased:
            is_in = target["type"] != "tool" or covers(
                target["pattern"], call["tool"], restricts=True
            )
        else:
            is_in = (policy["id"], rule["id"], *key) in breaks(policy, call, lambda *_: False)[1]
        found += [key] * is_in
    return found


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
    elif target["type"] == "operation":
        named = does(target["pattern"], call, restricts=restricts)
    elif target["type"] == "tool" and restricts:
        named = covers(target["pattern"], name, restricts=True)
    else:
        named = matches(target["pattern"], name, restricts=restricts)
    return both([named, holds(rule.get("condition"), call["arguments"])])


def does(pattern, call, *, restricts):
    operations = call.get("operations", [])
    if named := call.get("operation"):
        operations = [named] if named in operations else [named, *operations]
    answers = [matches(pattern, name, restricts=restricts) for name in operations] or [UNKNOWN]
    if restricts:
        return either([*answers, matches(pattern, call["tool"], restricts=True)])
    return both(answers)


def handoff(spec, role_id, kind, values):
    written = find((role_of(spec, role_id) or {}).get("hitl_handoffs", []), "handoff_id", kind)
    if written is None:
        return Needs("unknown_kind")
    fields = written["payload_to_human"]
    if any(values[f["name"]] > f["schema"]["maximum"] for f in fields if "schema" in f):
        return Needs("invalid")
    stages = stages_of(spec, written, kind, values)
    if stages is UNKNOWN:
        return Needs("unevaluable")
    editable = {f["name"] for f in fields if f.get("editable")}
    return Needs(stages=stages, declared=declared(spec, written, kind), editable=editable)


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
            if not rule["autonomous"]:
                return Needs("task_required")
            continue
        restricts = not rule["autonomous"]
        named = either(matches(p, task or "", restricts=restricts) for p in patterns)
        if restricts:
            asks |= both([named, condition]) is not False
        else:
            granted |= both([named, condition]) is True
    if asks:
        return Needs(stages=declared(spec, settings, "delegation"))
    return Needs() if granted else Needs("no_rule")
