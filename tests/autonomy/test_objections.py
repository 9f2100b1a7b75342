"""Plans, grants and fallbacks, together with the ways in which a person says "not this one"."""

import pytest

from handoffs import clock
from handoffs.models import Site
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, EARNED, GRANTED, bags, earn, standing
from tests.gate.helpers import later, ok, problem, ruling, vote

FILE = {"path": "a.txt", "content": "one", "size": 10}
WHY = {"reason": "Not so fast"}
HELD = "slas:\n  desk: {team: desk, within: 10 min, expire_after: 20 min, max_hold: 1 h}\n"
SPEC = HELD + AIRLINE.replace("Desk - 10 min", "desk")
STOPS = ["withdrawn", "corrected", "questioned", "held"]


def stop(how, bot, desk, handoff):
    if how == "questioned":
        assert desk.post(f"/handoffs/{handoff}/questions", {"text": "Why?"}).is_success
    elif how == "held":
        ok(desk.post(f"/handoffs/{handoff}/hold", WHY))
    elif how == "withdrawn":
        ok(vote(desk, handoff))
        ok(desk.post(f"/handoffs/{handoff}/withdraw", WHY))
    else:
        ok(vote(desk, handoff))
        ok(bot.resume(handoff, key="first"))
        ok(desk.post(f"/handoffs/{handoff}/correction", WHY))


def test_a_grant_covers_no_call_that_a_person_has_stopped(bot, desk):
    cast.apply(SPEC)
    calls = {how: FILE | {"content": how} for how in [*STOPS, "untouched"]}
    asked = {how: bot.call("save", calls[how], answers_questions=True)["handoff"] for how in calls}
    granting = bot.call("save", FILE)["handoff"]
    for how in STOPS:
        stop(how, bot, desk, asked[how])
    ok(vote(desk, granting, grant=True))
    for how in STOPS:
        assert ruling(bot.call("save", calls[how])) == ASKS, how
    assert ruling(bot.call("save", calls["untouched"])) == GRANTED


@pytest.mark.parametrize("cancels", [False, True])
def test_a_grant_covers_no_call_whose_rejection_is_in_its_undo_window(cancels, bot, desk):
    cast.apply(SPEC.replace("editable: [size]", "undo_window: 10 min"))
    other = FILE | {"content": "other"}
    handoff = bot.call("save", other)["handoff"]
    first = bot.call("save", FILE)["handoff"]
    ok(vote(desk, handoff, "reject"))  # before the grant's vote, so that this does not revoke it
    if cancels:
        ok(bot.post(f"/handoffs/{handoff}/cancel", {}))
    ok(vote(desk, first, grant=True))
    assert ruling(bot.call("save", FILE)) == ASKS
    with later(minutes=11):  # with no sweep, the rejection is still only a vote
        ok(bot.resume(first))
        assert ruling(bot.call("save", other)) == ASKS
        assert ruling(bot.call("save", FILE)) == GRANTED


def test_asking_again_does_not_bring_back_a_fallback(bot, desk):
    cast.apply(
        SPEC.replace("autonomy: {when: fee < 50, after: 2, sample: 10%}", "on_expiry: approve")
    )
    runs = [how if how == "corrected" else "r" for how in [*STOPS, None]]  # it stops its whole case
    for fee, how in enumerate([*STOPS, None]):
        handoff = bot.ask("change-flight", {"fee": fee}, answers_questions=True, run_id=runs[fee])
        if how:
            stop(how, bot, desk, handoff)
        if how != "corrected":
            ok(bot.post(f"/handoffs/{handoff}/cancel", {}))
    again = [bot.ask("change-flight", {"fee": fee}, run_id=run) for fee, run in enumerate(runs)]
    with later(hours=1):
        Site.objects.update_or_create(defaults={"swept_at": clock.now(), "recovered_at": None})
        assert [bot.resume(id).data["status"] for id in again] == [*["expired"] * 4, "accepted"]


