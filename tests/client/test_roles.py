"""What the example on docs/build/python.md leaves out."""

import gc
from datetime import timedelta

import pytest

from handrail import Handrail, HandrailError, Refused
from roles_app.models import InboxItem
from tests.client.support import TEAM, TEAM_ROLES, Background
from tests.harness import eventually

MEETINGS = """
workflow: meetings
agent_roles:
  - role_id: secretary
    owned_units: [draft-minutes]
    skills: {required: [{name: calendar}]}
    hitl_handoffs:
      - {handoff_id: check-minutes, step: draft-minutes, trigger: pages > 2,
         payload_to_human: [pages], resume_branch: send-minutes, sla_ref: Finance - 30 min}
    behaviors:
      - id: greet
        trigger: {type: event, event: meeting_start}
        actions: [{id: hello, type: message, message: Hello}]
  - {role_id: archivist}
"""


@pytest.fixture
def lead(connect):
    connect(TEAM, *TEAM_ROLES)
    return Handrail(run_id="tickets/../8841?é")


@pytest.fixture
def secretary(connect):
    connect(MEETINGS, "secretary", "archivist")
    return Handrail(role="secretary")


def test_a_step_says_what_the_run_owes_and_an_invented_one_is_false(secretary):
    assert secretary.finish_step(secretary.step("draft-minutes"), {"pages": 3}) == ["check-minutes"]
    assert not secretary.step("order-lunch")


def test_an_event_fires_a_behavior_that_is_leased_until_it_is_acknowledged(secretary):
    assert secretary.inbox(timeout=0) is None
    waiting = Background(secretary.inbox, types=["behavior"], lease_seconds=1)
    secretary.event("meeting_start", {"room": 4})
    work = waiting.result()
    assert (work.role, work.body["event"]["facts"]) == ("secretary", {"room": 4})
    again = eventually(lambda: secretary.inbox(timeout=0))
    assert again.id == work.id
    with pytest.raises(Refused, match="stale_lease"):
        secretary.ack(work)
    secretary.ack(again)


def test_the_card_needs_a_role_only_where_the_key_leaves_it_open(secretary):
    assert secretary.card(skills=[])["missing_skills"]
    assert secretary.card(skills=["calendar"])["missing_skills"] == []
    with pytest.raises(HandrailError, match="Name one of this key's roles"):
        Handrail().card()


def test_work_can_be_sent_back_fail_or_be_withdrawn(lead):
    lead.start_run("Review the paper")
    delegation = lead.delegate("statistician", "Check", {"claim": 0.05})
    assert not lead.delegate("code-reviewer", "Over the budget")
    lead.deliver(lead.inbox(timeout=30), {"valid": True}, cost=0.25)
    assert lead.send_back(delegation, "Show the test").status == "open"
    lead.fail(lead.inbox(timeout=30), "No data")
    ended = lead.wait_for(delegation)
    assert (ended.status, ended.message, ended.deliverable) == ("failed", "No data", None)
    assert lead.withdraw(lead.delegate("code-reviewer", "Read"), "Not needed").status == "cancelled"
    assert lead.get_run()["task"] == "Review the paper"


def test_a_delegation_waits_for_its_approval(lead, reviewer):
    delegating = Background(lead.delegate, "builder", "Deploy the site")
    reviewer.reject(rationale="Not today")
    refused = delegating.result()
    assert (bool(refused), refused.status) == (False, "rejected")
    assert "Not today" in refused.message


def test_a_finding_reaches_the_orchestrator(lead):
    lead.finding("The tests are red", severity="high", role="code-reviewer")
    assert lead.inbox(roles=["lead"], timeout=30).body["title"] == "The tests are red"


RELAY = """
workflow: relay
max_depth: 2
agent_roles:
  - {role_id: ping, edges: [{to: pong}]}
  - {role_id: pong, edges: [{to: ping}]}
"""


def test_a_worker_carries_its_briefs_run_and_parent_even_with_a_new_client(connect):
    connect(RELAY, "ping", "pong")
    chain = [Handrail(role="ping").delegate("pong", "Go")]
    for role, to in (("pong", "ping"), ("ping", "pong")):
        work = Handrail(role=role).inbox(timeout=30)
        chain.append(Handrail(role=role).delegate(to, "Go"))
        assert (chain[-1].data["run_id"], chain[-1].data["parent"]) == (work.run_id, work.ref)
        Handrail().deliver(work, {})
    assert [each.data["code"] for each in chain] == ["allowed", "allowed", "too_deep"]
    assert Handrail(role="ping").delegate("pong", "Another job").data["depth"] == 1


def test_a_brief_is_not_carried_by_another_role_or_thread_unless_it_is_handed_over(connect):
    connect(RELAY, "ping", "pong")
    giver, worker = Handrail(role="ping"), Handrail(role="pong")
    giver.delegate("pong", "Go")
    work = worker.inbox(timeout=30)
    assert giver.delegate("pong", "More").data["parent"] is None

    def handed_over():
        with worker.working_on(work):
            return worker.delegate("ping", "Back")

    assert Background(worker.delegate, "ping", "Back").result().data["parent"] is None
    assert Background(handed_over).result().data["parent"] == work.ref


def test_a_worker_keeps_its_lease_until_it_drops_the_brief(connect):
    connect(RELAY, "ping", "pong")
    given = Handrail(role="ping").delegate("pong", "Go")
    held = [Background(Handrail(role="pong").inbox, lease_seconds=3).result()]
    first = InboxItem.objects.get()
    beyond = first.available_at + timedelta(seconds=3)
    eventually(lambda: InboxItem.objects.filter(available_at__gt=beyond, tries=1).exists())
    assert Handrail(role="pong").inbox(timeout=0) is None
    held.clear()
    gc.collect()
    assert eventually(lambda: Handrail(role="pong").inbox(timeout=0)).ref == given.id
