"""What a spec only seems to enforce is refused, reported, or marked as what it is."""

import pytest

from handoffs.models import Alert
from roles_app.gate import judge
from roles_app.gate.requests import ToolCall
from roles_app.gate.verifying import probes
from roles_app.pages.workflows.registers import gate_inventory, restrictions_of
from roles_app.site.operations import checks
from roles_app.spec import restore
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote
from tests.spec.specs import compiled, handoff, tools
from tests.upgrade.stored import store_source


def claims(outcomes):
    return handoff(f"outcomes: {outcomes}", top="workflow: claims")


@pytest.mark.parametrize(
    ("outcomes", "refusal"),
    [
        ("[rechazar, {id: aprobar, accepts: true}]", "rechazar"),
        ("[approve, fraud]", "fraud"),
        ("[afwijzen, verlenen]", "afwijzen"),
    ],
)
def test_a_stored_outcome_that_may_mean_no_cannot_be_chosen(api, client, outcomes, refusal):
    store_source("claims", claims(outcomes))
    bot, clerk = Bot(api, "claims", "a"), make_user("clerk@example.org", "desk")
    asked = bot.ask("h", {"x": 1})
    assert problem(vote(api(clerk), asked, refusal)) == (422, "unclear_outcome")
    client.force_login(clerk)
    page = client.get(f"/handoffs/{asked}/", follow=True).content.decode()
    assert (f'value="{refusal}"' in page, f"Not offered: {refusal}" in page) == (False, True)
    apply(claims(f"[approve, {{id: {refusal}, accepts: false}}]"))
    assert ok(vote(api(clerk), bot.ask("h", {"x": 2}), refusal))["status"] == "rejected"


def test_a_stored_spec_works_on_and_its_errors_are_listed_until_it_is_mended(api):
    store_source("claims", claims("[pay, reject]"))
    bot, desk = Bot(api, "claims", "a"), api(make_user("clerk@example.org", "desk"))
    assert ok(vote(desk, bot.ask("h", {"x": 1}), "pay"))["status"] == "accepted"
    alerts = Alert.objects.filter(type="spec_faults", resolved_at=None)
    assert "unclear-outcome on line 10" in alerts.get().message
    [(level, message)] = checks.specs()
    assert (level, "claims, line 10" in message, "accepts: true" in message) == (
        "warning",
        True,
        True,
    )
    apply(claims("[{id: pay, accepts: true}, reject]"))
    assert (alerts.exists(), [level for level, _ in checks.specs()]) == (False, ["ok"])


@pytest.mark.parametrize("band", [None, "", "very low", 0.1])
def test_a_result_with_no_real_band_owes_the_handoff(api, band):
    apply(
        handoff("step: s\ntrigger: band in {low, unknown}", "workflow: w", "owned_units: [s, go]")
    )
    bot = Bot(api, "w", "a")
    assert bot.take("s", {"band": "high"}, run_id="sure") == []
    assert bot.take("s", {"band": band}) == ["h"]


def test_an_argument_in_another_type_or_case_is_denied_or_goes_to_a_person(api):
    apply(
        tools(
            "wipe auto, deny_when: arguments.force == true",
            "pay human-approval, ask_when: 'arguments.account in [1001, 1002]'",
            "deploy auto, deny_when: arguments.env == 'prod'",
            top="workflow: w",
        )
    )
    bot = Bot(api, "w", "a")
    assert ruling(bot.call("wipe", {"force": "true"})) == ("deny", "unevaluable")
    assert bot.call("pay", {"account": "1001"})["verdict"] == "pending"
    assert [bot.call("deploy", {"env": env})["verdict"] for env in (["prod"], "Prod", "test")] == [
        "deny",
        "deny",
        "allow",
    ]


def test_an_auto_call_that_writes_is_denied_for_a_read_and_is_otherwise_warned():
    spec = compiled(
        tools("* auto", top="tools: [{id: look, effect: read}]", keys="write_targets: [db]")
    )
    look, other = (judge(spec, "a", ToolCall(tool=t, writes=["db"])) for t in ("look", "other"))
    assert (look.verdict, other.verdict, len(other.warnings)) == ("deny", "allow", 1)
    assert judge(spec, "a", ToolCall(tool="other", reads=["db"])).warnings == ()


PROHIBITED = """
prohibited_actions:
  - May not swear
  - {text: No big payments, examples: [{tool: pay, arguments: {n: 500}}, wire, {step: s}, {to: b}]}
  - {text: No payments, examples: [{tool: pay, arguments: {n: 5}}, pay, ask]}
"""


def test_verify_and_the_register_show_which_prohibitions_hold():
    spec = compiled(
        tools("pay auto, deny_when: arguments.n > 100", "ask human-approval", keys=PROHIBITED)
    )
    held = [probe.held for probe in probes(spec) if probe.what == "prohibition"]
    assert held == [True] * 4 + [False] * 3
    rows = [row for row in restrictions_of(spec, spec.roles["a"]) if row.sort == "Prohibition"]
    assert [(row.text, row.force.label) for row in rows] == [
        ("May not swear. It has no example calls.", "Shown only"),
        ("No big payments. Denied: pay, wire, s, b.", "Tested"),
        ("No payments. Not denied: pay, ask.", "Fails a test"),
    ]


IDLE = """
hitl_handoffs:
  - {handoff_id: h, step: theirs, trigger: n > 5, resume_branch: go, payload_to_human: [n]}
policies:
  - {id: hidden, type: tool_access, rules: [{action: allow}, {target: {pattern: pay}}]}
  - {id: misspelt, type: confirmation_required, rules: [{target: {pattern: pya}}]}
  - {id: real, type: tool_access, rules: [{target: {pattern: pay}}]}
"""


def test_the_registers_mark_no_rule_as_enforced_that_can_never_apply():
    text = tools(
        "pay auto, deny_when: arguments.n > 9 && arguments.n < 1",
        "ask human-approval, ask_when: 1 > 2",
        keys=IDLE,
    )
    spec = restore(text, name="w")
    rows = restrictions_of(spec, spec.roles["a"])
    assert [(row.sort, row.force.label) for row in rows] == [
        ("Ceiling", "Never applies"),
        ("Policy hidden", "Exemption"),
        ("Policy hidden", "Never applies"),
        ("Policy misspelt", "Never applies"),
        ("Policy real", "Enforced"),
    ]
    assert {gate.id: gate.force.label for gate in gate_inventory(spec) if gate.role} == {
        "h": "Shown only",
        "tool:ask": "Never applies",
        "tool:*": "Never applies",
    }
