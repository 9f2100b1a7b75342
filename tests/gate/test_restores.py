"""After a restore, the gate is held, and limits and budgets count as used up."""

import pytest

from handoffs.audit.restoring import mark_restored, release_hold
from roles_app.actions.rate_limits import reset_limits
from tests.cast import apply
from tests.gate.helpers import Bot, later, ruling

SHOP = """
workflow: shop
agent_roles:
  - role_id: lead
    owned_units: [plan]
    edges: [{to: aide}]
    delegation: {budget: {max_cost: 10}}
    tool_authorities: [{tool_id: "*", invocation_rule: auto}]
    policies:
      - id: caps
        type: rate_limit
        rules:
          - {id: hourly, target: {pattern: refund, attributes: {max_per_hour: 5}}}
          - {id: each, target: {pattern: mail, attributes: {max_per_run: 5}}}
  - {role_id: aide}
"""


@pytest.fixture
def lead(api):
    apply(SHOP)
    return Bot(api, "shop", "lead")


def test_the_gate_allows_nothing_until_the_hold_is_released(api, lead):
    def checks():
        return [
            lead.call("read", key="k"),
            lead.step("plan", key="k"),
            lead.delegate("aide", key="k"),
        ]

    before, aide = checks(), Bot(api, "shop", "aide")
    mark_restored(actor="test")
    assert {ruling(check) for check in checks()} == {("deny", "held")}
    assert aide.lease() == []
    release_hold(actor="test")
    assert checks() == [before[0], before[1] | {"repeat": True}, before[2]]
    assert lead.call("read")["verdict"] == "allow"
    assert aide.lease()[0]["restored"]


def codes(lead):
    return [lead.call("refund")["code"], lead.call("mail")["code"], lead.delegate("aide")["code"]]


def test_each_limit_and_budget_is_used_up_for_its_own_window(lead):
    assert codes(lead) == ["allowed"] * 3
    mark_restored(actor="test")
    release_hold(actor="test")
    assert codes(lead) == ["limit", "limit", "budget_cost"]
    assert lead.call("mail", run_id="new")["verdict"] == "allow"
    with later(minutes=61):
        assert codes(lead) == ["allowed", "limit", "budget_cost"]
    with later(hours=25):
        assert codes(lead) == ["allowed", "limit", "allowed"]


def test_an_administrator_can_let_limits_go_on_from_the_backups_counts(lead):
    for _ in range(4):
        codes(lead)
    mark_restored(actor="test")
    release_hold(actor="test")
    reset_limits(actor="test")
    assert [codes(lead), codes(lead)] == [["allowed"] * 3, ["limit", "limit", "allowed"]]
