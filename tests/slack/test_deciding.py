"""A click is the browser's action, by the same person, on what the message showed."""

from copy import deepcopy
from datetime import timedelta
from decimal import Decimal

import pytest

from handoffs import clock
from handoffs.accounts.models import User
from handoffs.actions.sweeping import sweep
from handoffs.delivery.slack import setup
from handoffs.models import Event
from roles_app.actions.pausing import pause_work
from tests.cast import apply, caller
from tests.harness import browser_of
from tests.slack.office import SPEC, decision, status
from tests.slack.users import buttons, inputs, words

EDIT = "Edit or add a reason…"


def test_a_click_decides_and_the_record_says_where(office, slack):
    refund = office.open()
    assert office.ann.click(office.ann.last, "Approve").answer is None
    assert (status(refund), decision(refund).by) == ("accepted", ["ann@example.org"])
    events = Event.objects.filter(handoff=refund).order_by("id")
    assert [(e.actor, e.data.get("via")) for e in events][1:] == [("ann@example.org", "slack")]
    page = browser_of(office.bob.account).get(f"/handoffs/{refund.id}/").text
    assert "ann@example.org chose “Approve”, in Slack" in page

    other = office.open()
    office.post(office.ann, other, "decision", {"outcome": "approve"})
    assert "via" not in Event.objects.filter(handoff=other).latest("id").data


def test_a_rejection_and_a_required_reason_are_asked_for_in_a_dialog(office):
    ann, refund = office.ann, office.open()
    ann.click(ann.last, "Reject…")
    assert (status(refund), list(inputs(ann.dialog))) == ("pending", ["Reason"])
    assert ann.submit({"Reason": "  "}) == {"Reason": "Give a reason for this decision."}
    assert ann.submit({"Reason": "No receipt"}) == {}
    assert (status(refund), decision(refund).rationale) == ("rejected", "No receipt")

    explained = office.open("explained")
    ann.click(ann.last, "Approve…")
    assert status(explained) == "pending"
    assert ann.submit({"Reason": "Checked"}) == {}
    assert status(explained) == "accepted"


def test_edits_keep_their_types_and_their_limits(office, slack):
    ann, refund = office.ann, office.open(payload={"amount": Decimal("420.10"), "note": "Torn"})
    ann.click(ann.last, EDIT)
    assert list(inputs(ann.dialog)) == ["Decision", "Amount", "Note", "Reason"]
    assert "without units" in ann.submit({"Amount": "90 EUR"})["Amount"]
    assert "5000" in ann.submit({"Amount": "9000"})["Amount"]
    assert status(refund) == "pending"
    assert ann.submit({"Amount": "90,50"}) == {}
    assert decision(refund).edits == {"amount": Decimal("90.50")}
    slack.send()
    assert "Refund 90.50 to" in words(office.bob.last)
    assert "Amount: 90.50 (was 420.10)" in words(office.bob.last)


@pytest.mark.parametrize("note", [" padded ", "a & b", "fine 👍", "x\u202ey", "x" * 3001])
def test_text_that_slack_might_alter_cannot_be_edited_there(office, note):
    ann, refund = office.ann, office.open(payload={"note": note})
    ann.click(ann.last, EDIT)
    assert "Note" not in inputs(ann.dialog)
    assert "changed only in Handrail" in words(ann.dialog)
    sent = ann.sending({})
    for name in ("edits.note", "edits.customer"):
        sent["view"]["state"]["values"][name] = {"value": {"value": "other"}}
    office.slack.deliver(sent).wait()
    assert (status(refund), decision(refund).edits) == ("accepted", {})


def test_answers_go_in_a_dialog_and_a_second_voter_confirms_what_they_see(office, slack):
    ann, bob, loss = office.ann, office.bob, office.open("write-off")
    before = deepcopy(bob.last)
    ann.click(ann.last, "Approve…")
    typed = {"Ledger": "warranty", "Amount": "300", "Remark": "12"}
    assert list(ann.submit(typed)) == ["Remark"]
    assert ann.submit(typed | {"Type of Remark": "Text"}) == {}

    bob.click(before, "Approve…")
    assert "has changed since you saw it" in bob.told()
    assert bob.dialog is None
    slack.send()
    assert "Approve" not in buttons(ann.last)
    for line in ("Amount: 300 (was 420)", "Ledger: warranty", "Days: 30", "2 people must agree"):
        assert line in words(bob.last)
    bob.click(bob.last, "Approve")
    made = decision(loss)
    assert (status(loss), made.by, made.edits) == (
        "accepted",
        [ann.email, bob.email],
        {"amount": 300},
    )
    assert made.answers == {"ledger": "warranty", "remark": "12", "days": 30}


