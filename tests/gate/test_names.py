"""A broad grant does not let a restricted name through in another spelling."""

import pytest

from tests.cast import apply
from tests.gate.helpers import Bot, ok, ruling

BROAD = """
workflow: broad
tools: [{id: sync, effect: write, targets: [mirror]}]
steps: [{id: weigh, class: judgment}]
agent_roles:
  - role_id: helper
    tier: orchestrator
    owned_units: [weigh]
    read_only_sources: [orders]
    write_targets: ["o*", mirror]
    tool_authorities:
      - {tool_id: "*", invocation_rule: confirm}
      - {tool_id: pay, invocation_rule: human-approval}
      - {tool_id: drop, invocation_rule: blocked}
      - {tool_id: cap, invocation_rule: auto, deny_when: "arguments.n > 5"}
      - {tool_id: crm, invocation_rule: confirm, confirmed_by: lead}
      - {tool_id: transfer, invocation_rule: human-approval, handoff: take-over}
    hitl_handoffs:
      - {handoff_id: take-over, payload_to_human: [n], answers: [reply], sla_ref: Desk - 1 h}
    policies:
      - id: frozen
        type: tool_access
        rules:
          - {id: files, action: deny, target: {type: tool, pattern: Write}}
          - {id: copies, action: deny, target: {type: data, pattern: mirror}}
      - id: careful
        type: confirmation_required
        rules: [{target: {pattern: mail}}]
  - role_id: reader
    write_targets: [mirror]
    tool_authorities:
      - {tool_id: "*", invocation_rule: confirm}
      - {tool_id: Write, invocation_rule: blocked}
  - role_id: lead
    tier: orchestrator
    tool_authorities: [{tool_id: pay, invocation_rule: human-approval}]
"""


@pytest.fixture
def bot(api):
    apply(BROAD)
    return Bot(api, "broad", "helper")


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        ("Other", "confirmed_by_policy"),
        ("Pay", "needs_approval"),
        ("CAP", "deny_when"),
        ("Crm", "needs_confirmation"),
        ("Sync", "policy"),
        ("Edit", "policy"),
        ("multiedit", "policy"),
        ("Mail", "needs_approval"),
        ("pay ", "unlisted"),
        ("drop\n", "unlisted"),
        ("dr\u200bop", "unlisted"),
    ],
)
def test_what_restricts_a_tool_holds_however_it_is_spelt(bot, tool, code):
    assert bot.call(tool, {"n": 9}, reads=[])["code"] == code


def test_a_block_on_write_covers_the_edit_tools_in_any_letter_case(api, bot):
    assert ruling(Bot(api, "broad", "reader").call("edit")) == ("deny", "blocked")


def test_another_spelling_is_granted_by_no_rule_that_restricts(api, bot):
    assert ruling(Bot(api, "broad", "lead").call("Pay")) == ("deny", "unlisted")


def test_a_glob_does_not_make_a_read_only_source_writable(bot):
    verdicts = [bot.call("put", writes=[name])["verdict"] for name in ("orders", "oRders", "oa ")]
    assert verdicts == ["deny"] * 3
    assert bot.call("put", writes=["offers"], reads=["orders"])["verdict"] == "allow"


def test_a_spawn_sent_as_a_tool_call_is_pointed_to_delegation(api, bot):
    assert "You may delegate to: helper" in Bot(api, "broad", "lead").call("Task")["reason"]


def test_a_call_that_a_person_stands_in_for_needs_no_recommendation(bot):
    assert ruling(bot.call("transfer", {"n": 1}, reads=[])) == ("pending", "stand_in")
    assert bot.send("/handoffs", kind="take-over", payload={"n": 1}).status_code == 422


def test_a_findings_severity_may_be_in_any_letter_case(bot):
    ok(bot.send("/findings", title="Open port", severity="Critical"), 201)
