"""`check` names a rule that misses what it was meant for, and says what to write."""

import pytest

from tests.spec.specs import report, tools

LISTED = "tools: [{id: pay_out, effect: read}, {id: delete_user, effect: read}]"
POLICY = "policies: [{id: p, type: tool_access, rules: [{action: deny, target: {pattern: '%s'}}]}]"


@pytest.mark.parametrize("in_policy", [False, True])
@pytest.mark.parametrize(
    ("pattern", "top", "ok", "advice"),
    [
        ("delete.*", LISTED, False, "Write delete*,"),
        ("delete.*", "", True, "Write delete*,"),
        (".*delete.*", "", False, "Write *delete*,"),
        ("delete.+", "", False, "Write delete*,"),
        (r"delete_\w+", "", False, "Write delete_*,"),
        ("pay-out", LISTED, False, "'pay_out'"),
        ("payOut", LISTED, False, "'pay_out'"),
        ("pay-*", LISTED, True, "'pay_out'"),
    ],
)
def test_a_restriction_that_misses_its_tool(in_policy, pattern, top, ok, advice):
    rules, keys = ([], POLICY % pattern) if in_policy else ([f"{pattern} blocked"], "")
    found = report(tools("* auto", *rules, top=top, keys=keys))
    [finding] = found.findings
    assert (found.ok, advice in finding.message) == (ok, True)


@pytest.mark.parametrize(
    "text",
    [
        tools("github.read auto", "github.* blocked"),
        tools("github.read auto", "slack.* blocked"),
        tools("payment auto", "pay-* blocked"),
        tools("* auto", "pay_out blocked", "delete* blocked", top=LISTED),
        tools("t auto, deny_when: arguments.n > 5 (orders in euros)"),
    ],
)
def test_a_sound_rule_has_no_findings(text):
    assert report(text).findings == ()


@pytest.mark.parametrize(
    ("note", "advice"),
    [("or force", "|| force"), ("AND arguments.x", "&& arguments.x"), ("unless vip", "&& !vip")],
)
def test_a_note_that_carries_on_its_condition(note, advice):
    found = report(tools(f"t auto, deny_when: arguments.n > 5 ({note})"))
    assert not found.ok
    assert advice in found.findings[0].message