def test_one_click_confirms_exactly_the_answers_that_were_shown(office, slack):
    loss = office.open("write-off")
    vote = {"outcome": "approve", "answers": {"ledger": "goodwill"}}
    office.post(office.bob, loss, "decision", vote)
    slack.send()
    office.ann.click(office.ann.last, "Approve")
    assert (status(loss), decision(loss).answers) == ("accepted", vote["answers"])


def test_a_dialog_that_was_overtaken_stays_open_and_says_why(office):
    ann, loss = office.ann, office.open("write-off")
    ann.click(ann.last, "Approve…")
    vote = {"outcome": "approve", "edits": {"amount": 4000}, "answers": {"ledger": "goodwill"}}
    office.post(office.bob, loss, "decision", vote)
    assert "has changed since" in ann.submit({"Ledger": "goodwill"})["Reason"]
    assert (status(loss), decision(loss).by) == ("pending", ["bob@example.org"])


def test_an_outcome_too_long_for_a_button_is_shown_whole_before_it_counts(office):
    label = "Approve the refund, and send it to the customer's card"
    outcomes = f'outcomes: [{{id: card, label: "{label}", accepts: true}}, reject]'
    apply(SPEC.replace("rationale: required", outcomes))
    ann, refund = office.ann, office.open("explained")
    ann.click(ann.last, next(iter(buttons(ann.last))))
    assert status(refund) == "pending"
    assert label in words(ann.dialog)
    assert (ann.submit(), decision(refund).outcome) == ({}, "card")


def test_an_option_is_picked_in_the_dialog(office):
    options = [{"outcome": "approve", "label": label} for label in ("By card", "By voucher")]
    ann, refund = office.ann, office.open(candidates=options)
    assert "Option 2: By voucher" in words(ann.last)
    ann.click(ann.last, EDIT)
    assert ann.submit({"The agent's option": "2. By voucher"}) == {}
    assert decision(refund).candidate == 1


def test_someone_whose_stage_is_over_is_not_told_to_decide(office, slack):
    setup.set_opt_in("chiefs", False, actor="test")
    office.open("loan")
    office.ann.click(office.ann.last, "Approve")
    slack.send()
    said = words(office.bob.last)
    assert "It is now with Chiefs" in said
    assert "Decide it" not in said


def test_each_stage_is_asked_in_turn(office, slack):
    ann, cho, loan = office.ann, office.cho, office.open("loan")
    before = deepcopy(office.bob.last)
    assert cho.messages == []
    ann.click(ann.last, "Approve")
    office.bob.click(before, "Approve")
    assert "Only members of Chiefs" in office.bob.told()
    slack.send()
    assert (status(loan), buttons(office.bob.last)) == ("pending", {})
    assert "It is now with Chiefs" in words(office.bob.last)
    cho.click(cho.last, "Approve")
    assert (status(loan), decision(loan).by) == ("accepted", [ann.email, cho.email])


def test_someone_whom_the_request_names_is_not_asked_and_cannot_decide(office):
    refund = office.open(payload={"customer": "ann@example.org"})
    assert office.ann.messages == []
    office.ann.click(office.bob.last, "Approve")
    assert "because it names you" in office.ann.told()
    assert status(refund) == "pending"


def test_a_claim_a_hold_and_a_pause_that_the_message_did_not_show_stop_a_click(office, slack):
    ann, bob, refund = office.ann, office.bob, office.open()
    office.post(bob, refund, "claim")
    ann.click(ann.last, "Approve")
    assert "bob@example.org holds this" in ann.told()
    office.post(bob, refund, "release")

    office.post(bob, refund, "hold", {"reason": "Police are looking at it"})
    ann.click(ann.last, "Approve")
    assert "put on hold since you saw it" in ann.told()
    slack.send()
    assert "Police are looking at it" in words(ann.last)

    pause_work("office", reason="Looping", actor=caller(office.manager))
    ann.click(ann.last, "Approve")
    assert ("agent is paused" in ann.told(), status(refund)) == (True, "pending")
    slack.send()
    assert "agent is paused" in words(bob.last)
    ann.click(ann.last, "Approve")
    assert status(refund) == "accepted"


