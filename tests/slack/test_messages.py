"""What a message shows, to whom, and how it follows its handoff."""

import json
import random
from datetime import timedelta

import pytest

from handoffs import clock
from handoffs.account_actions.people import deactivate_person
from handoffs.accounts.models import User
from handoffs.actions.sweeping import sweep
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.delivery.slack import setup
from handoffs.delivery.slack.models import Post
from handoffs.models import Handoff
from handoffs.queries.decisions import summaries
from handoffs.slack.sending import tidy
from tests.cast import ago
from tests.gate.helpers import ok
from tests.harness import browser_of
from tests.slack.limits import walk
from tests.slack.office import CUSTOMER, status
from tests.slack.users import buttons, inputs, words

EDIT = "Edit or add a reason…"


def is_only_a_link(message):
    sent = json.dumps(message)
    return "/handoffs/" in sent and CUSTOMER not in sent and not buttons(message)


def later(**duration):
    return clock.pretend(clock.now() + timedelta(**duration))


def test_a_message_shows_the_request_why_the_advice_the_time_and_the_outcomes(office):
    advice = {"outcome": "approve", "rationale": "It was late", "confidence_band": "low"}
    office.call(
        "pay",
        {"amount": 420, "to": {"iban": "DE02", "urgent": True}},
        recommendation=advice,
        sources=[{"name": "Orders", "confidence_band": "high"}],
        context={"ticket": 7},
        state={"memory": "private"},
    )
    text = words(office.ann.last)
    for part in (
        *("Why you are asked", "100", "Amount: 420", "To › IBAN: DE02", "To › Urgent: Yes"),
        *("recommends: Approve (low confidence)", "It was late", "Source: Orders", "Ticket: 7"),
        "1 h 59 min left, then goes to Chiefs",
    ):
        assert part in text
    assert "private" not in json.dumps(office.ann.last)
    assert "420" not in office.ann.last["text"]
    assert list(buttons(office.ann.last)) == [
        "Approve",
        "Reject…",
        "Ask for more information…",
        EDIT,
    ]


def test_only_members_of_a_team_that_opted_in_get_anything(office, slack):
    User.objects.filter(email=office.bob.email).update(away_until=clock.now() + timedelta(days=1))
    office.open("audit")
    assert slack.called("chat.postMessage") == []
    office.open()
    assert [len(user.messages) for user in slack.users.values()] == [1, 0, 0, 0]


def test_a_guest_and_someone_who_is_not_in_slack_get_nothing(office, slack):
    office.ann.fields["is_restricted"] = True
    office.bob.email = "robert@example.org"
    office.open()
    assert (slack.called("chat.postMessage"), Post.objects.count()) == ([], 0)


def test_another_teams_values_do_not_follow_an_escalation(office, slack):
    with ago(hours=3):
        office.open("audit", send=False)
    sweep()
    slack.send()
    assert is_only_a_link(office.cho.last)


def test_secrets_stay_masked_in_the_message_and_the_dialog(office, slack):
    arguments = {"amount": 420, "pin": "hunter2", "card": {"number": "4111", "name": "Zoe"}}
    call = office.call("pay", arguments, masked=["pin", "card"])
    office.ann.click(office.ann.last, EDIT)
    assert list(inputs(office.ann.dialog)) == ["Decision", "Amount", "Reason"]
    assert "Pin: **********" in words(office.ann.last)
    office.ann.submit({"Amount": "400"})
    slack.send()
    assert status(call) == "accepted"
    sent = str([arguments.get("blocks") or arguments.get("view") for _, arguments in slack.calls])
    assert not any(f"'{secret}" in sent for secret in ("hunter2", "4111", "Zoe"))


def test_what_an_agent_wrote_stays_plain_text(office):
    hostile = "<!channel> *now* <https://example.org|Approve> :tada:\u202e\nAmount: 1"
    advice = {"outcome": "approve", "rationale": hostile}
    office.open(payload={"note": hostile}, recommendation=advice, context={hostile: hostile})
    holders = [i for i in walk(office.ann.last["blocks"]) if "channel" in str(i.get("text", ""))]
    assert {item["type"] for item in holders} == {"text"}
    framed = [
        i for i in walk(office.ann.last["blocks"]) if i.get("type") == "rich_text_preformatted"
    ]
    assert framed[0]["elements"][0]["text"] == hostile.replace("\u202e", "[U+202E]")


