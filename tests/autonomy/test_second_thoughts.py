"""What a plan or a grant may still do, and what the page says, once a person has disagreed."""

import re

import pytest

from handoffs.actions.sweeping import sweep
from roles_app.models import PlanState
from roles_app.queries import attention
from roles_app.spec import load
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, GRANTED, bags, earn, standing
from tests.gate.helpers import later, ok, problem, ruling, vote
from tests.harness import browser_of

FILE = {"path": "a.txt", "content": "one", "size": 10}
APPROVE = {"recommendation": {"outcome": "approve"}}
OWING = (
    AIRLINE.replace("steps:", "steps:\n  - {id: quote}\n  - {id: notify}")
    .replace("owned_units: [rebook]", "owned_units: [quote, notify, rebook]")
    .replace("resume_branch:", "step: quote\n        trigger: fee > 0\n        resume_branch:")
    .replace(
        "tool_authorities:",
        "tool_authorities:\n      - {tool_id: 'text*', invocation_rule: confirm}",
    )
)


def change(bot, fee, **fields):
    sent = {"kind": "change-flight", "payload": {"fee": fee}, **fields}
    return ok(bot.send("/handoffs", **sent), 201)


def earn_changes(bot, desk):
    for fee in (1, 2):
        ok(vote(desk, change(bot, fee, run_id="earlier", **APPROVE)["id"]))


def test_an_earned_acceptance_is_no_use_once_a_person_rejects_the_same_request(bot, desk, draws):
    earn_changes(bot, desk)
    earned, other = change(bot, 3, **APPROVE), change(bot, 4, run_id="other", **APPROVE)
    ok(vote(desk, change(bot, 3)["id"], "reject"))
    assert ok(bot.resume(earned["id"]), 202)["status"] == "pending"
    assert ok(bot.resume(other["id"]))["decision"]["decision_origin"] == "earned"


@pytest.mark.parametrize("is_resumed", [False, True])
def test_an_earned_acceptance_that_lapses_unused_settles_nothing(
    is_resumed, api, bot, desk, manager, draws
):
    cast.apply(OWING)
    earn_changes(bot, desk)
    bot.take("quote", {"fee": 3})
    earned = change(bot, 3, **APPROVE)
    if is_resumed:
        ok(bot.resume(earned["id"]))
    ok(api(manager).post("/autonomy/change-flight/reset"))
    verdicts = bot.call("text", {"fee": 3})["verdict"], bot.step("notify")["verdict"]
    assert verdicts == (("allow", "allow") if is_resumed else ("pending", "deny"))
    if not is_resumed:
        ok(bot.resume(earned["id"]), 202)
        ok(vote(desk, earned["id"]))
        assert bot.step("notify")["verdict"] == "allow"


def test_an_earned_acceptance_that_lapses_after_a_call_allows_nothing_more(
    api, bot, desk, manager, draws
):
    cast.apply(OWING)
    earn_changes(bot, desk)
    bot.take("quote", {"fee": 3})
    earned = change(bot, 3, **APPROVE)
    assert bot.call("text", {"fee": 3})["verdict"] == "allow"
    ok(api(manager).post("/autonomy/change-flight/reset"))
    assert bot.call("text-again", {"fee": 3})["verdict"] == "pending"
    assert problem(bot.resume(earned["id"])) == (409, "approval_voided")
    ok(vote(desk, change(bot, 3)["id"]))
    assert bot.step("notify")["verdict"] == "allow"


def test_an_earned_handoff_that_a_person_then_decides_counts_as_reviewed(
    api, bot, desk, manager, draws
):
    earn_changes(bot, desk)
    kept, lapsed = change(bot, 3, **APPROVE)["id"], change(bot, 4, **APPROVE)["id"]
    ok(bot.resume(kept))
    ok(api(manager).post("/autonomy/change-flight/reset"))
    ok(bot.resume(lapsed), 202)
    ok(vote(desk, lapsed))
    now = standing(bot, "change-flight")
    assert [now[key] for key in ("streak", "reviewed", "unreviewed")] == [0, 3, 1]
    page = browser_of(manager).get(f"/autonomy/unreviewed/{PlanState.objects.get().id}/").text
    assert (kept in page, lapsed in page) == (True, False)
    assert ">Fee: 3</a>" in page


