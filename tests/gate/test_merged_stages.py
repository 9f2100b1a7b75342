"""No second rule, reassignment or edit gives a stage to a team that its own rule leaves out."""

import pytest

from handoffs.actions.sweeping import sweep
from tests.cast import apply
from tests.gate.helpers import later, ok, problem, vote
from tests.gate.office import Office, stages

PLAIN = "sla_ref: Board - 1 h"
STAGED = "stages: [{id: board, sla_ref: Board - 1 h}]"


@pytest.fixture
def office(api):
    return Office(api)


def ask(office, *rules):
    """Applies these rules for `wire`, and gives the id of a handoff for a small one."""
    use(office, *rules)
    return office.bot.call("wire", {"amount": 1})["handoff"]


def use(office, *rules):
    written = ", ".join(
        f"{{tool_id: '{id}', invocation_rule: human-approval, editable: [amount], {rule}}}"
        for id, rule in zip(("wire", "wire*"), rules, strict=False)
    )
    apply(f"""
workflow: office
slas:
  quick: {{team: board, within: 5 min, escalate: [{{to: clerks}}, {{to: leads}}]}}
  slow: {{team: board, within: 1 h, escalate: [{{to: leads}}]}}
agent_roles:
  - {{role_id: {office.bot.agent.roles[0]}, tool_authorities: [{written}]}}
""")


def to_clerks(office, id):
    return office.manager.post(f"/handoffs/{id}/reassign", {"team": "clerks", "reason": "Busy"})


@pytest.mark.parametrize(
    ("other", "teams"), [(PLAIN, ["board"]), ("sla_ref: slow", ["board", "leads"])]
)
def test_a_merged_stage_escalates_only_to_teams_that_both_rules_allow(office, other, teams):
    id = ask(office, "sla_ref: quick", other)
    with later(minutes=6):
        sweep()
        assert problem(vote(office.clerk, id)) == (404, "not_found")
        assert office.read(id)["teams"] == teams


def test_a_stage_that_merges_with_a_plain_rule_is_still_not_reassigned(office):
    assert problem(to_clerks(office, ask(office, PLAIN, STAGED))) == (422, "invalid")


@pytest.mark.parametrize("accepted", [False, True])
def test_a_version_that_declares_its_stage_ends_a_reassignment(office, accepted):
    id = ask(office, PLAIN)
    ok(to_clerks(office, id))
    if accepted:
        ok(vote(office.clerk, id))
    use(office, STAGED)
    again = ok(office.bot.resume(id), 202)
    assert (stages(again), again["teams"]) == ([("board", "pending", [])], ["board"])


def test_an_edit_into_a_declared_stage_ends_a_reassignment(office):
    id = ask(office, PLAIN, f"ask_when: arguments.amount > 500, {STAGED}")
    ok(to_clerks(office, id))
    raised = ok(vote(office.clerk, id, edits={"amount": 900}))
    assert (stages(raised), raised["teams"]) == ([("board", "pending", [])], ["board"])
    assert ok(vote(office.director, id, digest=raised["digest"]))["status"] == "accepted"