def test_a_voter_can_undo_and_an_old_click_does_not_vote_again(office, slack):
    ann, quick = office.ann, office.open("quick")
    late = ann.pressing(ann.last, "Approve")
    ann.click(ann.last, "Approve")
    slack.send()
    assert (status(quick), list(buttons(ann.last)), buttons(office.bob.last)) == (
        "pending",
        ["Undo"],
        {},
    )
    office.bob.click(ann.last, "Undo")
    assert "not recorded" in office.bob.told()
    ann.click(ann.last, "Undo")
    slack.deliver(late).wait()
    assert ann.told().endswith("taken back since you saw it. Look at it again.")
    assert decision(quick) is None

    slack.send()
    ann.click(ann.last, "Approve")
    with clock.pretend(clock.now() + timedelta(seconds=31)):
        sweep()
    assert status(quick) == "accepted"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"is_restricted": True}, "Guests"),
        ({"is_ultra_restricted": True}, "Guests"),
        ({"team_id": "T0THER"}, "another Slack workspace"),
        ({"is_stranger": True}, "another Slack workspace"),
        ({"deleted": True}, "deactivated"),
        ({"is_email_confirmed": False}, "not been confirmed"),
        ({"profile": {"email": "nobody@example.org"}}, "no active account"),
        ({"profile": {}}, "no active account"),
    ],
)
def test_slack_is_asked_who_they_are_at_each_click(office, change, why):
    ann, refund = office.ann, office.open()
    ann.fields |= change
    ann.click(ann.last, "Approve")
    assert why in ann.told()
    assert status(refund) == "pending"


def test_a_member_of_several_workspaces_decides_whatever_the_case_of_their_email(office):
    ann, refund = office.ann, office.open()
    ann.email = "Ann@Example.org"
    ann.fields |= {"team_id": "T0THER", "enterprise_user": {"teams": ["T0THER", "T0HOME"]}}
    ann.click(ann.last, "Approve")
    assert decision(refund).by == ["ann@example.org"]


def test_rights_that_were_lost_since_the_message_count(office, settings):
    ann, refund = office.ann, office.open()
    account = User.objects.filter(email=ann.email)

    def refusal():
        ann.click(ann.last, "Approve")
        return ann.told()

    account.update(groups_trusted_until=clock.now())
    assert "Sign in to Handrail again" in refusal()
    account.update(groups_trusted_until=None)
    setup.set_opt_in("clerks", False, actor="test")
    assert "does not decide in Slack" in refusal()
    setup.set_opt_in("clerks", True, actor="test")
    settings.REQUIRE_SECOND_FACTOR = True
    assert "second factor" in refusal()
    settings.REQUIRE_SECOND_FACTOR = False
    ann.account.teams.clear()
    assert "not yours to see" in refusal()
    assert status(refund) == "pending"


@pytest.mark.parametrize("kind", ["refund", "quick", "loan"])
def test_a_double_click_is_told_that_the_first_one_counted(office, slack, kind):
    ann, _ = office.ann, office.open(kind)
    for delivery in [slack.deliver(ann.pressing(ann.last, "Approve")) for _ in range(2)]:
        delivery.wait()
    assert ann.told().startswith("Your earlier decision was recorded. This second one was not")


def test_a_dialog_that_is_sent_again_is_told_that_the_first_one_counted(office, slack):
    ann, _ = office.ann, office.open()
    ann.click(ann.last, "Reject…")
    slack.deliver(ann.sending({"Reason": "No receipt"})).wait()
    assert "earlier decision was recorded" in ann.submit({"Reason": "No receipt"})["Reason"]


def test_an_undo_that_comes_too_late_does_not_say_that_the_decision_is_gone(office, slack):
    ann, quick = office.ann, office.open("quick")
    ann.click(ann.last, "Approve")
    slack.send()
    with clock.pretend(clock.now() + timedelta(seconds=31)):
        sweep()
        office.post(office.agent, quick, "resume")
        ann.click(ann.last, "Undo")
    assert ann.told().startswith("This undo was not recorded. This approval has been used")


def test_an_old_undo_does_not_take_back_a_later_decision(office, slack):
    ann, quick = office.ann, office.open("quick")
    rejection = {"outcome": "reject", "rationale": "No"}
    office.post(ann, quick, "decision", rejection)
    slack.send()
    late = ann.pressing(ann.last, "Undo")
    ann.click(ann.last, "Undo")
    office.post(ann, quick, "decision", rejection)
    slack.deliver(late).wait()
    slack.send()
    assert "chose “Reject”" in words(ann.last)
    assert ann.told().startswith("This undo was not recorded.")
    ann.click(ann.last, "Undo")
    slack.send()
    assert "Approve" in buttons(ann.last)
