"""Slack repeats, delays and drops things, limits their rate, and goes down."""

from datetime import timedelta

import pytest

from handoffs import clock
from handoffs.audit.erasure import erase_handoffs
from handoffs.delivery.slack import api
from handoffs.delivery.slack.models import Post
from handoffs.domain.errors import Invalid
from handoffs.models import Event
from tests.harness import eventually
from tests.slack import limits
from tests.slack.office import decision, status
from tests.slack.stand_in import ANSWER_LOST, APP_TOKEN, BOT_TOKEN, DOWN, TOO_FAST
from tests.slack.users import buttons, words


def send_later(slack, **duration):
    with clock.pretend(clock.now() + timedelta(**duration)):
        slack.send()


def test_a_click_that_is_delivered_many_times_decides_once(office, slack):
    loan = office.open("loan")
    office.ann.account.teams.add("chiefs")
    click = office.ann.pressing(office.ann.last, "Approve")
    for delivery in [slack.deliver(click, delay=delay) for delay in (0, 0, 0, 0.2)]:
        delivery.wait()
    assert (
        Event.objects.filter(handoff=loan, actor=office.ann.email, type="handoff.voted").count()
        == 1
    )
    assert status(loan) == "pending"


def test_a_refused_click_does_not_count_when_it_comes_again(office, slack):
    refund = office.open()
    click = office.ann.pressing(office.ann.last, "Approve")
    office.post(office.bob, refund, "claim")
    slack.deliver(click).wait()
    assert "not recorded" in office.ann.told()
    office.post(office.bob, refund, "release")
    slack.deliver(click).wait()
    assert status(refund) == "pending"


def test_a_late_click_is_told_who_decided(office, slack):
    refund = office.open()
    click = office.ann.pressing(office.ann.last, "Approve")
    office.post(office.bob, refund, "decision", {"outcome": "reject", "rationale": "No"})
    slack.deliver(click).wait()
    assert "it was rejected by bob@example.org" in office.ann.told()
    assert decision(refund).outcome == "reject"


def test_a_click_too_late_for_its_dialog_is_told_to_try_again(office, slack, monkeypatch):
    office.open()
    monkeypatch.setattr("tests.slack.stand_in.DEADLINE", 0)
    office.ann.click(office.ann.last, "Reject…")
    assert "Try again" in office.ann.told()


def test_nobody_decides_while_slack_cannot_say_who_they_are(office, slack):
    refund = office.open()
    slack.fail("users.info", DOWN)
    office.ann.click(office.ann.last, "Approve")
    assert ("Try again" in office.ann.told(), status(refund)) == (True, "pending")


def test_a_malformed_delivery_is_acknowledged_and_changes_nothing(office, slack):
    ann, refund = office.ann, office.open()
    for value in ("", "a|b|c|d", None, 7, f"{refund.id.hex}|||"):
        click = ann.pressing(ann.last, "Approve")
        click["actions"][0]["value"] = value
        slack.deliver(click).wait()
        assert "not recorded" in ann.told()
    for payload in ({}, {"type": "view_submission"}, {"type": "block_actions", "actions": []}):
        slack.deliver(payload).wait()
    slack.deliver({"event": {}}, type="events_api").wait()
    slack.deliver(ann.pressing(ann.last, "Approve") | {"type": "shortcut"}).wait()
    assert status(refund) == "pending"


def test_a_dialog_refuses_the_text_that_the_browser_and_the_api_refuse(office):
    ann, refund = office.ann, office.open(payload={"note": "Dented"})
    ann.click(ann.last, "Edit or add a reason…")
    for label in ("Note", "Reason"):
        for text in ("a\0b", "a\ud800b"):
            assert ann.submit({label: text}) == {
                label: "This holds a character that cannot be stored. Type it again."
            }
    assert status(refund) == "pending"
    assert (ann.submit({"Note": "Dented 📦"}), status(refund)) == ({}, "accepted")


def test_a_socket_that_slack_will_close_is_read_until_then(office, slack):
    first, second = office.open(), office.open()
    [old] = slack.warn_sockets()
    eventually(lambda: slack.link.keep_open() or len(slack.sockets) == 2)
    slack.deliver(office.ann.pressing(office.ann.messages[0], "Approve"), over=old).wait()
    old.close()
    eventually(lambda: len(slack.sockets) == 1)
    office.ann.click(office.ann.last, "Approve")
    assert (status(first), status(second)) == ("accepted", "accepted")


