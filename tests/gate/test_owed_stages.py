"""Whom a `confirm` call waits for while a handoff with stages is owed."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, vote

SPEC = """
workflow: refunds
steps:
  - {id: assess, irreversible: false}
  - {id: pay, irreversible: false}
agent_roles:
  - role_id: agent
    owned_units: [assess, pay]
    tool_authorities: [{tool_id: mail, invocation_rule: confirm}]
    hitl_handoffs:
      - handoff_id: large
        step: assess
        trigger: risk > 1
        payload_to_human: [amount]
        resume_branch: pay
        stages:
          - {id: clerk, when: amount <= 500, sla_ref: Clerks - 1 h}
          - {id: lead, when: amount > 600, sla_ref: Leads - 1 h}
          - {id: board, when: amount > 2000, sla_ref: Board - 1 h}
          - {id: rest, otherwise: true, sla_ref: Leads - 1 h}
"""
EVERY_TEAM = ["clerks", "leads", "board"]


@pytest.fixture
def bot(api):
    apply(SPEC)
    return Bot(api, "refunds", "agent")


def teams(bot, check):
    return [stage["team"] for stage in ok(bot.get(f"/handoffs/{check['handoff']}"))["stages"]]


@pytest.mark.parametrize("stated_in", ["result", "step", "call"])
@pytest.mark.parametrize(
    ("facts", "needed"),
    [
        ({"amount": 200}, ["clerks"]),
        ({"amount": 550}, ["leads"]),
        ({"amount": 5000}, ["leads", "board"]),
        ({"amount": "200"}, EVERY_TEAM),
        ({}, EVERY_TEAM),
    ],
)
def test_it_needs_the_stages_that_the_stated_facts_give(bot, stated_in, facts, needed):
    facts = {"risk": 2, **facts}
    if stated_in == "result":
        bot.take("assess", facts)
    elif stated_in == "step":
        bot.step("assess", facts)
    assert teams(bot, bot.call("mail", facts=facts if stated_in == "call" else {})) == needed


def test_stating_a_smaller_amount_later_sheds_no_stage(api, bot):
    small = {"risk": 2, "amount": 200}
    bot.take("assess", {"risk": 2, "amount": 5000})
    bot.take("assess", small)
    check = bot.call("mail", facts=small)
    assert teams(bot, check) == EVERY_TEAM
    for team in EVERY_TEAM:
        assert bot.resume(check["handoff"]).status_code == 202
        ok(vote(api(make_user(f"{team}@example.org", team)), check["handoff"]))
    ok(bot.resume(check["handoff"]))


def test_its_stages_stay_when_the_owed_handoff_is_accepted(api, bot):
    clerk = api(make_user("clerk@example.org", "clerks"))
    bot.take("assess", {"risk": 2, "amount": 200})
    check = bot.call("mail")
    ok(vote(clerk, bot.ask("large", {"amount": 200})))
    assert ok(vote(clerk, check["handoff"]))["status"] == "accepted"


def test_it_keeps_the_other_teams_and_the_barred_people_of_the_owed_stage(api, bot):
    spec = SPEC.replace(
        "Clerks - 1 h", "Clerks - 1 h, also: [leads], not_by: {fields: [applicant]}"
    )
    apply(spec.replace("[amount]", "[amount, applicant]"))
    ann, bo, lead = (
        api(make_user(f"{name}@example.org", team))
        for name, team in (("ann", "clerks"), ("bo", "clerks"), ("lee", "leads"))
    )
    bot.take("assess", {"risk": 2, "amount": 200})
    assert bot.call("mail")["code"] == "handoff_owed"
    bot.ask("large", {"amount": 200, "applicant": "bo@example.org"})
    handoff = bot.call("mail", facts={"applicant": "ann@example.org"})["handoff"]
    assert vote(ann, handoff).status_code == vote(bo, handoff).status_code == 403
    assert ok(vote(lead, handoff))["status"] == "accepted"
    ok(bot.resume(handoff))


@pytest.mark.parametrize("trigger", ["risk > 1", "always"])
@pytest.mark.parametrize("field", ["amount", "{name: amount, editable: true}"])
def test_a_step_must_state_a_value_that_chose_other_stages_than_was_assessed(
    bot, api, trigger, field
):
    apply(SPEC.replace("risk > 1", trigger).replace("[amount]", f"[{field}]"))
    bot.take("assess", {"risk": 2, "amount": 5000})
    ok(vote(api(make_user("clerk@example.org", "clerks")), bot.ask("large", {"amount": 200})))
    assert bot.step("pay")["code"] == "not_as_approved"
    assert bot.step("pay", {"amount": 200})["verdict"] == "allow"


@pytest.mark.parametrize("trigger", ["risk > 1", "always"])
def test_a_call_cannot_pass_the_stages_of_its_own_amount(bot, api, trigger):
    spec = SPEC.replace("[amount]", "[{name: amount, editable: true}]")
    apply(spec.replace("risk > 1", trigger))
    bot.take("assess", {"risk": 2, "amount": 200})
    assert teams(bot, bot.call("mail", {"amount": 5000})) == EVERY_TEAM
    ok(vote(api(make_user("clerk@example.org", "clerks")), bot.ask("large", {"amount": 200})))
    assert "board" in teams(bot, bot.call("mail", {"amount": 5000}))
    assert bot.call("mail", {"amount": 200})["verdict"] == "allow"


@pytest.mark.parametrize(
    ("risk", "old", "new"),
    [(1, "risk > 1", "risk > 0"), (1, "risk > 1", "always"), (2, "id: large", "id: big")],
)
def test_a_new_trigger_holds_calls_about_what_was_already_assessed(bot, api, risk, old, new):
    bot.take("assess", {"risk": risk, "amount": 200})
    apply(SPEC.replace(old, new))
    assert bot.call("mail")["verdict"] == "pending"
    id = bot.ask("big" if "big" in new else "large", {"amount": 200})
    ok(vote(api(make_user("clerk@example.org", "clerks")), id))
    assert bot.call("mail")["verdict"] == "allow"


@pytest.mark.parametrize(
    ("new", "verdict"), [("Clerks - 1 h, approvals: 2", "pending"), ("Clerks - 2 h", "allow")]
)
def test_a_resumed_acceptance_must_have_the_people_of_today(bot, api, new, verdict):
    bot.take("assess", {"risk": 2, "amount": 200})
    id = bot.ask("large", {"amount": 200})
    ok(vote(api(make_user("clerk@example.org", "clerks")), id))
    ok(bot.resume(id))
    apply(SPEC.replace("Clerks - 1 h", new))
    assert bot.call("mail", {"amount": 200})["verdict"] == verdict


@pytest.mark.parametrize(("amount", "status"), [(300, 200), (5000, 409)])
def test_an_approved_call_is_void_once_the_run_owes_a_further_stage(api, bot, amount, status):
    bot.take("assess", {"risk": 2, "amount": 200})
    held = bot.call("mail")["handoff"]
    ok(vote(api(make_user("clerk@example.org", "clerks")), held))
    bot.take("assess", {"risk": 2, "amount": amount})
    assert bot.resume(held).status_code == status


REFUNDING = SPEC.replace(
    "mail, invocation_rule: confirm",
    "refund, invocation_rule: human-approval, editable: [risk], sla_ref: Clerks - 1 h",
)


@pytest.mark.parametrize(("applicant", "status"), [("bo", 200), ("ann", 409)])
def test_an_approved_call_is_void_once_the_run_owes_a_handoff_that_bars_its_approver(
    api, bot, applicant, status
):
    barring = "[amount, applicant]\n        not_by: {fields: [applicant]}"
    apply(REFUNDING.replace("[amount]", barring))
    case = {"amount": 200, "applicant": f"{applicant}@example.org"}
    held = bot.call("refund", case)["handoff"]
    ok(vote(api(make_user("ann@example.org", "clerks")), held))
    bot.take("assess", case | {"risk": 2})
    assert bot.resume(held).status_code == status


def test_a_held_call_that_is_edited_to_below_the_trigger_needs_no_further_stage(api, bot):
    apply(REFUNDING)
    held = bot.call("refund", {"risk": 2, "amount": 200})["handoff"]
    ok(vote(api(make_user("clerk@example.org", "clerks")), held, edits={"risk": 0}))
    assert ok(bot.resume(held))["resume"]["payload"] == {"risk": 0, "amount": 200}