def test_a_rejection_ends_spot_checks_even_where_a_policy_asked_too(bot, desk, draws):
    policy = (
        "      - id: pairs\n        type: confirmation_required\n"
        "        rules: [{target: {pattern: add-bags}, condition: arguments.bags >= 2}]\n"
    )
    cast.apply(AIRLINE + policy)
    earn(bot, desk)
    ok(vote(desk, bags(bot, 4)["handoff"], "reject"))  # outside the plan's `when`
    assert ruling(bags(bot)) == EARNED
    ok(vote(desk, bags(bot, 2)["handoff"], "reject"))
    assert ruling(bags(bot)) == ASKS


def test_a_resume_is_not_repeated_after_a_correction(bot, desk):
    handoff = bot.call("save", FILE)["handoff"]
    stop("corrected", bot, desk, handoff)
    assert problem(bot.resume(handoff, key="first")) == (409, "approval_voided")


def test_a_vote_that_survives_a_new_version_can_be_withdrawn(bot, desk):
    rule = "sla_ref: Desk - 10 min\n        editable: [amount, user_id]"
    first = "{id: first, sla_ref: Desk - 10 min}"
    cast.apply(AIRLINE.replace(rule, f"stages: [{first}]"))
    handoff = bot.call("certificate", {"amount": 250, "user_id": "ann"})["handoff"]
    ok(vote(desk, handoff))
    cast.apply(AIRLINE.replace(rule, f"stages: [{first}, {{id: next, sla_ref: Leads - 1 h}}]"))
    assert ok(desk.get(f"/handoffs/{handoff}"))["stage"] == "next"
    assert ok(desk.post(f"/handoffs/{handoff}/withdraw", WHY))["stage"] == "first"


TRIGGERED = SPEC.replace(
    "payload_to_human: [{name: fee, editable: true}]",
    "trigger: fee > 10\n        payload_to_human: [booking, {name: fee, editable: true}]",
).replace(
    "    hitl_handoffs:", "      - {tool_id: move, invocation_rule: confirm}\n    hitl_handoffs:"
)
ADVICE = {"outcome": "approve", "rationale": "It is cheap", "confidence_band": "high"}


def change_flight(bot, booking, fee=20, **fields):
    payload = {"booking": booking, "fee": fee}
    return bot.ask("change-flight", payload, recommendation=ADVICE, **fields)


@pytest.fixture
def trusted(bot, desk, draws):
    cast.apply(TRIGGERED)
    for booking in "ab":
        ok(vote(desk, change_flight(bot, booking, run_id=booking)))
    return bot


@pytest.mark.parametrize("how", ["withdrawn", "questioned", "held"])
def test_a_plan_frees_no_held_call_that_a_person_has_stopped(how, trusted, desk):
    move = {"booking": "c", "fee": 20}
    held = trusted.call("move", move, answers_questions=True)["handoff"]
    stop(how, trusted, desk, held)
    ok(trusted.post(f"/handoffs/{held}/cancel", {}))
    ok(trusted.resume(change_flight(trusted, "other")))
    ok(trusted.resume(change_flight(trusted, "c")), 202)
    assert trusted.call("move", move)["verdict"] == "pending"


def test_a_question_stops_nothing_once_the_held_call_is_approved(trusted, desk):
    held = trusted.call("move", {"booking": "c", "fee": 20}, answers_questions=True)["handoff"]
    stop("questioned", trusted, desk, held)
    ok(vote(desk, held))
    ok(trusted.resume(change_flight(trusted, "c")))


def test_a_rejected_case_goes_to_a_person_as_it_opens(trusted, desk):
    ok(vote(desk, change_flight(trusted, "c", 50), "reject"))  # outside the plan's `when`
    again = change_flight(trusted, "c", 49)
    assert ok(trusted.get(f"/handoffs/{again}"))["status"] == "pending"


