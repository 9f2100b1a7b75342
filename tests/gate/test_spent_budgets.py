"""Once a budget is spent, delegated work that has not begun does not begin."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, vote

TEAM = """
workflow: team
agent_roles:
  - role_id: lead
    edges: [worker]
    delegation:
      sla_ref: Clerks - 1 h
      budget: {max_cost: 10}
      rules: [{id: risky, task_patterns: [risky], target_roles: [worker]}]
  - role_id: worker
"""


@pytest.fixture
def team(api):
    apply(TEAM)
    clerk = api(make_user("clerk@example.org", "clerks"))
    return Bot(api, "team", "lead"), Bot(api, "team", "worker"), clerk


def spend(lead, worker):
    ok(worker.answer(lead.delegate("worker"), "deliverable", deliverable={}, cost=50))


def test_a_queued_brief_is_cancelled_and_one_that_was_begun_goes_on(team):
    lead, worker, _ = team
    begun, queued = lead.delegate("worker"), lead.delegate("worker")
    assert [item["ref"] for item in worker.lease(seconds=30)] == [begun["id"]]
    spend(lead, worker)
    with later(minutes=1):
        assert [item["ref"] for item in worker.lease(limit=5)] == [begun["id"]]
    assert lead.read(queued)["status"] == "cancelled"
    assert "budget" in lead.read(queued)["cause"]


def test_an_approval_starts_nothing(team):
    lead, worker, clerk = team
    before, after = lead.delegate("worker", "risky"), lead.delegate("worker", "risky")
    ok(vote(clerk, before["handoff"]))
    spend(lead, worker)
    ok(vote(clerk, after["handoff"]))
    assert problem(lead.answer(before, "resume")) == (409, "budget_cost")
    denied = ok(lead.answer(after, "resume"))
    assert (denied["status"], denied["code"]) == ("denied", "budget_cost")
    assert problem(lead.resume(after["handoff"])) == (409, "not_open")
    assert worker.lease() == []
