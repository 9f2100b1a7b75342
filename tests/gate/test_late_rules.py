"""Rules that come to bear on a handoff only after it has opened."""

import pytest

from roles_app.actions.applying import EndsPendingWork
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, vote

REFUNDS = """
workflow: refunds
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: refund, invocation_rule: human-approval, editable: [amount], sla_ref: Clerks - 1h}
      - tool_id: "re*"
        invocation_rule: human-approval
        ask_when: arguments.amount > 100
        undo_window: 1 h
        sla_ref: TEAM - 1 h
"""


@pytest.mark.parametrize("team", ["Clerks", "Board"])
def test_an_edit_brings_the_undo_window_of_the_rule_that_it_falls_under(api, team):
    apply(REFUNDS.replace("TEAM", team))
    bot, clerk = Bot(api, "refunds", "agent"), api(make_user("c@example.org", "clerks"))
    small, raised = (bot.call("refund", {"amount": n})["handoff"] for n in (1, 2))
    assert ok(vote(clerk, small, edits={"amount": 50}))["status"] == "accepted"
    after = ok(vote(clerk, raised, edits={"amount": 500}))
    if team == "Board":
        after = ok(vote(api(make_user("b@example.org", "board")), raised, digest=after["digest"]))
    assert after["final_at"]
    ok(bot.resume(raised), 202)


WIRES = """
workflow: wires
steps:
  - {id: draft, next: [send]}
  - {id: send, class: unsafe-to-automate}
agent_roles:
  - role_id: agent
    owned_units: [draft]
    hitl_handoffs:
      - handoff_id: large
        step: draft
        trigger: amount > 1000
        payload_to_human: [amount]
        resume_branch: send
        sla_ref: Board - 1 h
  - {role_id: cashiers, accountability_attribution: human, owned_units: [send]}
"""
TIGHTER = WIRES.replace("1000", "100")


def drafted(api, amount):
    apply(WIRES)
    bot = Bot(api, "wires", "agent")
    bot.take("draft", {"amount": amount})
    return bot, api(make_user("c@example.org", "cashiers", "board"))


def test_a_version_that_locks_a_persons_step_cancels_the_request_to_take_it(api):
    bot, person = drafted(api, 900)
    handoff = bot.ask("step:send", {"amount": 900})
    with pytest.raises(EndsPendingWork):
        apply(TIGHTER)
    apply(TIGHTER, end_pending=True)
    assert ok(person.get(f"/handoffs/{handoff}"))["void"]["code"] == "spec_changed"
    assert problem(vote(person, handoff, "done")) == (409, "already_ended")
    ok(vote(person, bot.ask("large", {"amount": 900})))
    assert ok(vote(person, bot.ask("step:send", {"amount": 900}), "done"))["status"] == "accepted"


@pytest.mark.parametrize("amount", [20, 9000])
def test_a_persons_step_that_the_new_version_would_allow_stays(api, amount):
    bot, person = drafted(api, amount)
    if amount > 1000:
        ok(vote(person, bot.ask("large", {"amount": amount})))
    handoff = bot.ask("step:send", {"amount": amount})
    apply(TIGHTER)
    assert ok(vote(person, handoff, "done"))["status"] == "accepted"


def test_nobody_is_left_to_take_a_step_whose_approval_was_marked_as_wrong(api):
    bot, person = drafted(api, 9000)
    ok(vote(person, approval := bot.ask("large", {"amount": 9000})))
    handoff = bot.ask("step:send", {"amount": 9000})
    ok(person.post(f"/handoffs/{approval}/correction", {"reason": "The wrong account"}))
    assert ok(person.get(f"/handoffs/{handoff}"))["status"] == "cancelled"


def test_a_persons_step_must_have_what_the_reviewer_could_edit(api):
    bot, person = drafted(api, 9000)
    apply(WIRES.replace("[amount]", "[amount, {name: iban, editable: true}]"))
    ok(vote(person, bot.ask("large", {"amount": 9000, "iban": "A"})))
    other = bot.send("/handoffs", kind="step:send", payload={"amount": 9000, "account": "B"})
    assert problem(other) == (409, "not_as_approved")
    assert "iban" in other.data["detail"]
    bot.ask("step:send", {"amount": 9000, "iban": "A"})
