"""Open work waits in the queue of the people whom today's spec asks for."""

from handoffs.audit.restoring import mark_restored
from handoffs.domain.callers import SYSTEM
from tests.cast import apply
from tests.gate.helpers import ok, vote
from tests.gate.office import Office, stages

SPEC = """
workflow: office
agent_roles:
  - role_id: agent
    owned_units: [assess, pay]
    tool_authorities: [{tool_id: send, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: claim
        step: assess
        trigger: amount > 100
        payload_to_human: [amount]
        resume_branch: pay
        stages: [{id: clerk, sla_ref: Clerks - 1 h}, {id: lead, sla_ref: Leads - 1 h}]
  - role_id: boss
"""
LEADS_ALONE = SPEC.replace("{id: clerk, sla_ref: Clerks - 1 h}, ", "")


def test_a_call_that_waits_for_an_owed_handoffs_team_moves_with_that_handoff(api):
    office = Office(api, SPEC)
    office.bot.take("assess", {"amount": 900})
    id = office.bot.call("send")["handoff"]
    assert office.queue(office.clerk) == [id]
    apply(LEADS_ALONE)
    assert (office.queue(office.clerk), office.queue(office.lead)) == ([], [id])


def test_a_restore_asks_only_the_people_whom_the_current_version_asks(api):
    office = Office(api, SPEC)
    id = office.claim(900)
    ok(vote(office.clerk, id))
    ok(vote(office.lead, id))
    apply(LEADS_ALONE)
    mark_restored(actor=SYSTEM)
    assert stages(office.read(id)) == [("leads", "pending", [])]


def test_an_approved_call_waits_for_an_owed_handoff_once_a_version_says_that_it_must(api):
    asking = "{tool_id: 's*', invocation_rule: human-approval, sla_ref: Board - 1 h}"
    spec = SPEC.replace("{tool_id: send, invocation_rule: confirm}", asking)
    office = Office(api, spec.replace("amount > 100", "amount > 1000"))
    id = office.bot.call("send", {"amount": 900})["handoff"]
    ok(vote(office.director, id))
    apply(spec)
    assert office.bot.resume(id).status_code == 202
    assert {team for team, *_ in stages(office.read(id))} == {"clerks", "leads", "board"}
