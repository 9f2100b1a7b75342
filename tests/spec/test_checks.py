"""Each case is a level, a code, text from the line that the finding must name, and a spec."""

import re

import pytest

from tests.spec.specs import MANUAL, handoff, report, role, tools

B = "  - role_id: b\n"
PERSON = B + "    accountability_attribution: human\n"
EXPIRING = "slas: {s: {team: t, within: 1 h, expire_after: 1 h}}\n"
SAFE = "steps: [{id: go, irreversible: false}]\n"
FINAL = "steps:\n  - {id: s, next: [go]}\n  - {id: go, irreversible: true}\n"


def calendar(*lines):
    return role(top="calendars:\n  c:\n    time_zone: UTC\n    " + "\n    ".join(lines))


def sla(*lines):
    return role(top="slas:\n  s:\n    team: t\n    " + "\n    ".join(lines))


def fallback(body="", top=EXPIRING + SAFE, keys="owned_units: [go]"):
    return handoff(f"sla_ref: s\non_expiry: approve\n{body}", top, keys)


def tool(effect, *rules, keys=""):
    return tools(*rules, top=f"tools: [{{id: t, effect: {effect}}}]", keys=keys)


def policy(type, *rules):
    return role(f"policies:\n- id: p\n  type: {type}\n  rules:\n  - " + "\n  - ".join(rules))


def staged(stage):
    return handoff(f"stages: [{stage}]").replace("        sla_ref: Desk - 1 h\n", "")


def behavior(trigger="manual", action="{message: m}"):
    return role(f"behaviors:\n- id: b\n  trigger: {trigger}\n  actions: [{action}]")


