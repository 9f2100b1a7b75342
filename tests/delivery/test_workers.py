"""Deliveries on real Celery workers, with the faults that they must ride out."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import standardwebhooks
from django.db import connection

from handoffs import clock, db
from handoffs.delivery.mail_queue import queue_mail
from handoffs.delivery.models import Attempt, Message
from handoffs.delivery.notices import choices
from handoffs.delivery.notices.groups import read_digest
from handoffs.delivery.sending import listener
from handoffs.models import Handoff, Notice, Webhook
from tests.cast import REFUND, ago, caller, decide, opened
from tests.delivery.receivers import MailServer, hang, reply
from tests.delivery.support import SECRET, endpoint_at, queue, tick
from tests.harness import eventually
from tests.harness.stack import EVERYTHING, Stack


@pytest.fixture(scope="module")
def mail_stack(django_db_setup):
    with MailServer() as smtp:
        env = {"HANDRAIL_SMTP_HOST": "127.0.0.1", "HANDRAIL_SMTP_PORT": smtp.port}
        # So long that no test passes because a slow receiver timed out.
        with Stack(env=env | {"HANDRAIL_DELIVERY_SECONDS": 100}) as stack:
            stack.smtp = smtp
            yield stack


@pytest.fixture
def live(mail_stack, transactional_db, settings):
    settings.MAIL_CONFIGURED = True
    mail_stack.smtp.mails, mail_stack.smtp.stall = [], 0
    mail_stack.start("redis", *EVERYTHING)
    mail_stack.wait_for_sweep()
    yield mail_stack
    print(mail_stack.output())


def all_delivered():
    return not Webhook.objects.filter(delivered_at=None).exists()


def test_a_decision_reaches_a_flaky_receiver_with_a_fresh_signature(live, receive, agent, clerk):
    receiver = receive()
    receiver.answer = lambda handler: reply(500 if len(receiver.requests) == 1 else 200)(handler)
    endpoint_at(receiver.url, agent)
    decide(clerk, opened(agent))
    eventually(all_delivered)
    first, second = receiver.requests
    for request in (first, second):
        event = standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)
        assert event["type"] == "handoff.accepted"
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]


def test_a_webhook_waits_for_no_tick_not_even_behind_a_slow_one(live, receive, agent, rival, clerk):
    quick, slow = receive(), receive(hang)
    endpoint_at(quick.url, agent)
    queue(endpoint_at(slow.url, rival))
    eventually(lambda: slow.requests)
    live.signal("beat", signal.SIGSTOP)
    try:
        for count in (1, 2):
            decide(clerk, opened(agent))
            eventually(lambda count=count: len(quick.requests) == count)
            slow.released.set()
            eventually(all_delivered)
    finally:
        live.signal("beat", signal.SIGCONT)


def test_the_listener_hears_when_a_webhook_commits_and_for_nothing_else(
    transactional_db, agent, rival, clerk
):
    assert not listener.is_wanted()
    endpoint = endpoint_at("http://127.0.0.1/unused", agent)
    assert listener.is_wanted()
    with listener.listening() as heard, ThreadPoolExecutor(1) as elsewhere:
        decide(clerk, opened(rival))
        assert not heard.wait(0.05)
        decide(clerk, opened(agent))  # so it comes with the answer to a query
        assert [bool(heard.wait(30)), bool(heard.wait(0))] == [True, False]
        elsewhere.submit(lambda: (queue(endpoint), connection.close()))
        assert heard.wait(30)


def test_twenty_repeats_of_an_open_give_one_notice(live, api, receive, agent, clerk, admin):
    chat, bot = receive(), api(agent, live)
    choices.add_channel("finance", name="Chat", address=f"json://{chat.host}/", actor=caller(admin))

    def repeat(_):
        return bot.post("/handoffs", {"kind": "approve-refund", "payload": REFUND}, key="same")

    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(repeat, range(10)))
        eventually(lambda: live.smtp.mails and chat.requests)
        decide(clerk, Handoff.objects.get())
        answers += pool.map(repeat, range(10))
    assert sorted(answer.status_code for answer in answers) == [200] * 19 + [201]
    assert Notice.objects.get(topic="arrival").dispatched
    assert [read_digest(row.digest)[0].count for row in Message.objects.all()] == [1, 1]
    assert [mail["subject"] for mail in live.smtp.mails] == ["New: Approve refund"]
    assert [request.json["title"] for request in chat.requests] == ["New: Approve refund"]


def test_slow_receivers_delay_no_sweep_and_no_other_endpoint(live, receive, agent, rival):
    slow, quick = receive(hang), receive()
    live.smtp.stall = 100
    mail = queue_mail("clerk@example.org", subject="Slow", text="Slow")
    for number in range(40):  # more than the worker has threads
        queue(endpoint_at(f"{slow.url}/{number}", rival), 10)
    eventually(lambda: len({request.path for request in slow.requests}) == 40)

    endpoint_at(quick.url, agent)
    with ago(minutes=61):
        opened(agent)
    assert eventually(lambda: quick.requests)[0].json["type"] == "handoff.escalated"
    assert not Attempt.objects.exclude(webhook__endpoint__agent=agent).exists()
    stuck = """SELECT count(*) FROM pg_stat_activity
        WHERE state = 'idle in transaction' AND xact_start < %s"""
    since = clock.now()
    eventually(lambda: db.query(stuck, [since]) == [(0,)], timeout=10)
    live.smtp.stall = 0
    slow.released.set()
    eventually(lambda: all_delivered() and mail.attempts.exists())


def test_two_workers_drain_a_backlog_and_send_each_once(live, receive, agent):
    receiver = receive()
    queue(endpoint_at(receiver.url, agent), 1500)
    eventually(lambda: receiver.requests)
    # This process is the second worker.
    eventually(lambda: tick() and all_delivered(), timeout=90)
    assert len(receiver.ids()) == len(set(receiver.ids())) == Attempt.objects.count() == 1500


def test_what_a_killed_worker_was_sending_is_sent_when_its_lease_ends(live, receive, agent):
    receiver = receive(hang)
    webhook = queue(endpoint_at(receiver.url, agent))
    eventually(lambda: receiver.requests)
    live.kill("courier")
    receiver.answer = reply()
    tick(seconds=60)
    assert len(receiver.requests) == 1
    tick(seconds=111)
    assert receiver.ids() == [str(webhook.id)] * 2
    assert all_delivered()


def test_with_redis_down_nothing_is_lost(live, api, receive, agent, clerk):
    receiver = receive()
    endpoint_at(receiver.url, agent)
    live.kill("redis")
    body = {"kind": "approve-refund", "payload": REFUND}
    id, _ = (api(agent, live).post("/handoffs", body).data["id"] for _ in range(2))
    decided = api(clerk, live).post(f"/handoffs/{id}/decision", {"outcome": "approve"})
    assert decided.status_code == 200
    live.start("redis")
    eventually(lambda: receiver.requests and live.smtp.to(clerk), timeout=90)
    assert [request.json["data"]["id"] for request in receiver.requests] == [id]


def test_a_worker_that_is_stopped_gives_back_what_it_was_sending(live, receive, agent):
    receiver = receive(hang)
    queue(endpoint_at(receiver.url, agent))
    eventually(lambda: receiver.requests, timeout=90)
    live.stop("courier")
    assert Webhook.objects.get().next_at <= clock.now()
