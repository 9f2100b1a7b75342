import json
from decimal import Decimal

import pytest

from handoffs.domain import jsontext
from handoffs.domain.calendars import ALWAYS
from handoffs.domain.kinds import NEEDS_INFO, Rules
from roles_app.spec import Limit, load, restore
from tests.spec.specs import EXAMPLES, compiled, example, handoff, role, tools

OFFICE = "calendars: {office: {time_zone: europe/oslo, hours: {mon-fri: 08:00-16:00}}}"


def kind(*arguments, **keys):
    return compiled(handoff(*arguments, **keys)).kinds[0]


def test_the_smallest_spec_gives_approve_reject_and_needs_info():
    spec = compiled(EXAMPLES[0])
    (rules,) = spec.declared_kinds
    assert [(o.id, o.accepts, o.branch) for o in rules.outcomes] == [
        ("approve", True, "pay-claim"),
        ("reject", False, None),
        ("needs-info", False, None),
    ]
    assert (rules.sla.team, rules.sla.within, rules.sla.calendar) == ("payroll", 2700, ALWAYS)
    assert spec.teams == {"payroll": "Payroll"}
    assert not spec.steps["pay-claim"].gated
    assert [(k.id, k.sla.team) for k in spec.reserved_kinds] == [
        ("anomaly", "managers"),
        ("finding", "managers"),
    ]


def test_every_kind_can_be_stored_and_read_back_and_ends_with_needs_info():
    for text in EXAMPLES:
        kinds = compiled(text).kinds
        assert jsontext.decoder(tuple[Rules, ...]).decode(jsontext.encode(kinds)) == kinds
        assert {rules.outcomes[-1] for rules in kinds} == {NEEDS_INFO}


@pytest.mark.parametrize(
    ("ref", "team", "seconds"),
    [
        ("Ward Sister — 240 min", "ward-sister", 14400),
        ("tier-2-support-1h30m", "tier-2-support", 5400),
        ("Équipe Légale -- 1.5 Hours", "equipe-legale", 5400),
        ("経理 − 90s (strict - no excuses)", "経理", 90),
    ],
)
def test_an_inline_sla_is_a_team_and_a_duration(ref, team, seconds):
    sla = kind(f"sla_ref: {ref}").sla
    assert (sla.team, sla.within, sla.calendar) == (team, seconds, ALWAYS)


def test_a_note_on_business_time_chooses_the_calendar():
    business = "sla_ref: Desk - 8 h (one business day)"
    assert kind(business).sla.calendar is None
    assert kind("sla_ref: Desk - 8 working hours").sla.calendar is None
    assert kind("sla_ref: Desk - 8 h (not business hours)").sla.calendar == ALWAYS
    assert kind(business, OFFICE).sla.calendar.time_zone == "Europe/Oslo"
    assert kind("", OFFICE).sla.calendar == ALWAYS
    assert kind("", OFFICE + "\ndefault_calendar: office").sla.calendar.name == "office"


def test_a_named_sla_keeps_its_steps_in_order():
    top = """slas: {s: {team: t, within: 1 h, warn_at: 50,
      escalate: [{after: 2 h, to: Top Team}, {after: 0, to: Managers}]}}"""
    spec = compiled(handoff("sla_ref: s", top))
    assert [(s.after, s.to) for s in spec.slas["s"].escalate] == [
        (0, "managers"),
        (7200, "top-team"),
    ]
    assert spec.slas["s"].warn_at == 0.5
    assert list(spec.teams) == ["t", "top-team"]


def test_notes_are_help_text_and_no_part_of_a_name():
    rules = kind("payload_to_human: [a.b (old (and new))]\nresume_branch: go (once read)")
    assert [(f.name, f.help) for f in rules.fields] == [("a.b", "old (and new)")]
    assert rules.outcomes[0].branch == "go"


def test_a_bare_refusal_never_accepts():
    outcomes = kind("outcomes: [approve, reject, Deny-claim, {id: notify, accepts: true}]").outcomes
    assert [o.id for o in outcomes if o.accepts] == ["approve", "notify"]


def test_the_reviewer_must_pick_a_condition_only_where_the_branch_is_its_node():
    keys = "owned_branches: [{node_id: n, condition_id: l}, {node_id: m, condition_id: r}]"
    picks = [kind(b, keys=keys) for b in ("", "resume_branch: n", "outcomes: [approve]")]
    assert [(k.conditions, k.condition_required) for k in picks] == [
        (("l", "r"), False),
        (("l",), True),
        ((), False),
    ]


