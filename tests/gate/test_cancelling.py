"""What becomes of the work below a delegation that is called off."""

import pytest
from django.db import transaction

from roles_app.queries.integrity import entry_faults
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling

CHAIN = """
workflow: chain
oversight: Editors - 4 h
completion_owner: lead
agent_roles:
  - {role_id: lead, edges: [{to: deputy}]}
  - role_id: deputy
    edges: [{to: builder}]
    delegation: {rules: [{id: risky, task_patterns: ["deploy*"], target_roles: [builder]}]}
  - {role_id: builder, edges: [{to: tester}]}
  - {role_id: tester}
"""


@pytest.fixture
def team(api):
    apply(CHAIN)
    return [Bot(api, "chain", role) for role in ("lead", "deputy", "builder", "tester")]


def test_cancelling_calls_off_the_work_that_named_it_as_parent(api, team):
    lead, deputy, builder, tester = team
    desk = api(make_user("editor@example.org", "editors"))
    top = lead.delegate("deputy")
    done, child, waiting = (
        deputy.delegate("builder", task, parent=top["id"]) for task in ("plan", "build", "deploy")
    )
    ok(builder.answer(done, "deliverable", deliverable={}))
    grandchild = builder.delegate("tester", parent=child["id"])
    ok(lead.answer(top, "cancel", reason="For the deputy's eyes"))

    below = [deputy.read(child), deputy.read(waiting), tester.read(grandchild)]
    assert {(d["status"], d["cause"]) for d in below} == {
        ("cancelled", "The work that it was part of was cancelled.")
    }
    assert deputy.read(done)["status"] == "delivered"
    assert ok(desk.get("/queue"))["items"] == builder.lease() == tester.lease() == []
    late = deputy.send("/delegations", to="builder", task="more", parent=top["id"])
    assert problem(late) == (409, "not_open")
    assert problem(deputy.answer(done, "return", reason="Again")) == (409, "not_open")
    ok(lead.complete())
    with transaction.atomic():
        assert list(entry_faults()) == []


@pytest.mark.parametrize("order", [1, -1])
def test_work_that_named_no_parent_ends_with_the_last_that_it_could_be_for(team, order):
    lead, deputy, builder, tester = team
    first, second = [lead.delegate("deputy", task) for task in ("a", "b")][::order]
    child = deputy.delegate("builder")
    grandchild = builder.delegate("tester")
    ok(lead.answer(first, "cancel"))
    assert deputy.read(child)["status"] == tester.read(grandchild)["status"] == "open"
    ok(lead.answer(second, "cancel"))
    assert deputy.read(child)["status"] == tester.read(grandchild)["status"] == "cancelled"


@pytest.mark.parametrize("task", [" deploy", "\nDeploy now", "de\u200bploy"])
def test_stray_characters_do_not_take_a_task_past_its_approval(team, task):
    assert ruling(team[1].delegate("builder", task)) == ("pending", "needs_approval")