ERRORS = [
    ("no-roles", "agent_roles", "agent_roles: []"),
    ("bad-autonomy", "autonomy", tools("t auto, autonomy: {after: 5, sample: 10%}")),
    ("bad-stages", "stages", handoff("stages: []")),
    ("stage-gap", "stages", staged("{id: s, when: x > 1, sla_ref: Desk - 1 h}")),
    ("bad-grants", "grants", tools("t auto, grants: {any: [x]}")),
    ("bad-condition", "deny_when", tools(r"t auto, deny_when: arguments.sql.matches('\bdrop\b')")),
    ("never-true", "deny_when", tools("t auto, deny_when: tool == 'u' && arguments.n > 1")),
    ("never-true", "ask_when", tools("t human-approval, ask_when: role == 'b'")),
    ("unclear-outcome", "outcomes", handoff("outcomes: [{id: approve, label: Reject the claim}]")),
    ("unclear-outcome", "outcomes", handoff("outcomes: [{id: not-ok, resume_branch: go}]")),
    ("unclear-outcome", "outcomes", handoff("outcomes: [{id: done, label: Don't pay}]")),
    ("unclear-outcome", "outcomes", handoff("outcomes: [{id: b, label: No, resume_branch: go}]")),
    ("unknown-name", "editable", tools("t human-approval, editable: n, deny_when: facts.n > 5")),
    (
        "unknown-name",
        "editable",
        tools("t human-approval, editable: n", "* auto, deny_when: n > 5"),
    ),
    (
        "unknown-name",
        "editable",
        tools(
            "t human-approval, editable: order, stages: [{id: a, sla_ref: Desk - 1 h}, "
            "{id: b, when: facts.order.total > 5, sla_ref: Board - 1 h}]"
        ),
    ),
    ("missing-key", "name: x", "agent_roles:\n  - name: x"),
    ("duplicate-id", "{role_id: a}", role() + "  - {role_id: a}"),
    ("duplicate-id", "{handoff_id: h}", handoff() + B + "    hitl_handoffs: [{handoff_id: h}]"),
    ("duplicate-id", "[x, x]", handoff("payload_to_human: [x, x]")),
    ("bad-value", "approvals", handoff("approvals: 0")),
    ("bad-value", "approvals", handoff("approvals: true")),
    ("bad-value", "editable", handoff("answers: [{name: x, editable: yes}]")),
    ("bad-value", "two words", handoff("resume_branch: two words")),
    ("bad-value", "- Never", role("prohibited_actions:\n  - Never: this")),
    ("reserved-id", "anomaly", handoff().replace("id: h", "id: anomaly")),
    ("reserved-id", "needs-info", handoff("outcomes: [approve, needs-info]")),
    ("unclear-outcome", "cancel", handoff("outcomes:\n- approve\n- cancel")),
    ("unclear-outcome", "Send-Back", handoff("outcomes:\n- Send-Back\n- {id: a, accepts: true}")),
    ("bad-pattern", "admin_.*", tools("* auto", "admin_.* blocked")),
    ("too-large", "owned_units", role(f"owned_units: {[f's{n}' for n in range(501)]}")),
    ("no-limit", "target", policy("rate_limit", "target: {pattern: '*'}")),
    ("unclear-rule", "action", policy("confirmation_required", "action: allow")),
    # What would be silently idle, or take a no for a yes
    ("unclear-outcome", "nein", handoff("outcomes:\n- {id: ja, accepts: true}\n- nein")),
    ("unknown-field", "title", tools("t human-approval, title: 'Pay {arguments.amount}'")),
    ("unknown-field", "title", handoff("title: Pay {y}")),
    (
        "unknown-tool",
        "paymnet",
        tools(
            "payment auto",
            keys="policies: [{id: p, type: tool_access, rules: [{target: {pattern: paymnet}}]}]",
        ),
    ),
    ("ao5-no-gate", "steps", role("owned_units: [s]", "steps: [{id: s, irreversible: true}]")),
    ("idle-policy", "id: p", policy("tool_access", "action: allow")),
    ("unreachable-rule", "deny", policy("tool_access", "action: allow", "action: deny")),
    ("idle-rule", "rules", role("delegation: {rules: [{id: r, target_roles: []}]}")),
    ("unclear-outcome", "rechazar", handoff("outcomes: [rechazar, {id: aprobar, accepts: true}]")),
    ("unclear-outcome", "reject", handoff("outcomes: [approve, {id: reject, resume_branch: go}]")),
    ("unclear-outcome", "fraud", handoff("outcomes: [approve, fraud]")),
    ("unclear-outcome", "pay", handoff("outcomes: [pay, reject]")),
    *(
        ("bad-condition", "trigger", handoff(f"trigger: {text}"))
        for text in (
            *("amount > $500", "amount = 5", "amount > 1,000", "amount ≥ 5 EUR", "amount gt 5"),
            *(
                "band in (low, unknown)",
                "band in {low",
                "a && the rest",
                "amount > 5 (band == 'x')",
            ),
        )
    ),
    ("bad-condition", "scope", tools("t auto, scope_constraint: arguments.amount < 100")),
    ("never-true", "deny_when", tools("t auto, deny_when: arguments.n > 500 && arguments.n < 9")),
    ("never-true", "deny_when", tools("""t auto, deny_when: "'arguments.env' == 'prod'" """)),
    ("never-true", "trigger", handoff("trigger: x == 'a' AND x == 'b'")),
    ("never-true", "trigger", handoff("trigger: x > '22:00' AND x < '06:00'")),
    ("never-true", "trigger", handoff("trigger: x < '2027-01-01' AND x > '2027-12-31'")),
    ("bad-condition", "deny_when", tools("t auto, deny_when: 'arguments.a in {arguments.b}'")),
    ("unknown-name", "deny_when", tools("t auto, deny_when: has(args.force)")),
    ("unknown-field", "title", tools("t human-approval, title: 'Pay {facts.nope}'")),
    ("unknown-field", "title", tools("t human-approval, title: 'Pay {amount:.2f}'")),
    ("unknown-field", "title", handoff("payload_to_human: [who.name]\ntitle: Pay {who.nmae}")),
    (
        "unreachable-rule",
        "pay-wire",
        policy(
            "tool_access",
            "{action: allow, target: {pattern: pay*}}",
            "target: {pattern: pay-wire*}",
        ),
    ),
    (
        "bad-pattern",
        "rules",
        role("delegation: {rules: [{id: r, target_roles: a, task_patterns: x|y}]}"),
    ),
    (
        "bad-value",
        "examples",
        role("prohibited_actions: [{text: No, examples: [{tool: t, step: s}]}]"),
    ),
    *(
        ("bad-hours", "hours", calendar(f"hours: {{mon: ['{period}']}}"))
        for period in ("9:00-5:00", "08:30-04:30", "1:00-1:00", "00:00-23:59", "18:00-23:59")
    ),
    # SLAs and calendars
    ("bad-value", "within", sla("within: 30")),
    ("bad-value", "within", sla("within: 2 days")),
    ("bad-value", "within", sla("within: 0 s")),
    ("bad-value", "warn_at", sla("within: 1 h", "warn_at: 150%")),
    ("bad-value", "sla_ref", handoff("sla_ref: Desk - 1 business day")),
    ("bad-value", "sla_ref", handoff("sla_ref: '- 5 min'")),
    ("unknown-sla", "sla_ref", handoff("sla_ref: finance")),
    ("unknown-sla", "oversight", role(top="oversight: nobody")),
    ("unknown-calendar", "calendar", sla("within: 1 h", "calendar: office")),
    ("out-of-reach", "within", sla("within: 20000 h", "calendar: site")),
    ("bad-time-zone", "time_zone", calendar().replace("UTC", "../../etc/passwd")),
    ("bad-hours", "hours", calendar("hours: {}")),
    ("bad-hours", "hours", calendar("hours:")),
    ("bad-hours", "25:00", calendar("hours:", "  mon:", "  - 08:00-09:00", "  - 09:00-25:00")),
    ("bad-hours", "00:00-00:00", calendar("hours: {mon: [00:00-00:00]}")),
    ("bad-hours", "someday", calendar("hours:", "  mon: 08:00-09:00", "  someday: 08:00-09:00")),
    ("bad-holidays", "country", calendar("holidays: {country: utils}")),
    ("bad-holidays", "country", calendar("holidays: {country: ZZ}")),
    ("bad-holidays", "subdivision", calendar("holidays: {country: US, subdivision: XX}")),
    ("bad-value", "02-30", calendar("holidays: {dates: [2027-02-30]}")),
    ("bad-value", "03/04", calendar("holidays: {dates: [03/04/2027]}")),
    # Handoffs
    ("no-payload", "payload_to_human", handoff("payload_to_human: []")),
    ("no-branch", "handoff_id", handoff("resume_branch:")),
    ("bad-field", "a, b", handoff("payload_to_human: a, b")),
    ("bad-field", "rows.*.price", handoff("payload_to_human: [rows.*.price]")),
    ("bad-field", "a..b", handoff("payload_to_human: [a..b]")),
    ("bad-schema", "nmber", handoff("answers: [{name: n, schema: {type: nmber}}]")),
    ("bad-schema", "$ref", handoff("answers: [{name: n, schema: {$ref: other.json}}]")),
    ("unknown-key", "maximun", handoff("answers: [{name: n, schema: {items: {maximun: 1}}}]")),
    (
        "unknown-branch",
        "voucher",
        handoff("outcomes: [approve, {id: x, accepts: false, resume_branch: voucher}]"),
    ),
    ("bad-fallback", "on_expiry", fallback(top=EXPIRING)),
    ("bad-fallback", "on_expiry", fallback(top=EXPIRING + "steps: [go]")),
    ("bad-fallback", "on_expiry", fallback(top=EXPIRING + SAFE.replace("false", "true"))),
    ("bad-fallback", "on_expiry", fallback("trigger: always")),
    ("bad-fallback", "on_expiry", fallback("approvals: 2")),
    ("bad-fallback", "on_expiry", fallback("answers: [why]")),
    ("bad-fallback", "on_expiry", fallback("outcomes: [done]")),
    ("bad-fallback", "on_expiry", fallback().replace("expiry: approve", "expiry: reject")),
    (
        "bad-fallback",
        "on_expiry",
        fallback(keys="owned_branches: [{node_id: go, condition_id: c}]"),
    ),
    ("bad-fallback", "on_expiry", fallback(keys="") + PERSON + "    owned_units: [go]"),
    # Steps
    ("unknown-branch", "resume_branch", handoff("", "steps: [s]", "owned_units: [s]")),
    (
        "unknown-branch",
        "node_id",
        role("owned_units: [s]\nowned_branches: [{node_id: n, condition_id: c}]", "steps: [s]"),
    ),
    ("unknown-step", "owned_units", role("owned_units: [s, t]", "steps: [s]")),
    ("unknown-step", "next", role("owned_units: [s]", "steps: [{id: s, next: [t]}]")),
    ("unowned-step", "- t", role("owned_units: [s]", "steps:\n- s\n- t")),
    ("twice-owned", "[s, t]", role("owned_units: [s]") + B + "    owned_units: [s, t]"),
    ("not-owner", "step: s", handoff("step: s") + B + "    owned_units: [s, go]"),
    (
        "ao1-agent-owned",
        "owned_units",
        role("owned_units: [s]", "steps: [{id: s, class: Unsafe to automate}]"),
    ),
    ("ao5-no-gate", "irreversible", role("owned_units: [s, go]", FINAL)),
    # Tools
    ("auto-writes", "tool_id", tool("write", "t auto")),
    ("auto-writes", "tool_id", tool("write", "* auto")),
    ("auto-writes", "tier", role("tier: implementation", "tools: [{id: Edit, effect: write}]")),
    ("needs-human-approval", "tool_id", tool("irreversible", "t confirm")),
    ("needs-human-approval", "tool_id", tool("irreversible", "t human-approval, ask_when: x > 1")),
    ("out-of-scope", "tool_id", tool("read, targets: [db]", "t auto")),
    (
        "out-of-scope",
        "tool_id",
        tool("write, targets: [db]", "t confirm", keys="read_only_sources: db"),
    ),
    ("bad-pattern", "tool_id", tools("drop|wipe blocked")),
    ("bad-pattern", "pattern", policy("tool_access", "target: {pattern: 'drop, wipe'}")),
    ("unknown-tool", "tool_id", tool("read", "T auto")),
    ("unknown-handoff", "tool_id", tools("t human-approval, handoff: h")),
    ("unknown-role", "tool_id", tools("t confirm, confirmed_by: boss")),
    ("self-confirmation", "tool_id", tools("t confirm, confirmed_by: a")),
    ("human-role", "tool_id", tools("t confirm, confirmed_by: b") + PERSON),
    ("unused-key", "ask_when", tools("t auto, ask_when: x > 1")),
    ("bad-value", "deny_when", tools("t auto, deny_when: ")),
    ("bad-condition", "deny_when", tools("t auto, deny_when: too much")),
    ("bad-condition", "deny_when", tools("t auto, deny_when: x > 1.00000000000000000001")),
    ("bad-condition", "trigger", handoff("trigger: x * 1.5 > 100")),
    ("duplicate-id", "title", tools("t human-approval", "t human-approval, title: x")),
    # Policies and behaviors
    (
        "unknown-key",
        "max_per_min",
        policy("action_limit", "target: {attributes: {max_per_min: 1}}"),
    ),
    ("bad-value", "many", policy("action_limit", "target: {attributes: {max_per_run: many}}")),
    ("bad-schedule", "trigger", behavior("{schedule: now and then}")),
    ("bad-schedule", "trigger", behavior("{schedule: 0 0 30 2 *}")),
    ("bad-schedule", "trigger", behavior("{schedule: R R * * *}")),
    ("missing-key", "trigger", behavior("{type: event}")),
    # Teams
    ("unowned-question", "- r", role("owns: [q]", "completion_owner: a\nquestions:\n- q\n- r")),
    ("unknown-question", "owns", role("owns: [q, r]", "completion_owner: a\nquestions: [q]")),
    (
        "twice-owned-question",
        "owns: q",
        role("owns: [q]", "completion_owner: a") + B + "    owns: q",
    ),
    ("no-completion-owner", "questions", role("owns: [q]", "questions: [q]")),
    ("bad-value", "completion_owner", role(top="completion_owner: [a, b]") + B),
    ("unknown-role", "completion_owner", role(top="completion_owner: b")),
    ("unknown-role", "reads", role("reads: [b]")),
    ("unknown-role", "edges", role("edges: [b]")),
    ("human-role", "default_role", role(top="default_role: b") + PERSON),
    ("exceeds-tier", "edges", role("tier: analyst\nedges: [Bash]")),
    (
        "exceeds-tier",
        "target_roles",
        role("tier: implementation\ndelegation: {rules: [{id: r, target_roles: b}]}") + B,
    ),
]

