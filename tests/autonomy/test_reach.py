"""A person's yes reaches no further than what they saw, and their no outlasts an erasure."""

from uuid import UUID

import pytest

from handoffs.audit.chain import seal_events
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.retention import apply_retention
from roles_app.queries import attention
from roles_app.spec import load
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, EARNED, GRANTED, bags, earn
from tests.gate.helpers import later, ok, ruling, vote
from tests.harness import browser_of

FILE = {"path": "a.txt", "content": "one", "size": 10}
BAGS = {"bags": 1, "booking": "stopped"}
OUTCOMES = "[{id: free, accepts: true}, {id: upgrade, accepts: true}, {id: reject}]"
CHOICE = AIRLINE.replace("resume_branch:", f"outcomes: {OUTCOMES}\n        resume_branch:")


def review_of(desk, tool):
    [review] = ok(desk.get("/handoffs", kind=f"review:{tool}", status="pending"))["items"]
    return review


def stop(how, bot, desk, draws):
    """Returns the handoff on which a person said no to `BAGS`."""
    if how == "reviewed":
        earn(bot, desk)
        draws += [True, False]  # reviewed afterwards, and not picked
        assert ruling(bot.call("add-bags", BAGS)) == EARNED
        ok(vote(desk, handoff := review_of(desk, "add-bags")["id"], "wrong", rationale="No"))
        return handoff
    handoff = bot.call("add-bags", BAGS)["handoff"]
    ok(vote(desk, handoff, "reject" if how == "rejected" else "approve"))
    ok(bot.resume(handoff))
    if how == "corrected":
        ok(desk.post(f"/handoffs/{handoff}/correction", {"reason": "No"}))
    return handoff


def test_a_call_that_a_review_found_wrong_goes_to_a_person_in_that_run(bot, desk, draws):
    stop("reviewed", bot, desk, draws)
    earn(bot, desk)
    assert ruling(bags(bot)) == EARNED
    assert ruling(bot.call("add-bags", BAGS, run_id="other")) == EARNED
    assert ruling(bot.call("add-bags", BAGS)) == ASKS


@pytest.mark.parametrize("how", ["earned", "granted"])
def test_a_repeat_of_its_key_does_not_allow_a_stopped_call(how, bot, desk, draws):
    earn(bot, desk)
    ok(vote(desk, bot.call("save", FILE | {"content": "first"})["handoff"], grant=True))
    call = ("add-bags", BAGS) if how == "earned" else ("save", FILE)
    draws += [True, False]  # reviewed afterwards, and not picked
    first = bot.call(*call, key="same")
    assert ruling(first) == ruling(bot.call(*call, key="same")) == ("allow", how)
    if how == "earned":
        ok(vote(desk, review_of(desk, "add-bags")["id"], "wrong", rationale="No"))
    else:
        ok(vote(desk, bot.call(*call, recommendation={"outcome": "reject"})["handoff"], "reject"))
    assert ruling(bot.call(*call, key="same")) == ("deny", "voided")
    assert ruling(ok(bot.get(f"/tool-calls/{first['id']}"))) == ("deny", "voided")


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ("any: ['*']", "for 1 h. Every value in the request can be anything. You can revoke"),
        ("at_most: ['*']", "for 1 h. Every value can be no larger than"),
        ("any: ['*'], at_most: [size]", "below 0. All else can be anything. You can revoke"),
        ("any: ['*.note']", "for 1 h. Every “Note” can be anything. All else"),
    ],
)
def test_the_button_says_what_a_star_in_a_path_covers(terms, said, bot):
    cast.apply(AIRLINE.replace("any: [content], at_most: [size]", terms))
    handoff = bot.call("save", FILE)["handoff"]
    browser = browser_of(cast.make_user("desk@example.org", "desk"))
    assert said in browser.get(f"/handoffs/{handoff}/").text


@pytest.mark.parametrize("how", ["rejected", "corrected", "reviewed", "approved"])
def test_erasing_a_stopped_request_does_not_let_it_through(how, bot, desk, draws):
    handoff = stop(how, bot, desk, draws)
    erase_handoffs([UUID(handoff)], actor="admin", reason="Asked")
    earn(bot, desk, 2 if how == "approved" else 3)
    ok(vote(desk, bot.call("save", FILE)["handoff"], grant=True))
    assert ruling(bot.call("save", FILE)) == GRANTED
    assert ruling(bot.call("add-bags", BAGS, run_id="other")) == EARNED
    assert ruling(bot.call("add-bags", BAGS)) == (EARNED if how == "approved" else ASKS)


def test_retention_does_not_end_spot_checks_in_a_run_that_goes_on(bot, desk, draws, settings):
    settings.RETENTION_DAYS, settings.RECORD_DAYS = 30, 0
    handoff = stop("rejected", bot, desk, draws)
    earn(bot, desk)
    with later(days=31):
        apply_retention()
        assert ok(desk.get(f"/handoffs/{handoff}"))["payload"] is None
        assert ruling(bags(bot)) == EARNED