@pytest.mark.parametrize("how", ["reset", "withdrawn"])
def test_an_earned_handoff_that_goes_to_a_person_has_saved_nothing(
    how, api, bot, desk, manager, draws
):
    earn_changes(bot, desk)
    id = change(bot, 3, **APPROVE)["id"]
    if how == "reset":
        ok(api(manager).post("/autonomy/change-flight/reset"))
    else:
        ok(api(manager).post(f"/handoffs/{id}/withdraw", {"reason": "Too dear"}))
    ok(bot.resume(id), 202)
    assert standing(bot, "change-flight")["unreviewed"] == 0
    ok(bot.post(f"/handoffs/{id}/cancel"))
    assert [standing(bot, "change-flight")[key] for key in ("reviewed", "unreviewed")] == [2, 0]
    page = browser_of(manager).get(f"/autonomy/unreviewed/{PlanState.objects.get().id}/").text
    assert id not in page


def test_an_earned_handoff_that_is_withdrawn_and_then_approved_has_saved_nothing(
    api, bot, desk, manager, draws
):
    earn_changes(bot, desk)
    id = change(bot, 3, **APPROVE)["id"]
    ok(api(manager).post(f"/handoffs/{id}/withdraw", {"reason": "Too dear"}))
    none = 'Saved so far</span><span class="stat-value">0<'
    assert none in browser_of(manager).get("/autonomy/").text
    ok(vote(desk, id))
    assert none in browser_of(manager).get("/autonomy/").text


@pytest.mark.parametrize("how", ["edited", "corrected", "rejected in an undo window"])
def test_finding_fault_with_a_call_that_a_grant_covers_revokes_it(how, bot, desk):
    first, alike = (bot.call("save", FILE | {"content": text})["handoff"] for text in "ab")
    if "undo" in how:
        cast.apply(AIRLINE.replace("editable: [size]", "undo_window: 1 h"))
        first, alike = (bot.call("save", FILE | {"content": text})["handoff"] for text in "cd")
    ok(vote(desk, first, grant=True))
    with later(minutes=61 if "undo" in how else 0):
        sweep()
        assert ruling(bot.call("save", FILE)) == GRANTED
        if how == "corrected":
            ok(vote(desk, alike))
            ok(bot.resume(alike))
            ok(desk.post(f"/handoffs/{alike}/correction", {"reason": "Wrong file"}))
        elif how == "edited":
            ok(vote(desk, alike, edits={"size": 1}))
        else:
            ok(vote(desk, alike, "reject"))
        assert ruling(bot.call("save", FILE)) == ASKS


@pytest.mark.parametrize(
    ("advice", "outcome", "cause"),
    [("reject", "approve", "overruled"), ("approve", "needs-info", "sent_back")],
)
def test_a_restart_is_not_put_down_to_a_rejection_that_nobody_made(
    advice, outcome, cause, bot, desk, draws
):
    earn(bot, desk, times=2)
    handoff = bags(bot, recommendation={"outcome": advice})["handoff"]
    ok(vote(desk, handoff, outcome, rationale="See the booking"))
    assert [standing(bot)[key] for key in ("streak", "restart_cause")] == [0, cause]


def test_a_trial_saves_no_call_that_would_still_go_to_a_person(bot, desk, draws):
    wider = "{tool_id: 'add-*', invocation_rule: human-approval, ask_when: arguments.bags == 2, "
    text = AIRLINE.replace(
        "tool_authorities:", f"tool_authorities:\n      - {wider}sla_ref: Desk - 10 min}}"
    )
    cast.apply(text.replace("after: 3", "after: 99"))
    earn(bot, desk)
    ok(vote(desk, bags(bot, 2)["handoff"]))
    ok(vote(desk, bags(bot, candidates=[{"outcome": "approve"}])["handoff"], candidate=0))
    earn(bot, desk, times=1)
    ok(vote(desk, bags(bot, 2)["handoff"], "reject"))
    earn(bot, desk, times=1)
    [tried] = attention.proposals(load(text.encode(), name="x").spec, attention.recent_decisions())
    assert (tried.trial.calls, tried.trial.let_through) == (8, [])
    assert tried.trial.saved == pytest.approx(0.9)


UNDOABLE = AIRLINE.replace(
    "editable: [size]",
    "editable: [size, content]\n        undo_window: 10 min\n"
    "        autonomy: {after: 99, sample: 10%}\n"
    "        review_sample: {rate: 100%, sla_ref: Desk - 8 h}",
).replace("Desk - 10 min", "Desk - 8 h")


