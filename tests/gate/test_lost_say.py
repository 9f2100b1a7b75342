"""Nothing is accepted on the say of someone who may no longer decide it."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, vote

SPEC = """
workflow: permits
agent_roles:
  - role_id: agent
    hitl_handoffs:
      - {handoff_id: check, payload_to_human: [plot], resume_branch: survey, sla_ref: Board - 1 h}
      - handoff_id: sign
        payload_to_human: [{name: floors, editable: true}]
        resume_branch: issue
        not_by: {deciders_of: [check]}
        stages:
          - {id: clerk, sla_ref: Clerks - 1 h, also: [leads]}
          - {id: board, when: floors > 3, sla_ref: Board - 1 h}
"""
TEAMS = {"both": ["clerks", "board"], "clerk": ["clerks"], "lead": ["leads"], "board": ["board"]}


@pytest.fixture
def bot(api):
    apply(SPEC)
    return Bot(api, "permits", "agent")


@pytest.fixture
def people(api, bot):
    return {name: api(make_user(f"{name}@example.org", *teams)) for name, teams in TEAMS.items()}


def agree(person, id, **fields):
    digest = ok(person.get(f"/handoffs/{id}"))["digest"]
    return ok(vote(person, id, digest=digest, **fields))["status"]


@pytest.mark.parametrize("edits_again", [False, True])
def test_a_stage_comes_back_if_whoever_removed_it_is_barred(bot, people, edits_again):
    id = bot.ask("sign", {"floors": 5})
    assert ok(vote(people["both"], id, edits={"floors": 2}))["status"] == "accepted"
    ok(vote(people["both"], bot.ask("check", {"plot": 1})))
    edits = {"edits": {"floors": 3}} if edits_again else {}
    assert agree(people["clerk"], id, **edits) == "pending"
    agree(people["board"], id)
    assert ok(bot.resume(id))["resume"]


def test_a_stage_that_came_back_can_be_removed_by_another_of_its_team(bot, people):
    id = bot.ask("sign", {"floors": 5})
    ok(vote(people["both"], id, edits={"floors": 2}))
    ok(vote(people["both"], bot.ask("check", {"plot": 1})))
    agree(people["clerk"], id)
    ok(vote(people["board"], id, edits={"floors": 1}))
    agree(people["clerk"], id)
    assert ok(bot.resume(id))["resume"]


@pytest.mark.parametrize("floors", [2, 5])
@pytest.mark.parametrize(("voter", "survives"), [("lead", False), ("clerk", True)])
def test_a_vote_goes_when_its_team_is_dropped_from_also(bot, people, floors, voter, survives):
    ok(vote(people[voter], id := bot.ask("sign", {"floors": floors})))
    apply(SPEC.replace(", also: [leads]", ""))
    if not survives:
        ok(bot.resume(id), 202)
        agree(people["clerk"], id)
    if floors == 5:
        agree(people["board"], id)
    assert ok(bot.resume(id))["resume"]


@pytest.mark.parametrize("opened_first", [False, True])
@pytest.mark.parametrize(("editor", "stays_removed"), [("clerk", False), ("both", True)])
def test_a_stage_comes_back_if_it_was_removed_for_a_team_that_also_has_dropped(
    bot, people, editor, stays_removed, opened_first
):
    strict = SPEC.replace("        not_by: {deciders_of: [check]}\n", "")
    lax = strict.replace("floors > 3,", "floors > 3, also: [clerks],")
    apply(strict if opened_first else lax)
    id = bot.ask("sign", {"floors": 5})
    apply(lax)
    assert ok(vote(people[editor], id, edits={"floors": 2}))["status"] == "accepted"
    apply(strict)
    if not stays_removed:
        assert ok(bot.resume(id), 202)["stage"] == "board"
        agree(people["board"], id)
    assert ok(bot.resume(id))["resume"]["payload"] == {"floors": 2}