def test_deleting_old_records_keeps_what_an_agent_earned_and_owes(bot, desk, draws, settings):
    settings.RETENTION_DAYS = settings.RECORD_DAYS = 30
    for _ in range(3):
        ok(vote(desk, handoff := bags(bot)["handoff"]))
        ok(bot.resume(handoff))
    draws += [False, True]
    ok(bot.post(f"/handoffs/{bags(bot)['handoff']}/cancel", {}))
    seal_events()
    with later(days=31):
        apply_retention()
        assert desk.get(f"/handoffs/{handoff}").status_code == 404
        earn(bot, desk)
        assert ruling(bags(bot)) == EARNED


def test_a_grant_covers_only_the_version_of_the_agent_that_was_approved(bot, desk):
    ok(vote(desk, bot.call("save", FILE, agent_version="1")["handoff"], grant=True))
    assert ruling(bot.call("save", FILE, agent_version="1")) == GRANTED
    assert ruling(bot.call("save", FILE, agent_version="2")) == ASKS
    assert ruling(bot.call("save", FILE)) == ASKS


def test_each_accepting_outcome_is_earned_by_itself_and_all_are_lost_together(bot, desk, draws):
    cast.apply(CHOICE)
    fees = iter(range(50))

    def advise(outcome, answer=None):
        fee, advice = next(fees), {"outcome": outcome}
        id = bot.ask("change-flight", {"fee": fee}, recommendation=advice, run_id=f"r{fee}")
        status = ok(bot.get(f"/handoffs/{id}"))["status"]
        if status == "pending":
            ok(vote(desk, id, answer or outcome))
        return status

    for outcome in ("free", "upgrade"):
        assert [advise(outcome) for _ in range(3)] == ["pending", "pending", "accepted"]
    assert advise("free") == "accepted"
    draws.append(True)
    assert advise("upgrade", "reject") == "pending"
    assert [advise(each) for each in ("free", "upgrade") * 2] == ["pending"] * 4
    assert advise("free") == "accepted"


def test_a_trial_counts_each_outcome_that_the_agent_advised(bot, desk):
    cast.apply(CHOICE.replace("after: 2", "after: 99"))
    for advice, answer in [("free", "free")] * 2 + [("upgrade", "upgrade"), ("upgrade", "free")]:
        id = bot.ask("change-flight", {"fee": 1}, recommendation={"outcome": advice})
        ok(vote(desk, id, answer))
    [tried] = attention.proposals(
        load(CHOICE.encode(), name="x").spec, attention.recent_decisions()
    )
    assert (tried.trial.calls, tried.trial.saved, tried.trial.let_through) == (4, 0, [])


def test_the_page_of_a_review_does_not_say_that_the_call_was_stopped(bot, desk, manager):
    cast.apply(AIRLINE.replace("- tool_id: look-up", "- tool_id: look-*"))
    bot.call("look-around", {"n": 1})
    review = review_of(desk, "look-*")
    assert review["context"] == {"tool": "look-around"}
    ok(vote(desk, review["id"], "wrong", rationale="No"))
    page = browser_of(manager).get(f"/handoffs/{review['id']}/").text
    assert "The call has not been undone." in page
    assert "may not go ahead" not in page
    assert "tells the agent" not in page


def test_a_review_after_the_fact_does_not_say_that_the_agent_takes_part(bot, desk):
    bot.call("look-up", {"booking": 1})
    [review] = ok(desk.get("/queue"))["items"]
    browser = browser_of(cast.make_user("other@example.org", "desk"))
    page = browser.get(f"/handoffs/{review['id']}/").text
    assert "the agent reads it" not in page
    assert "Handrail picked this call for Desk to review" in page


@pytest.mark.parametrize("tool", ["add-bags", "save"])
def test_a_review_under_a_pattern_counts_once_the_spec_names_its_tool(tool, bot, desk, draws):
    pattern = f"{tool[:2]}*"
    sample = "review_sample: {rate: 100%, sla_ref: Desk - 8 h}"
    rule = f"{{tool_id: '{pattern}', invocation_rule: auto, {sample}}}"
    cast.apply(
        f"{{workflow: airline, agent_roles: [{{role_id: agent, tool_authorities: [{rule}]}}]}}"
    )
    arguments = BAGS if tool == "add-bags" else FILE
    assert bot.call(tool, arguments)["verdict"] == "allow"
    cast.apply(AIRLINE)

    def trust():
        if tool == "add-bags":
            earn(bot, desk)
        else:
            ok(vote(desk, bot.call(tool, FILE | {"content": "other"})["handoff"], grant=True))

    trust()
    ok(vote(desk, review_of(desk, pattern)["id"], "wrong", rationale="No"))
    trust()  # people are asked, so the count has started again, or the grant is revoked
    assert ruling(bot.call(tool, arguments)) == ASKS