@pytest.mark.parametrize(
    "how", ["corrected", "rejected and cancelled", "reviewed", "reset", "rule changed"]
)
def test_what_revokes_a_grant_does_so_in_its_undo_window_too(how, api, bot, desk, manager):
    cast.apply(UNDOABLE)
    used, waiting, granting = (bot.call("save", FILE | {"content": c})["handoff"] for c in "abc")
    ok(vote(desk, used, grant=how == "reviewed"))
    with later(minutes=11):
        sweep()
        ok(bot.resume(used))
        ok(vote(desk, granting, grant=True))
        if how == "corrected":
            ok(desk.post(f"/handoffs/{used}/correction", {"reason": "Wrong file"}))
        elif how == "rejected and cancelled":
            ok(vote(desk, waiting, "reject"))
            ok(bot.post(f"/handoffs/{waiting}/cancel"))
        elif how == "reviewed":
            assert ruling(bot.call("save", FILE | {"content": "d"})) == GRANTED
            [review] = ok(desk.get("/handoffs", kind="review:save"))["items"]
            ok(vote(desk, review["id"], "wrong", rationale="Wrong file"))
        elif how == "reset":
            ok(api(manager).post("/autonomy/save/reset"))
        else:
            cast.apply(UNDOABLE.replace("max_uses: 5", "max_uses: 4"))
            cast.apply(UNDOABLE)
    with later(minutes=22):
        sweep()
        assert ok(bot.resume(granting))["status"] == "accepted"
        assert ruling(bot.call("save", FILE)) == ASKS


@pytest.mark.parametrize("grants_again", [False, True])
def test_only_the_vote_that_becomes_final_gives_a_grant(grants_again, bot, desk):
    cast.apply(UNDOABLE)
    id = bot.call("save", FILE)["handoff"]
    ok(vote(desk, id, grant=True))
    ok(desk.post(f"/handoffs/{id}/withdraw", {}))
    ok(vote(desk, id, grant=grants_again, edits={"content": "two"}))
    assert ruling(bot.call("save", FILE | {"content": "early"})) == ASKS
    assert ok(desk.get("/grants"))["items"] == []
    with later(minutes=11):
        sweep()
        assert ruling(bot.call("save", FILE | {"content": "b"})) == (
            GRANTED if grants_again else ASKS
        )


def test_a_vote_that_another_team_must_complete_gives_no_grant(api, bot, desk):
    cast.apply(UNDOABLE)
    id = bot.call("save", FILE)["handoff"]
    ok(vote(desk, id, grant=True))
    wider = "{tool_id: 'sav*', invocation_rule: human-approval, ask_when: arguments.size > 5, "
    rules = f"tool_authorities:\n      - {wider}sla_ref: Audit - 8 h}}"
    cast.apply(UNDOABLE.replace("tool_authorities:", rules))
    with later(minutes=11):
        sweep()
        auditor = api(cast.make_user("auditor@example.org", "audit"))
        ok(vote(auditor, id, digest=ok(auditor.get(f"/handoffs/{id}"))["digest"]))
    with later(minutes=22):
        sweep()
        assert ok(bot.resume(id))["status"] == "accepted"
        assert ruling(bot.call("save", FILE | {"size": 1})) == ASKS


@pytest.mark.parametrize("before", ["description: No grants yet", "grants: {any: [content]}"])
def test_rejecting_a_call_from_an_earlier_version_revokes_a_grant_that_covers_it(before, bot, desk):
    terms = "grants: {any: [content], at_most: [size], max_uses: 5, max_time: 1 h}"
    cast.apply(AIRLINE.replace(terms, before))
    waiting = bot.call("save", FILE | {"content": "a"})["handoff"]
    cast.apply(AIRLINE)
    ok(vote(desk, bot.call("save", FILE | {"content": "b"})["handoff"], grant=True))
    assert ruling(bot.call("save", FILE)) == GRANTED
    ok(vote(desk, waiting, "reject"))
    assert ruling(bot.call("save", FILE)) == ASKS


@pytest.mark.parametrize("is_within", [False, True])
def test_rejecting_a_request_from_before_the_plan_starts_the_count_again(
    is_within, bot, desk, draws
):
    cast.apply(re.sub(r" +autonomy: .*\n", "", AIRLINE))
    number = 1 if is_within else 9
    waiting = bags(bot, number)["handoff"], change(bot, number * 10, **APPROVE)["id"]
    cast.apply(AIRLINE)
    earn(bot, desk)
    earn_changes(bot, desk)
    for id in waiting:
        ok(vote(desk, id, "reject"))
    streaks = [standing(bot, id)["streak"] for id in ("add-bags", "change-flight")]
    assert streaks == ([0, 0] if is_within else [3, 2])