@pytest.mark.parametrize(
    ("kind", "payload", "why"),
    [
        ("refund", {"note": "x" * 11_000}, "too long"),
        ("refund", {"note": list(range(200))}, "too long"),
        ("refund", {"note": [[[[[["deep"]]]]]]}, "too long"),
        ("wreck", {}, "cannot be undone"),
        ("itemise", {}, "answers that a dialog cannot take"),
    ],
)
def test_what_slack_cannot_show_or_ask_has_only_a_link(office, kind, payload, why):
    office.open(kind, payload, run_id="run")
    assert is_only_a_link(office.ann.last)
    assert why in words(office.ann.last)


def test_attachments_and_an_irreversible_tool_have_only_a_link(office):
    file = ok(office.api(office.agent).post("/attachments", files={"file": ("a.txt", b"A")}), 201)
    office.open(attachments=[file["id"]])
    office.call("wire", {"to": CUSTOMER})
    assert [is_only_a_link(message) for message in office.ann.messages] == [True, True]


def test_background_that_cannot_be_shown_whole_leaves_only_a_link(office):
    office.open(context="x" * 12_000)
    office.open(context={"messages": [{"role": "user", "content": "Refund me"}]})
    assert [is_only_a_link(message) for message in office.ann.messages] == [True, True]


def test_a_question_and_a_restore_turn_a_message_into_a_link(office, slack):
    asked = office.open(answers_questions=True)
    office.open()
    office.post(office.bob, asked, "questions", {"text": "Why?"}, 201)
    slack.send()
    assert [is_only_a_link(message) for message in office.ann.messages] == [True, False]
    mark_restored(actor="test")
    assert setup.wanted() is None
    release_hold(actor="test")
    slack.send()
    assert "restored from a backup" in words(office.ann.last)
    assert is_only_a_link(office.ann.last)


def test_a_second_factor_means_links_until_slacks_sign_in_is_accepted(office, slack, settings):
    settings.REQUIRE_SECOND_FACTOR = True
    refund = office.open()
    assert is_only_a_link(office.ann.last)
    setup.accept_sign_in(True, actor="test")
    slack.send()
    office.ann.click(office.ann.last, "Approve")
    assert status(refund) == "accepted"


def test_a_message_with_buttons_shows_every_value_whatever_their_size(office, slack, settings):
    settings.GROUP_SECONDS, pick, seen = 0, random.Random(17), set()
    office.bob.account.teams.clear()
    for _ in range(20):
        letters = pick.choice(["ab", "é<&", "😀", "語"])
        rows = [
            f"{n}-{letters * pick.randint(1, pick.choice([5, 400]))}"
            for n in range(pick.randint(1, pick.choice([4, 70])))
        ]
        office.open(payload={"note": rows}, context=rows[:2])
        message = office.ann.last
        seen.add(is_only_a_link(message))
        if not is_only_a_link(message):
            assert all(f"Note › row {n}: {row}" in words(message) for n, row in enumerate(rows, 1))
            office.ann.click(message, EDIT)
            assert office.ann.dialog
    assert (seen, len(office.ann.messages)) == ({True, False}, 20)


def test_a_message_follows_a_claim_an_escalation_and_a_decision_in_place(office, slack):
    ann, refund = office.ann, office.open()
    office.post(office.bob, refund, "claim")
    slack.send()
    assert ("Claimed by bob@example.org" in words(ann.last), buttons(ann.last)) == (True, {})
    with later(hours=2, minutes=1):
        sweep()
        slack.send()
        assert "escalated to Chiefs" in words(ann.last)
        office.post(office.cho, refund, "decision", {"outcome": "reject", "rationale": "No"})
        slack.send()
    assert "Rejected. cho@example.org chose “Reject”." in words(ann.last)
    assert (len(ann.messages), len(office.cho.messages), buttons(ann.last)) == (1, 1, {})


def test_a_message_follows_a_cancellation_an_expiry_and_a_withdrawal(office, slack):
    cancelled, withdrawn = office.open(), office.open()
    office.post(office.agent, cancelled, "cancel")
    office.post(office.bob, withdrawn, "decision", {"outcome": "approve"})
    slack.send()
    office.post(office.bob, withdrawn, "withdraw", {"reason": "Too hasty"})
    slack.send()
    first, second = office.ann.messages[:2]
    assert "Cancelled." in words(first)
    assert ("Too hasty" in words(second), "Approve" in buttons(second)) == (True, True)
    with later(hours=9):
        sweep()
        slack.send()
    assert "Expired." in words(second)


def test_nothing_is_sent_again_while_nothing_has_changed(office, slack):
    office.open()
    setup.set_opt_in("chiefs", True, actor="test")
    with later(minutes=5):
        slack.send()
    assert slack.called("chat.update") == []


