"""`not_by` also binds reviews after the fact, and what only a manager may do."""

import pytest

from handoffs.models import Handoff
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, vote

SPEC = """
workflow: fees
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: waive, invocation_rule: human-approval, ask_when: arguments.amount > 100,
         sla_ref: Clerks - 1 h, not_by: {fields: [owner]}, undo_window: 60 s}
      - {tool_id: "waive*", invocation_rule: auto,
         review_sample: {rate: 100%, sla_ref: Clerks - 8 h}}
      - {tool_id: issue, invocation_rule: human-approval, sla_ref: Clerks - 1 h,
         not_by: {fields: [owner]}}
"""
ANN, BARRED, WHY = "ann@example.org", (403, "not_eligible"), {"reason": "It suits me"}


@pytest.fixture
def office(api):
    apply(SPEC)
    ann, bob = make_user(ANN, "clerks", is_manager=True), make_user("bob@example.org", "clerks")
    return Bot(api, "fees", "agent"), api(ann), api(bob)


def test_nobody_reviews_their_own_case_after_the_fact(office):
    bot, ann, bob = office
    assert bot.call("waive", {"amount": 5, "owner": ANN})["verdict"] == "allow"
    review = Handoff.objects.get().id
    assert problem(vote(ann, review, "right")) == BARRED
    assert ok(vote(bob, review, "right"))["status"] == "accepted"


def test_a_call_that_names_nobody_is_still_reviewed(office):
    bot, ann, _ = office
    assert bot.call("waive", {"amount": 5})["verdict"] == "allow"
    assert ok(vote(ann, Handoff.objects.get().id, "right"))["status"] == "accepted"


def test_a_barred_manager_cannot_steer_their_own_case(api, office):
    bot, ann, bob = office
    handoff = bot.call("waive", {"amount": 500, "owner": ANN})["handoff"]
    for verb, body in (("extend", {"by": "1 h"}), ("reassign", {"team": "managers"}), ("hold", {})):
        assert problem(ann.post(f"/handoffs/{handoff}/{verb}", WHY | body)) == BARRED, verb
    ok(vote(bob, handoff, "reject"))
    assert problem(ann.post(f"/handoffs/{handoff}/withdraw", WHY)) == BARRED
    other = api(make_user("other@example.org", is_manager=True))
    ok(other.post(f"/handoffs/{handoff}/withdraw", WHY))

    handoff = bot.call("issue", {"owner": ANN})["handoff"]
    ok(vote(bob, handoff, "reject"))
    assert problem(ann.post(f"/handoffs/{handoff}/correction", WHY)) == BARRED
    ok(other.post(f"/handoffs/{handoff}/correction", WHY))


def test_a_new_version_bars_people_from_what_nobody_has_voted_on(office):
    bot, ann, bob = office
    apply(SPEC.replace("not_by: {fields: [owner]}}", "title: Issue}"))
    handoff = bot.call("issue", {"owner": ANN})["handoff"]
    apply(SPEC)
    assert [len(ok(person.get("/queue"))["items"]) for person in (ann, bob)] == [0, 1]
    for verb, body in (("claim", {}), ("extend", WHY | {"by": "1 h"})):
        assert problem(ann.post(f"/handoffs/{handoff}/{verb}", body)) == BARRED, verb