@pytest.mark.parametrize("unreadable", [{"due": "soon"}, {}])
def test_nothing_stands_in_for_a_call_whose_deadline_is_unreadable(unreadable, bot, desk, draws):
    spec = AIRLINE.replace("Desk - 10 min", "dated", 2).replace("[content]", "[content, due]")
    cast.apply("slas: {dated: {team: desk, within: 10 min, due_from: due}}" + spec)
    readable = {"due": None}
    for booking in range(3):
        ok(vote(desk, bot.call("add-bags", readable | {"bags": 1, "booking": booking})["handoff"]))
    ok(vote(desk, bot.call("save", FILE | readable)["handoff"], grant=True))
    for tool, arguments, allowed in ("add-bags", {"bags": 1}, EARNED), ("save", FILE, GRANTED):
        body = {"run_id": "r", "tool": tool, "arguments": arguments | unreadable}
        assert problem(bot.post("/tool-calls", body)) == (422, "invalid")
        assert ruling(bot.call(tool, arguments | readable)) == allowed


def edit_and_take_back(how, bot, desk, handoff, edits):
    ok(vote(desk, handoff, edits=edits))
    if how == "correction":
        ok(bot.resume(handoff))
    ok(desk.post(f"/handoffs/{handoff}/{how}", WHY))


@pytest.mark.parametrize("how", ["withdraw", "correction"])
def test_a_plan_allows_no_call_that_was_stopped_as_edited(how, bot, desk, draws):
    cast.apply(SPEC)
    handoff = bot.call("add-bags", {"bags": 8})["handoff"]
    edit_and_take_back(how, bot, desk, handoff, {"bags": 2})
    earn(bot, desk)
    assert ruling(bot.call("add-bags", {"bags": 2}, run_id="another")) == EARNED
    assert ruling(bot.call("add-bags", {"bags": 2})) == ASKS


@pytest.mark.parametrize("how", ["withdraw", "correction"])
def test_a_grant_covers_no_call_that_was_stopped_as_edited(how, bot, desk):
    cast.apply(SPEC)
    wrong, right = FILE | {"content": "wrong"}, FILE | {"content": "right"}
    edit_and_take_back(
        how, bot, desk, bot.call("save", wrong | {"size": 90})["handoff"], {"size": 10}
    )
    ok(vote(desk, bot.call("save", right | {"size": 90})["handoff"], edits={"size": 10}))
    ok(vote(desk, bot.call("save", FILE)["handoff"], grant=True))
    assert ruling(bot.call("save", right)) == GRANTED
    assert ruling(bot.call("save", wrong)) == ASKS


def find_wrong(desk):
    [review] = (h for h in ok(desk.get("/queue"))["items"] if h["kind"].startswith("review:"))
    ok(vote(desk, review["id"], "wrong", rationale="No"))


def test_a_plan_frees_no_held_call_that_a_review_found_wrong(trusted, desk):
    sample = "review_sample: {rate: 100%, sla_ref: Desk - 8 h}"
    cast.apply(TRIGGERED.replace("rule: confirm}", f"rule: confirm, {sample}}}"))
    move = {"booking": "c", "fee": 20}
    for _ in range(2):
        ok(trusted.resume(change_flight(trusted, "c")))
    assert trusted.call("move", move, key="first")["verdict"] == "allow"
    find_wrong(desk)
    assert ruling(trusted.call("move", move, key="first")) == ("deny", "voided")
    assert standing(trusted, "change-flight")["streak"] == 0
    again = trusted.call("move", move)
    assert ruling(again) == ASKS
    ok(vote(desk, again["handoff"]))
    ok(trusted.resume(again["handoff"]))


@pytest.mark.parametrize(("first", "then"), [([], ["pin"]), (["pin"], [])])
def test_a_call_that_a_review_found_wrong_is_known_whatever_it_masks(first, then, bot, desk, draws):
    arguments = {"bags": 1, "pin": "1234"}
    earn(bot, desk)
    draws.append(True)
    assert ruling(bot.call("add-bags", arguments, masked=first)) == EARNED
    find_wrong(desk)
    earn(bot, desk)
    assert ruling(bot.call("add-bags", arguments, masked=then)) == ASKS