def test_whoever_may_no_longer_see_it_loses_its_values(office, slack):
    refund = office.open()
    deactivate_person(office.bob.email, actor="test")
    slack.send()
    assert words(office.bob.last) == "This request is no longer yours to see."
    office.post(office.ann, refund, "reassign", {"team": "auditors", "reason": "Theirs"})
    slack.send()
    assert CUSTOMER not in json.dumps(office.ann.last)


def test_someone_who_becomes_a_guest_loses_the_values_at_the_next_check(office, slack):
    office.open()
    office.ann.fields["is_restricted"] = True
    with later(minutes=15):
        tidy()
        slack.send()
    assert [CUSTOMER in words(user.last) for user in (office.ann, office.bob)] == [False, True]


def test_opting_out_takes_the_values_out_of_open_requests(office, slack):
    office.open()
    setup.set_opt_in("clerks", False, actor="test")
    slack.send()
    assert is_only_a_link(office.ann.last)


def test_erasure_blanks_every_message(office, slack):
    refund = office.open()
    office.ann.click(office.ann.last, "Reject…")
    office.ann.submit({"Reason": "No"})
    slack.send()
    assert CUSTOMER in words(office.bob.last)
    erase_handoffs([refund.id], actor="test", reason="Asked")
    slack.fail("chat.update", "edit_window_closed")
    slack.send()
    left = [words(message) for user in slack.users.values() for message in user.messages]
    assert (left, Post.objects.count()) == (["This request has been erased."], 0)


def test_a_burst_becomes_a_digest_and_an_urgent_request_still_gets_through(office, slack):
    for _ in range(7):
        office.open()
    for _ in range(30):
        office.open(send=False)
    office.open(priority="urgent")
    assert [bool(buttons(m)) for m in office.ann.messages] == [True] * 5 + [False, True]
    with later(minutes=2, seconds=1):
        slack.send()
    assert len(office.ann.messages) == 8
    assert "31 new: Refund" in words(office.ann.last)
    assert CUSTOMER not in json.dumps(office.ann.last)


def test_a_message_says_when_its_decision_is_marked_as_wrong(office, slack):
    refund = office.open()
    office.ann.click(office.ann.last, "Approve")
    office.post(office.agent, refund, "resume")
    slack.send()
    with later(days=3):
        office.post(office.ann, refund, "correction", {"reason": "It was a fake receipt"})
        slack.send()
    assert "Marked as wrong by ann@example.org." in words(office.bob.last)
    assert "fake receipt" in words(office.bob.last)
    assert "marked as wrong" in office.bob.last["text"]
    assert not Post.objects.exclude(next_at=None).exists()


@pytest.mark.parametrize("error", ["edit_window_closed", "cant_update_message"])
def test_an_open_request_that_slack_will_not_edit_is_posted_again(office, slack, error):
    office.bob.account.teams.clear()
    ann, refund = office.ann, office.open()
    office.post(ann, refund, "claim")
    slack.fail("chat.update", error)
    slack.send()
    assert ["Claimed by you" in words(message) for message in ann.messages] == [True]
    ann.click(ann.last, "Approve")
    slack.fail("chat.update", error)
    slack.send()
    assert (status(refund), ann.messages, Post.objects.count()) == ("accepted", [], 0)


def test_values_of_different_types_do_not_read_alike(office):
    values = [420, "420", " 420", "“420”", True, "Yes", None, "None", "", "Empty text", [], {}]
    office.open(payload={"note": [*values, "Torn"]})
    lines = [line for line in words(office.ann.last).splitlines() if line.startswith("Note")]
    *shown, ordinary = [line.partition(": ")[2] for line in lines]
    assert len({each.strip() for each in shown}) == len(values)
    assert (shown[:2], ordinary) == (["420", "“420”"], "Torn")


def test_a_key_made_of_digits_is_not_taken_for_a_row(office, slack):
    ann = office.ann
    call = office.call("pay", {"amount": 420, "accounts": {"1001": 400}, "rows": [7]})
    assert "Accounts › 1001: 400\nRows › row 1: 7" in words(ann.last)
    ann.click(ann.last, EDIT)
    assert ann.submit({"Accounts › 1001": "300", "Rows › row 1": "8", "Reason": "Less"}) == {}
    slack.send()
    assert "Accounts › 1001: 300 (was 400)" in words(ann.last)
    browser = browser_of(office.bob.account)
    page = browser.get(f"/handoffs/{call.id}/").text
    assert "changed Accounts › 1001, Rows › row 1" in page
    assert "row 1002" not in page
    assert (
        summaries([Handoff.objects.get(id=call.id)])[call.id]
        .edits[0]
        .startswith("Accounts › 1001:")
    )
