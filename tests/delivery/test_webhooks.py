"""Webhooks, sent from this process to real receivers."""

import random
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import standardwebhooks

from handoffs import clock
from handoffs.account_actions.agents import deactivate_agent
from handoffs.delivery import endpoints, health
from handoffs.delivery.models import Attempt, CircuitBreaker
from handoffs.delivery.sending import retries
from handoffs.delivery.sending.courier import send_due
from handoffs.domain.errors import Conflict, Forbidden, Invalid
from handoffs.domain.urls import check_url
from handoffs.encryption import encrypt
from handoffs.models import Alert, Endpoint, Event, Site, Webhook
from tests.cast import caller, decide, opened
from tests.delivery.receivers import closed_port, dribble, reply
from tests.delivery.support import SECRET, endpoint_at, queue, tick


def open_alerts():
    return list(Alert.objects.filter(resolved_at=None).values_list("type", flat=True))


def test_a_decision_arrives_signed_and_without_leave_to_act(receive, agent, clerk):
    receiver = receive()
    endpoint_at(receiver.url, agent)
    handoff = opened(
        agent, payload={"order_id": "Å-1 ✓", "amount": 1, "reason": "r"}, state={"a": 1}
    )
    decide(clerk, handoff)
    tick()
    tick(days=1)
    [request] = receiver.requests
    event = standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)
    assert (event["type"], event["data"]["id"]) == ("handoff.accepted", str(handoff.id))
    assert event["data"]["payload"]["order_id"] == "Å-1 ✓"
    assert set(event["data"]["resume"]) == {"branch", "condition", "resumed_at"}
    assert request.headers["content-type"] == "application/json"
    webhook = Webhook.objects.get()
    assert webhook.delivered_at
    assert [(each.ok, each.status) for each in webhook.attempts.all()] == [(True, 200)]


def test_retries_keep_the_id_and_end_after_about_three_days_with_an_alert(receive, agent, admin):
    receiver = receive(reply(500, b"no\x00 \xff database"))
    webhook = queue(endpoint_at(receiver.url, agent))
    while (last := webhook.next_at) is not None:
        with clock.pretend(last - timedelta(milliseconds=1)):
            send_due()
        assert len(receiver.requests) == webhook.tries
        with clock.pretend(last):
            send_due()
        webhook.refresh_from_db()
    attempts = list(webhook.attempts.all())
    assert timedelta(days=2.6) < attempts[-1].at - attempts[0].at < timedelta(days=3.7)
    assert receiver.ids() == [str(webhook.id)] * 14
    assert attempts[0].detail == "It answered 500 Internal Server Error."
    assert attempts[0].response == "no  � database"
    assert sorted(open_alerts()) == ["delivery_failing", "webhook_given_up"]

    receiver.answer = reply(204, b"")
    assert endpoints.redeliver_failed(webhook.endpoint_id, actor=caller(admin)) == 1
    tick()
    assert Webhook.objects.get().delivered_at
    assert open_alerts() == []


def test_retries_that_failed_together_are_spread_out():
    random.seed(1)
    now = clock.now()
    times = {retries.next_try(8, retries.Outcome("failed"), now) for _ in range(100)}
    assert max(times) - min(times) > timedelta(minutes=20)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_a_failure_and_is_not_followed(receive, agent, status):
    elsewhere = receive()
    webhook = queue(endpoint_at(receive(reply(status, location=elsewhere.url)).url, agent))
    tick()
    assert elsewhere.requests == []
    assert "Redirects are not followed" in webhook.attempts.get(ok=False).detail


def test_retry_after_holds_back_everything_for_that_endpoint_alone(receive, agent, rival):
    busy, other = receive(reply(429, retry_after=600)), receive()
    endpoint = endpoint_at(busy.url, agent)
    queue(endpoint)
    tick()
    busy.answer = reply()
    queue(endpoint)
    queue(endpoint_at(other.url, rival))
    tick(seconds=500)
    assert (len(busy.requests), len(other.requests)) == (1, 1)
    tick(seconds=601)
    assert len(busy.requests) == 3
    assert not CircuitBreaker.objects.exists()


NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        (format_datetime(NOON + timedelta(minutes=5), usegmt=True), 300),
        ("Mon Jan  4 12:01:00 2027", 60),
        ("Mon, 04 Jan 1999 12:00:00 GMT", 0),
        ("9" * 400, 86400),
        *((junk, 0) for junk in ("", "-5", "nan", "soon", "Mon, 99 Jan 2027 12:00:00 GMT")),
    ],
)
def test_retry_after_is_read_in_both_forms_and_bounded(header, seconds):
    assert retries.read_retry_after(header, NOON) == seconds


def test_410_disables_the_endpoint_until_an_administrator_enables_it(receive, agent, admin):
    receiver = receive(reply(410))
    endpoint = endpoint_at(receiver.url, agent)
    webhook = queue(endpoint, 30)
    tick()
    assert Endpoint.objects.get().disabled_at
    assert open_alerts() == ["endpoint_gone"]
    refused = len(receiver.requests)
    tick(days=1)
    assert len(receiver.requests) == refused < 30
    with pytest.raises(Conflict, match="disabled"):
        endpoints.redeliver(webhook.id, actor=caller(admin))

    receiver.answer = reply()
    endpoints.enable_endpoint(endpoint.id, actor=caller(admin))
    tick()
    assert not Webhook.objects.filter(delivered_at=None).exists()
    assert open_alerts() == []
    changes = Event.objects.filter(type__startswith="endpoint.").order_by("id")
    assert [(event.type, event.actor) for event in changes] == [
        ("endpoint.disabled", "system"),
        ("endpoint.enabled", admin.email),
    ]