def test_a_socket_that_gets_no_clicks_does_not_count_as_connected(office, slack):
    slack.has_socket_mode = False
    with pytest.raises(Invalid, match="Socket Mode"):
        api.check_tokens(BOT_TOKEN, APP_TOKEN)
    [old] = slack.warn_sockets("link_disabled")
    eventually(lambda: slack.link.keep_open() or "Socket Mode" in slack.link.problem)
    assert not slack.link.is_connected
    old.close()
    slack.has_socket_mode = True
    slack.keep_open()
    assert slack.link.problem == ""


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_workspace_that_takes_no_message_is_a_problem_while_one_waits(
    office, slack, is_cancelled
):
    slack.fail("chat.postMessage", *["messages_tab_disabled"] * 2)
    refund = office.open()
    assert "messages_tab_disabled" in slack.sender.problem
    if is_cancelled:
        office.post(office.agent, refund, "cancel")
    send_later(slack, minutes=1)
    assert (slack.sender.problem, len(office.ann.messages)) == ("", 0 if is_cancelled else 1)


def test_a_lost_socket_loses_no_message_and_comes_back(office, slack):
    slack.cut_sockets()
    eventually(lambda: not slack.sockets)
    refund = office.open()
    lost = slack.deliver(office.ann.pressing(office.ann.last, "Approve"))
    slack.keep_open()
    assert (lost.was_in_time, status(refund)) == (False, "pending")
    office.ann.click(office.ann.last, "Approve")
    assert status(refund) == "accepted"


def test_messages_wait_out_an_outage_and_then_show_the_present(office, slack):
    slack.fail("chat.postMessage", DOWN, DOWN)
    claimed, ended = office.open(send=False), office.open()
    office.post(office.agent, ended, "cancel")
    office.post(office.bob, claimed, "claim")
    send_later(slack, minutes=1)
    assert (office.ann.messages, "does not answer" in slack.sender.problem) == ([], True)
    send_later(slack, minutes=2)
    assert ["Claimed by bob" in words(message) for message in office.ann.messages] == [True]


def test_a_message_whose_answer_was_lost_is_sent_once_and_can_be_blanked(office, slack):
    slack.fail("chat.postMessage", ANSWER_LOST)
    refund = office.open()
    office.post(office.agent, refund, "cancel")
    erase_handoffs([refund.id], actor="test", reason="Asked")
    send_later(slack, minutes=1)
    left = [words(message) for user in slack.users.values() for message in user.messages]
    assert left == ["This request has been erased."]

    slack.fail("chat.postMessage", ANSWER_LOST)
    office.open(send=False)
    send_later(slack, minutes=2)
    send_later(slack, minutes=3)
    assert len(office.ann.messages) + len(office.bob.messages) == 3


def test_retry_after_is_obeyed_and_nothing_is_lost(office, slack):
    slack.fail("chat.postMessage", None, TOO_FAST)
    slack.fail("chat.update", None, TOO_FAST)
    handoffs = [office.open(send=False) for _ in range(3)]
    eventually(lambda: slack.send() or len(office.ann.messages + office.bob.messages) == 6)
    for handoff in handoffs:
        office.post(office.agent, handoff, "cancel")
    eventually(lambda: slack.send() or not Post.objects.exclude(next_at=None).exists())
    assert not any(map(buttons, office.ann.messages + office.bob.messages))
    assert [len(slack.called(method)) for method in ("chat.postMessage", "chat.update")] == [7, 7]


def test_a_request_that_slack_refuses_goes_as_a_link(office, slack):
    slack.fail("chat.postMessage", "msg_blocks_too_long")
    office.open()
    assert sorted(bool(buttons(user.last)) for user in (office.ann, office.bob)) == [False, True]


def test_a_revoked_token_is_named_and_loses_nothing(office, slack):
    slack.fail("users.lookupByEmail", "token_revoked")
    office.open()
    assert "token_revoked" in slack.sender.problem
    send_later(slack, minutes=1)
    assert (slack.sender.problem, len(office.ann.messages)) == ("", 1)


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "context", "elements": [{"type": "plain_text", "text": "x"}]}] * 51,
        [{"type": "context", "elements": [{"type": "plain_text", "text": "x" * 3001}]}],
        [{"type": "context", "elements": [{"type": "plain_text", "text": "x" * 3000}] * 5}],
        [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": []}]}],
    ],
)
def test_the_stand_in_refuses_what_slack_would(blocks):
    assert limits.message_error(blocks)


def test_an_erasure_that_waits_for_slacks_limit_delays_no_new_request(office, slack):
    erased = [office.open() for _ in range(2)]
    for handoff in erased:
        office.post(office.agent, handoff, "cancel")
    slack.send()
    erase_handoffs([handoff.id for handoff in erased], actor="test", reason="Asked")
    slack.rates["chat.update"] = (5, 60)
    slack.send()
    office.open()
    assert (len(slack.called("chat.update")), "Approve" in buttons(office.ann.last)) == (6, True)


def test_a_request_that_cannot_be_drawn_goes_as_a_link(office, slack, monkeypatch):
    monkeypatch.setattr("handoffs.slack.values.write", None)
    office.open()
    send_later(slack, minutes=1)
    assert ("cannot show it in full" in words(office.ann.last), buttons(office.ann.last)) == (
        True,
        {},
    )