DATA = "read_only_sources: db\npolicies: [{id: p, type: data_access, rules: [{target: {%s}}]}]"

WARNINGS = [
    ("bad-pattern", "deny_when", tools("t auto, deny_when: 'arguments.env in {prod-*, live}'")),
    ("bad-pattern", "deny_when", tools("t auto, deny_when: arguments.to.endsWith('*.org')")),
    ("unknown-team", "also", staged("{id: s, sla_ref: Clerks - 1 h, also: [clerk]}")),
    ("no-subdivision", "country", calendar("holidays: {country: DE}")),
    ("missing-targets", "policies", tools("t auto", keys=DATA % "pattern: db")),
    (
        "missing-operations",
        "policies",
        tools("t auto", keys=DATA % "type: operation, pattern: drop"),
    ),
    ("unknown-tool", "policies", tools("t auto", keys=DATA % "type: tool, pattern: wire*")),
    ("idle-rule", "allow", policy("tool_access", "condition: tool == 'x'", "action: allow")),
    (
        "idle-rule",
        "ask_when",
        tools("t human-approval, ask_when: arguments.n > 9, deny_when: arguments.n > 5"),
    ),
    ("mixed-types", "deny_when", tools("t auto, deny_when: arguments.n > '500'")),
    ("mixed-types", "trigger", handoff("trigger: x in {1, cash}", keys="owned_units: [go]")),
    ("mixed-types", "deny_when", tools("t auto, deny_when: arguments.risk >= 'high'")),
    ("bad-pattern", "trigger", handoff("trigger: x in {a or b}", keys="owned_units: [go]")),
    ("bad-pattern", "trigger", handoff("trigger: x in {a b}", keys="owned_units: [go]")),
    ("bad-pattern", "trigger", handoff("trigger: x in ['a, b']", keys="owned_units: [go]")),
    ("nothing-confirms", "tool_id", tools("t confirm")),
    ("exceeds-tier", "tier", tools("Bash auto", "Write auto", keys="tier: analyst")),
    ("hidden-shell", "tool_authorities", tools("Skill auto", "Bash blocked")),
    ("unordered-step", "send", role("owned_units: [s]") + PERSON + "    owned_units: [send]"),
    ("prose-trigger", "trigger", handoff("trigger: a complaint comes in (by post) -> ask")),
    ("unused-key", "time_zone", handoff(top="calendars: {c: {time_zone: UTC}}")),
    ("unknown-field", "editable", tools("t human-approval, editable: [arguments.amount]")),
    ("unknown-field", "editable", tools("t human-approval, editable: ['rows[*].amount']")),
    (
        "bare-word",
        "trigger",
        handoff(
            "trigger: risk-score > 5\npayload_to_human: [risk, score]", keys="owned_units: [s, go]"
        ),
    ),
    ("bare-word", "trigger", handoff("trigger: x in [low]", keys="owned_units: [s, go]")),
    ("no-sla", "handoff_id", handoff("sla_ref:")),
    (
        "late-escalation",
        "escalate",
        sla("within: 1 h", "expire_after: 1 h", "escalate: [{after: 2 h, to: u}]"),
    ),
    ("no-acceptance", "outcomes", handoff("outcomes: [reject]")),
    ("shadowed-answer", "answers", handoff("payload_to_human: [x]\nanswers: [x]")),
    ("idle-fallback", "on_expiry", fallback(top="slas: {s: {team: t, within: 1 h}}\n" + SAFE)),
    ("prose-trigger", "trigger", handoff("trigger: the agent is unsure")),
    ("trigger-without-step", "trigger", handoff("trigger: x > 1")),
    ("unshown-value", "trigger", handoff("trigger: y > 1", keys="owned_units: [go]")),
    ("bare-word", "trigger", handoff("trigger: x == low", keys="owned_units: [go]")),
    ("bare-word", "trigger", handoff("trigger: when in doubt", keys="owned_units: [go]")),
    ("mixed-numbers", "deny_when", tools("t auto, deny_when: arguments.n * 1.5 > 9.0")),
    ("unknown-name", "deny_when", tools("t auto, deny_when: args.n > 1")),
    ("unknown-name", "deny_when", tools("t auto, deny_when: amount > 1")),
    ("unowned-branch", "resume_branch", handoff(keys="owned_units: [s]")),
    ("not-owner", "step: s", handoff("step: s")),
    ("gate-loop", "trigger", handoff("step: go\ntrigger: always", keys="owned_units: [go]")),
    ("unreachable-step", "next", role("owned_units: [s]", "steps: [{id: s, next: [s]}]")),
    ("ao3-no-handoff", "judgment", role("owned_units: [s]", "steps: [{id: s, class: judgment}]")),
    ("ao5-overrides-trigger", "trigger", handoff("trigger: x > 1", FINAL, "owned_units: [s, go]")),
    ("unused-key", "title", tools("t auto, title: x")),
    ("duplicate-id", "blocked", tools("t auto", "t blocked")),
    ("no-event", "trigger", behavior("{schedule: -24h}")),
    ("idle-behavior", "id: b", behavior(action="")),
    ("blocked-action", "tool: t", behavior(action="{tool: t}")),
    (
        "threshold-order",
        "target",
        role(
            "metrics: [{id: m, type: gauge, target: {value: 9, "
            "warning_threshold: 5, critical_threshold: 7}}]"
        ),
    ),
    ("unreachable-role", "owns", role(top="completion_owner: a") + B + "    owns: q"),
]