def test_ownership_follows_ao1_to_ao4_with_the_gate_of_ao5_on_top():
    text = example("tenancy")
    spec = compiled(text)
    assert [(s.ownership, s.rule, s.feeds_irreversible, s.gates) for s in spec.steps.values()] == [
        ("agent", "AO4", False, ()),
        ("joint", "AO2", True, ()),
        ("agent", "AO4", False, ("accept-applicant",)),
        ("human", "AO1", False, ()),
    ]
    assert spec.kinds[0].judgment
    assert spec.kinds[0].outcomes[0].irreversible
    assert spec.steps_after("assess-applicant") == {"take-deposit", "sign-lease"}
    conditional = compiled(text.replace("trigger: always", "trigger: deposit > 900"))
    assert conditional.steps["assess-applicant"].rule == "AO3"
    assert conditional.steps["take-deposit"].gated


def test_a_persons_step_is_a_kind_for_the_team_of_its_role():
    spec = compiled(example("tenancy"))
    step = spec.steps["sign-lease"]
    assert step.recorders == ()
    assert step.kind in spec.reserved_kinds
    assert (step.kind.id, step.kind.role, step.kind.hook) == ("step:sign-lease", "", "step")
    assert [o.id for o in step.kind.outcomes] == ["done", "not-done", "needs-info"]
    assert spec.reserved_teams == (step.kind.sla.team,) == ("landlord",)
    assert spec.agent_roles == ("lettings-agent",)


def test_no_agent_records_an_unsafe_step_even_in_a_version_that_skipped_the_checks():
    text = role("owned_units: [s]", "steps: [{id: s, class: unsafe-to-automate}]")
    step = restore(text, name="trial").steps["s"]
    assert (step.ownership, step.recorders, step.kind.sla.team) == ("human", (), "managers")


def test_a_human_roles_handoff_cannot_be_opened():
    assert not kind(keys="accountability_attribution: human").direct


def test_the_step_behind_a_gate_does_not_set_it_off_again():
    keys = "owned_units: [prepare, go]"
    assert kind("trigger: always", keys=keys).steps == ("prepare",)
    assert kind("trigger: x > 1", keys=keys).steps == ("prepare", "go")


def test_a_prose_trigger_is_shown_and_never_evaluated():
    spec = compiled(handoff("trigger: the agent is unsure", keys="owned_units: [s]"))
    assert spec.triggers["h"].condition.text == "the agent is unsure"
    assert spec.steps["s"].triggers == ()


def test_the_strictest_tool_rule_wins_in_any_order():
    rules = ["* auto", "pay* confirm", "pay_out human-approval", "pay_o*t_all blocked"]
    for order in (rules, rules[::-1]):
        found = compiled(tools(*order)).roles["a"].tool_rule
        assert [found(t).invocation for t in ("x", "pay", "pay_out", "PAY_out_all")] == [
            "auto",
            "confirm",
            "human-approval",
            "blocked",
        ]


def test_an_approval_that_always_asks_comes_before_one_that_may_not():
    held = compiled(tools("pay human-approval, ask_when: x > 1", "p* human-approval")).roles["a"]
    assert [rule.id for rule in held.tool_rules if rule.matches("pay")] == ["p*", "pay"]
    assert held.tool_rule("Pay") is None


def test_a_tool_approval_is_a_reserved_kind():
    spec = compiled(example("stockroom"))
    rule = spec.roles["buyer"].tool_rule
    order = rule("place-order").kind
    assert (order.id, order.hook, order.direct, order.any_payload) == (
        "tool:place-order",
        "tool",
        False,
        True,
    )
    assert (order.outcomes[0].branch, order.outcomes[0].irreversible) == ("tool:place-order", True)
    assert order.editable == ("lines.*.units",)
    assert rule("book-courier").kind.sla == spec.oversight
    assert (rule("ask-supplier").kind.id, rule("ask-supplier").runs) == ("phone-supplier", False)
    assert [k.id for k in spec.kinds].count("phone-supplier") == 1
    assert spec.steps == {}


def test_a_policys_confirmation_shares_the_kind_of_a_rule_for_every_tool():
    policy = "policies: [{id: p, type: confirmation_required, rules: [{action: deny}]}]"
    for rule in ("x auto", "* human-approval, sla_ref: Desk - 1 h"):
        spec = compiled(tools(rule, keys=policy))
        assert [k for k in spec.kinds if k.id == "tool:*"] == [spec.roles["a"].confirmation_kind]


