"""Chat through the real Apprise, to local servers that stand in for each service."""

import logging
import random
import re
import time

import pytest
from apprise import URLBase
from apprise.plugins.slack import NotifySlack
from markdown_it import MarkdownIt

from handoffs.actions.sweeping import sweep
from handoffs.delivery.models import Attempt, Channel
from handoffs.delivery.notices import choices
from handoffs.delivery.notices.groups import TOPICS
from handoffs.delivery.notices.plain import plain
from handoffs.delivery.sending import chat
from handoffs.domain.errors import Invalid
from tests.cast import REFUND, ago, caller, opened
from tests.delivery.receivers import hang, reply
from tests.delivery.support import tick

MARKUP = "<!channel> <at>all</at> @here *now* [pay](https://example.org) www.example.org"


@pytest.fixture
def add(admin, refunds):
    def add(address, team="finance", *, titles=False, **options):
        choices.set_team_preferences(team, mail=TOPICS, send_titles=titles, actor=caller(admin))
        name = f"Chat {Channel.objects.count()}"
        return choices.add_channel(team, name=name, address=address, actor=caller(admin), **options)

    return add


def assert_inert(text):
    assert "‹!channel› ‹at›all‹/at› ＠here ∗now∗" in text
    assert "example.org" not in text


def test_slack_gets_the_title_as_text_and_our_link(add, receive, agent, monkeypatch, settings):
    slack = receive()
    monkeypatch.setattr(NotifySlack, "webhook_url", slack.url)
    assert add("slack://T000/B000/XXXX", titles=True).service == "Slack"
    handoff = opened(agent, payload=REFUND | {"order_id": MARKUP})
    tick()
    [request] = slack.requests
    [card] = request.json["attachments"]
    assert (request.path, card["title"]) == ("/hook/T000/B000/XXXX", "New: Approve refund")
    assert card["fallback"] == "New: Approve refund"
    assert_inert(card["text"])
    assert card["text"].endswith(f"\n{settings.BASE_URL}/handoffs/{handoff.id}/")
    assert b"github" not in request.body
    assert Attempt.objects.get().ok


def test_teams_gets_the_title_as_text_and_our_link(add, receive, agent, tls, settings):
    teams = receive(reply(202), tls=tls)
    add(f"workflows://{teams.host}/abc123/signature?verify=no", titles=True)
    handoff = opened(agent, payload=REFUND | {"order_id": MARKUP})
    tick()
    assert teams.requests[0].path.startswith("/powerautomate/automations/direct/workflows/abc123/")
    card = teams.requests[0].json["attachments"][0]["content"]
    title, body = (block["text"] for block in card["body"])
    assert title == "New: Approve refund"
    assert_inert(body)
    links = re.findall(r'href="(.*?)"', MarkdownIt().render(body))
    assert links == [f"{settings.BASE_URL}/handoffs/{handoff.id}/"]
    assert "entities" not in card["msteams"]


@pytest.mark.parametrize(("first", "second"), [(True, True), (True, False), (False, True)])
def test_a_title_reaches_another_teams_channel_only_if_both_opt_in(
    add, receive, agent, first, second
):
    finance, leads = receive(), receive()
    add(f"json://{finance.host}/", titles=first, topics=["assignment"])
    add(f"json://{leads.host}/", "finance-leads", titles=second)
    with ago(minutes=61):
        opened(agent)
    sweep()
    tick()
    assert finance.requests == []
    [request] = leads.requests
    assert request.json["title"] == "Escalated to your team: Approve refund"
    assert ("A-1007" in request.json["message"]) == (first and second)


@pytest.mark.parametrize(
    "address", ["workflows://eu.logic.azure.com:443/a1/sig", "workflows://example.org/a1/sig?pa=no"]
)
def test_an_older_teams_webhook_keeps_its_path(address):
    assert not chat.service_for(address).power_automate


def test_a_slow_service_has_the_whole_time_and_gets_the_notice_once(
    add, receive, agent, monkeypatch
):
    monkeypatch.setattr(URLBase, "socket_read_timeout", 0.2)  # in place of Apprise's 4 s
    service = receive(lambda handler: (time.sleep(0.6), reply()(handler)))
    add(f"json://{service.host}/")
    opened(agent)
    tick()
    tick(seconds=3)
    assert (len(service.requests), Attempt.objects.get().ok) == (1, True)


def test_a_failure_is_retried_with_no_redirect_and_the_log_holds_no_address(add, receive, agent):
    elsewhere = receive()
    service = receive(reply(307, location=elsewhere.url))
    add(f"json://{service.host}/s3cret")
    opened(agent)
    tick()
    service.answer = reply()
    tick(seconds=3)
    assert elsewhere.requests == []
    assert list(Attempt.objects.values_list("ok", "detail")) == [
        (False, "It answered 307."),
        (True, "Delivered."),
    ]
    assert not logging.getLogger("apprise").propagate


def test_a_silent_service_meets_the_deadline(add, receive, agent, settings):
    settings.DELIVERY_SECONDS = 1
    add(f"json://{receive(hang).host}/?rto=60")
    opened(agent)
    tick()
    assert Attempt.objects.get().detail == "No answer within 1 s."


def test_a_removed_channel_gets_nothing_more(add, receive, agent, admin):
    service = receive(reply(500))
    channel = add(f"json://{service.host}/")
    opened(agent)
    tick()
    choices.remove_channel(channel.id, team="finance", actor=caller(admin))
    tick(seconds=30)
    assert len(service.requests) == 1


@pytest.mark.parametrize(
    "address", ["", "finance", "nothing://x", "slack://", "json://[", "json://a\njson://b"]
)
def test_an_address_that_apprise_does_not_know_is_refused(add, address):
    with pytest.raises(Invalid, match="address"):
        add(address)


@pytest.mark.parametrize(
    "text", ["Refund 420.50 on order_id #1007, at 10:30: a/b (2 + 2 = 4) & more.", "Zoë’s 許可"]
)
def test_ordinary_words_are_left_alone(text):
    assert plain(text) == text


def test_no_text_becomes_markup_a_mention_or_a_link():
    pieces = [
        *"<>[]()*_~`|\\@#&;:/.!=?{}\n\r\t \u202e\u200b\x00。",
        "http",
        "www",
        "com",
        "amp",
        "1",
    ]
    chance, markdown = random.Random(3), MarkdownIt().enable("strikethrough")
    for _ in range(3000):
        text = plain("".join(chance.choices(pieces, k=chance.randint(1, 14))))
        assert markdown.renderInline(f"“{text}”") == f"“{text}”".replace("&", "&amp;")
        assert text.isprintable()
        assert not re.search(r"[@<>]|//|[a-z]:\S|\w[.。][a-z]{2}|=\?|\{\{|#[a-z]", text), text