def assert_one(findings, code, marker, text):
    assert [finding.code for finding in findings] == [code], findings
    assert marker in text.splitlines()[findings[0].line - 1], findings
    # A cause, and then a fix.
    assert len(re.findall(r"[.?]( |$)", findings[0].message)) >= 2, findings


@pytest.mark.parametrize(("code", "marker", "text"), ERRORS, ids=[case[0] for case in ERRORS])
def test_an_error_names_its_line_and_blocks_the_spec(code, marker, text):
    result = report(text)
    assert_one(result.errors, code, marker, text)
    assert result.spec is None


@pytest.mark.parametrize(("code", "marker", "text"), WARNINGS, ids=[case[0] for case in WARNINGS])
def test_a_warning_names_its_line_and_does_not_block(code, marker, text):
    result = report(text)
    assert_one(result.findings, code, marker, text)
    assert result.ok


@pytest.mark.parametrize(
    "text",
    [
        fallback(),
        tool("write", "* auto", "t blocked"),
        tool("irreversible", "* auto", "t human-approval"),
        role(top="steps: [{id: s, class: unsafe-to-automate, irreversible: true}]"),
        role("owned_units: [s]", FINAL) + PERSON + "    owned_units: [go]",
        calendar("holidays: {country: NO}"),
        calendar("holidays: {country: us, subdivision: florida}"),
        handoff(
            "outcomes: [Accept, decline, {id: keep, accepts: false}]", keys="owned_units: [go]"
        ),
        handoff("outcomes: [approve, {id: cancel, accepts: true}]", keys="owned_units: [go]"),
        tools("github.* auto"),
        tools(r"t auto, deny_when: arguments.sql.matches(r'\bdrop\b.*') || arguments.key == '*'"),
        tools("t* auto, deny_when: tool == 'tap'", "Write auto, deny_when: tool == 'Edit'"),
        tools("t human-approval, editable: n, deny_when: arguments.n > facts.n"),
        tools("t human-approval, editable: n", "u auto, deny_when: facts.n > 5"),
        handoff("outcomes: [{id: approve, label: No objection}, reject]", keys="owned_units: [go]"),
        tools(
            "t auto", top="tools: [{id: t, effect: read, targets: []}]", keys=DATA % "pattern: db"
        ),
        tools("t auto, deny_when: arguments.n > 5 && arguments.n < 5.001"),
        tools("t auto, deny_when: arguments.band != 'low' && arguments.band != 'high'"),
        calendar("hours: {mon: [22:00-6:00], wed: [06:00-02:00], fri: [10:00-02:00]}"),
    ],
    ids=lambda text: "",
)
def test_a_sound_spec_close_to_a_faulty_one_has_no_findings(text):
    assert report(text).findings == ()


def test_an_abbreviation_is_not_corrected_to_another_time_zone():
    [finding] = report(calendar().replace("UTC", "CST")).findings
    assert "America/Chicago" in finding.message


def test_a_flood_of_findings_is_cut_short_and_warnings_hide_no_error():
    keys = "\n".join(f"key{n}: 1" for n in range(5000))
    assert [finding.code for finding in report(role(keys)).findings][499:] == [
        "unknown-key",
        "too-many",
    ]
    titles = "".join(f"{{y{n}}}" for n in range(900))
    assert not report(handoff(f"title: '{titles}'", keys="reads: [b]")).ok


def test_the_manual_lists_exactly_the_codes_that_are_tested():
    listed = set(re.findall(r"`([a-z0-9-]+)`", MANUAL.split("| About | Codes |")[1]))
    about_the_file = {"encoding", "syntax", "not-a-spec", "too-deep", "too-many", "duplicate-key"}
    assert listed == {case[0] for case in ERRORS + WARNINGS} | about_the_file