def test_a_tier_grants_its_tools_and_write_takes_the_edit_tools_with_it():
    def held(text):
        rule = compiled(text).roles["a"].tool_rule
        names = ("Read", "Write", "Edit", "Bash", "WebFetch")
        return [name for name in names if rule(name) and rule(name).invocation != "blocked"]

    assert held(role("tier: analyst")) == ["Read"]
    assert held(role("tier: implementation")) == ["Read", "Write", "Edit", "Bash"]
    narrowed = tools("Write blocked", "WebFetch auto", keys="tier: implementation")
    assert held(narrowed) == ["Read", "Bash", "WebFetch"]


@pytest.mark.parametrize(
    ("keys", "targets"),
    [
        ("", ()),
        ("edges: [b]", ("b",)),
        ("tier: analyst\nedges: [b, Bash]", ("Explore",)),
        ("tier: analyst\ndelegation: {rules: [{id: r, target_roles: [b]}]}", ("Explore",)),
        ("tier: implementation", ("Explore", "Bash")),
        ("tier: orchestrator", ("a", "b", "Explore", "Bash")),
        ("tier: orchestrator\nedges: [b, person]", ("b", "Explore", "Bash")),
        ("tier: orchestrator\nedges: []", ("Explore", "Bash")),
        ("tier: orchestrator\nedges: [b]\ndelegation: {enabled: false}", ()),
    ],
)
def test_spawn_rights_come_from_the_tier_and_edges_under_the_ceiling(keys, targets):
    others = "  - {role_id: b}\n  - {role_id: person, accountability_attribution: human}\n"
    assert restore(role(keys) + others, name="trial").roles["a"].targets == targets


def test_a_delegation_rule_leads_to_its_approval():
    lead = compiled(example("release-lead")).roles["release-lead"]
    (rule,) = lead.delegation.rules
    assert "fixer" not in lead.spawns
    assert [rule.matches("fixer", task) for task in ("fix-1", "ship")] == [True, False]
    assert (rule.kind.hook, rule.timeout) == ("delegation", 3600)
    assert lead.delegation.budget.max_cost == Decimal(25)
    assert lead.delegation.retry_policy.initial_delay == 30


def test_policies_are_in_priority_order_with_their_limits():
    text = example("polite-crawling")
    sites, crawling = compiled(text).roles["researcher"].policies
    assert (sites.mode, crawling.mode) == ("confirm", "block")
    assert crawling.rules[0].limits == (Limit(per="minute", count=20, seconds=60),)
    switched_off = compiled(text.replace("priority: 10", "enabled: false")).roles["researcher"]
    assert switched_off.policies == (crawling,)
    assert switched_off.confirmation_kind is None


@pytest.mark.parametrize(
    ("trigger", "parsed"),
    [
        ("schedule: 15 minutes before meeting", (None, "meeting", -900)),
        ("schedule: 1d after the launch", (None, "launch", 86400)),
        ("schedule: -24h, event: review", (None, "review", -86400)),
        ("schedule: -24h", (None, None, -86400)),
        ("schedule: '0  9 29 FEB *'", ("0 9 29 feb *", None, 0)),
        ("schedule: '@daily'", ("@daily", None, 0)),
    ],
)
def test_a_schedule_is_cron_or_an_offset_from_an_event(trigger, parsed):
    (behavior,) = (
        compiled(role(f"behaviors: [{{id: b, trigger: {{{trigger}}}}}]")).roles["a"].behaviors
    )
    schedule = behavior.schedule
    assert (schedule.cron, schedule.event, schedule.offset) == parsed


@pytest.mark.parametrize(
    ("note", "on_site_hours"),
    [
        ("business", True),
        ("Business calendar", True),
        ("working", True),
        ("business critical", False),
    ],
)
def test_a_bare_word_in_a_note_can_ask_for_business_time(note, on_site_hours):
    handoff = {"handoff_id": "h", "payload_to_human": ["a"], "resume_branch": "b"}
    role = {"role_id": "r", "hitl_handoffs": [handoff | {"sla_ref": f"Desk - 4 h ({note})"}]}
    spec = load(json.dumps({"agent_roles": [role]}).encode(), name="w").spec
    assert (spec.kinds[0].sla.calendar is None) == on_site_hours


@pytest.mark.parametrize(("sources", "codes"), [([], ["idle-policy"]), (["*"], [])])
def test_a_data_policy_needs_some_data_to_narrow(sources, codes):
    policy = {"id": "p", "type": "data_access", "rules": [{"target": {"pattern": "payroll"}}]}
    role = {"role_id": "r", "read_only_sources": sources, "policies": [policy]}
    report = load(json.dumps({"agent_roles": [role]}).encode(), name="w")
    assert [finding.code for finding in report.findings] == codes
