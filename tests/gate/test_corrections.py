"""Sending back work that people approved asks them about the correction."""

import pytest
from django.db import transaction

from roles_app.queries.integrity import entry_faults
from tests.cast import apply, make_user
from tests.desk.forms import words
from tests.gate.helpers import Bot, ok, problem, vote
from tests.harness import browser_of

SPEC = """
workflow: crew
agent_roles:
  - role_id: lead
    delegation:
      rules: [{id: deploys, task_patterns: ["*"], target_roles: [worker], autonomous: false}]
  - role_id: worker
"""


@pytest.fixture
def crew(api):
    """The lead, the worker, a reviewer, and work that was delivered and sent back."""
    apply(SPEC)
    lead, worker = Bot(api, "crew", "lead"), Bot(api, "crew", "worker")
    desk = api(make_user("manager@example.org", is_manager=True))
    work = lead.delegate("worker", "Deploy to staging")
    ok(vote(desk, work["handoff"]))
    ok(worker.answer(work, "deliverable", deliverable="Done"))
    back = ok(lead.answer(work, "return", reason="Now to production"))
    assert (back["status"], worker.lease()) == ("pending", [])
    assert lead.answer(work, "resume").data["verdict"] == "pending"
    assert back["handoff"] != work["handoff"]
    assert worker.read(work)["correction"] is None
    yield lead, worker, desk, back
    with transaction.atomic():
        assert list(entry_faults()) == []


def test_the_worker_gets_a_correction_once_people_have_approved_it(crew):
    _, worker, desk, work = crew
    assert ok(vote(desk, work["handoff"]))["payload"]["correction"] == "Now to production"
    [item] = worker.lease()
    assert (item["body"]["correction"], item["body"]["attempt"]) == ("Now to production", 2)


def test_a_rejected_correction_leaves_the_deliverable_as_it_was(crew):
    lead, worker, desk, work = crew
    ok(vote(desk, work["handoff"], "reject"))
    now = lead.read(work)
    assert (now["status"], now["deliverable"], worker.lease()) == ("delivered", "Done", [])
    assert "rejected" in now["cause"]
    ok(lead.complete())


def test_cancelling_the_work_cancels_its_correction(crew):
    lead, _, desk, work = crew
    assert ok(lead.answer(work, "cancel"))["status"] == "cancelled"
    assert problem(vote(desk, work["handoff"]))[0] == 409


def test_a_correction_whose_approval_is_marked_as_wrong_is_not_leased(crew):
    _, worker, desk, work = crew
    ok(vote(desk, work["handoff"]))
    ok(desk.post(f"/handoffs/{work['handoff']}/correction", {"reason": "I misread it"}))
    assert worker.lease() == []


def test_a_new_version_moves_a_correction_to_its_people(api, crew):
    _, worker, _, work = crew
    apply(SPEC.replace("agent_roles", "oversight: Ops - 1 h\nagent_roles"))
    ok(vote(api(make_user("ops@example.org", "ops")), work["handoff"]))
    assert len(worker.lease()) == 1


def test_the_reviewers_page_shows_the_correction(crew):
    work = crew[-1]
    browser = browser_of(make_user("other@example.org", is_manager=True))
    page = words(browser.get(f"/handoffs/{work['handoff']}/"))
    assert "Now to production" in page
    assert browser.get("/workflows/crew/runs/", {"run_id": "r"}).status_code == 200