def test_a_dead_endpoints_backlog_waits_and_then_drains(receive, agent):
    with closed_port() as dead:
        endpoint = endpoint_at(f"http://user:hunter2@127.0.0.1:{dead.getsockname()[1]}/", agent)
        queue(endpoint, 200)
        tick()
    assert 5 <= Attempt.objects.count() <= 12
    assert {attempt.detail for attempt in Attempt.objects.all()} == {"Could not connect."}
    assert any("refund-bot is failing" in finding.message for finding in health.findings())
    receiver = receive()
    Endpoint.objects.update(url=encrypt(receiver.url))
    tick(minutes=1)
    assert len(set(receiver.ids())) == len(receiver.ids()) == 200


def test_headers_that_never_end_meet_the_deadline(receive, agent, settings):
    settings.DELIVERY_SECONDS = 1
    webhook = queue(endpoint_at(receive(dribble(b"HTTP/1.1 200 OK\r\nx: ", b"y")).url, agent))
    tick()
    assert webhook.attempts.get().detail == "No answer within 1 s."


@pytest.mark.parametrize("chunk", [b"x", b"x" * 100_000], ids=["slow", "huge"])
@pytest.mark.parametrize("status", [200, 500])
def test_a_body_that_never_ends_is_cut_and_the_status_decides(receive, agent, status, chunk):
    start = b"HTTP/1.1 %d X\r\ncontent-length: 99999999999\r\n\r\n" % status
    webhook = queue(endpoint_at(receive(dribble(start, chunk)).url, agent))
    tick()
    attempt = webhook.attempts.get()
    assert (attempt.ok, attempt.status) == (status == 200, status)
    assert len(attempt.response) <= 500


def test_an_untrusted_certificate_gets_nothing(receive, agent, tls):
    receiver = receive(tls=tls)
    webhook = queue(endpoint_at(receiver.url, agent))
    tick()
    assert receiver.requests == []
    assert webhook.attempts.get().detail == "Its TLS certificate is not trusted."


def test_a_row_that_raises_blocks_no_other(receive, agent, rival):
    receiver = receive()
    broken = Endpoint.objects.create(agent=agent, url=encrypt(receiver.url), secret=encrypt(""))
    failed, sent = queue(broken), queue(endpoint_at(receiver.url, rival))
    tick()
    assert receiver.ids() == [str(sent.id)]
    assert not failed.attempts.get().ok


def test_nothing_is_sent_during_a_hold_or_to_a_revoked_agent(receive, agent, rival):
    receiver = receive()
    webhook = queue(endpoint_at(receiver.url, agent))
    queue(endpoint_at(receiver.url, rival))
    rival.is_active = False
    rival.save()
    Site.objects.update_or_create(id=1, defaults={"held_since": clock.now()})
    tick()
    assert receiver.requests == []
    Site.objects.update(held_since=None)
    tick()
    assert receiver.ids() == [str(webhook.id)]


def test_only_an_administrator_redelivers_and_the_id_stays(receive, agent, admin, manager):
    receiver = receive()
    webhook = queue(endpoint_at(receiver.url, agent))
    tick()
    with pytest.raises(Forbidden):
        endpoints.redeliver(webhook.id, actor=caller(manager))
    endpoints.redeliver(webhook.id, actor=caller(admin))
    tick()
    assert receiver.ids() == [str(webhook.id)] * 2
    assert Event.objects.get(type="webhook.redelivered").actor == admin.email


@pytest.mark.parametrize(
    "url",
    [
        *("", "localhost/hook", "ftp://localhost/", "http://", "http:///hook", "http://[::1"),
        *("http://localhost:0/", "http://localhost:99999/", "http://localhost:x/"),
        "http://a..b/",
        *(
            "http://local host/",
            "http://localhost/\r\nx: y",
            "http://localhost/\x00",
            "http://%zz/",
        ),
        "http://localhost/" + "x" * 2000,
    ],
    ids=lambda url: repr(url[:30]),
)
def test_a_url_that_cannot_work_is_refused(url):
    with pytest.raises(Invalid) as refusal:
        check_url(url)
    assert refusal.value.errors[0].field == "url"


@pytest.mark.parametrize("url", ["http://[::1]:8/x", "HTTPS://u:p@localhost/?a=b", "http://my_bot"])
def test_a_url_is_kept_as_typed(url):
    assert check_url(f" {url}\n") == url


def test_doctor_forgets_the_failing_endpoint_of_an_agent_that_was_deactivated(receive, agent):
    queue(endpoint_at(receive(reply(500)).url, agent))
    tick()
    assert "webhooks" in {finding.topic for finding in health.findings()}
    deactivate_agent(agent.id, actor="test")
    assert "webhooks" not in {finding.topic for finding in health.findings()}


def test_a_receiver_that_accepts_slowly_gets_the_webhook_once(receive, agent):
    def slowly(handler):
        time.sleep(5.5)  # past the HTTP library's own default limit
        reply()(handler)

    receiver = receive(slowly)
    webhook = queue(endpoint_at(receiver.url, agent))
    tick()
    tick(hours=1)
    assert [attempt.ok for attempt in webhook.attempts.all()] == [True]
    assert len(receiver.requests) == 1
