import asyncio
import socket
import subprocess
import sys
from decimal import Decimal

import httpx2
import pytest

from handoffs.models import Attachment, Handoff
from handrail import AsyncHandrail, Handrail, HandrailError, Refused, Unreachable
from tests.client.support import REFUND, Background, environment
from tests.harness import eventually


class Meddler(httpx2.HTTPTransport):
    """Sends each request on, after `meddle` has had the chance to spoil it."""

    def __init__(self, meddle):
        super().__init__()
        self.meddle, self.seen = meddle, []

    def handle_request(self, request):
        self.seen.append(request)
        return self.meddle(request, super().handle_request)


@pytest.mark.parametrize("client", [Handrail, AsyncHandrail])
def test_ask_opens_waits_and_gives_what_the_person_approved(shop, reviewer, client):
    asking = Background(client().ask, "approve-refund", REFUND, run_id="t-1", state={"turn": 2.5})
    reviewer.approve(edits={"amount": 400}, answers={"ledger": "goodwill"}, rationale="Less tax")
    decision = asking.result()
    assert decision
    assert (decision.branch, decision.by) == ("issue-refund", ["clerk@example.org"])
    assert repr(decision.payload) == "{'order_id': 'A-1007', 'amount': 400.0}"
    assert (decision.answers, decision.rationale) == ({"ledger": "goodwill"}, "Less tax")
    assert repr(decision.state) == "{'turn': 2.5}"
    assert 'changed these values on purpose: {"amount": 400}' in decision.message
    assert Handoff.objects.get(run_id="t-1").collected_at


@pytest.mark.parametrize(
    ("end", "status", "words"),
    [
        (lambda r: r.reject(), "rejected", "Outside the return window"),
        (lambda r: r.approve(None, "needs-info", rationale="Photo?"), "rejected", "then ask again"),
        (lambda r: r.let_expire(), "expired", "not an approval"),
        (lambda r: Handrail().cancel(str(r.pending()[0].id)), "cancelled", "cancelled"),
    ],
)
def test_every_other_end_is_false_and_has_nothing_to_act_on(handrail, reviewer, end, status, words):
    asking = Background(handrail.ask, "approve-refund", REFUND)
    end(reviewer)
    decision = asking.result()
    assert not decision
    assert (decision.status, decision.payload, decision.branch) == (status, {}, None)
    assert words in decision.message


def test_numbers_come_back_exactly_as_approved(handrail, reviewer):
    details = {"id": 2**80, "rate": 0.1, "sum": Decimal("12345678901234567.890"), "code": "007"}
    payload = {**REFUND, "amount": Decimal("420.50"), "details": details}
    asking = Background(handrail.ask, "approve-refund", payload)
    reviewer.approve(edits={"amount": Decimal("399.90")})
    assert repr(asking.result().payload) == repr({**payload, "amount": Decimal("399.90")})


def test_two_equal_requests_never_share_one_approval(handrail, reviewer):
    both = [Background(Handrail().ask, "approve-refund", REFUND, run_id="t-1") for _ in range(2)]
    reviewer.approve()
    reviewer.reject()
    assert sorted(asking.result().status for asking in both) == ["accepted", "rejected"]


def test_an_approval_that_another_replica_takes_first_is_asked_for_again(handrail, reviewer):
    def lose_the_race(request, send):
        if request.url.path.endswith("/resume") and len(meddler.seen) == 2:
            assert handrail.resume(str(reviewer.approve().id))
        return send(request)

    meddler = Meddler(lose_the_race)
    asking = Background(Handrail(http={"transport": meddler}).ask, "approve-refund", REFUND)
    eventually(lambda: Handoff.objects.count() == 2)
    reviewer.reject()
    assert asking.result().status == "rejected"


def test_after_its_timeout_an_ask_is_pending_and_the_next_one_rejoins(handrail, reviewer):
    first = handrail.ask("approve-refund", REFUND, timeout=0.2)
    assert (bool(first), first.status, first.payload) == (False, "pending", {})
    reviewer.approve(None, "voucher")
    second = handrail.ask("approve-refund", REFUND, timeout=0)
    assert (second.id, second.branch) == (first.id, "issue-voucher")


def test_an_agent_that_is_killed_rejoins_its_handoff(handrail, reviewer):
    code = f"import handrail; handrail.Handrail().ask('approve-refund', {REFUND}, run_id='t-1')"
    with subprocess.Popen([sys.executable, "-c", code], env=environment()) as process:
        try:
            [handoff] = reviewer.pending()
        finally:
            process.kill()
    reviewer.approve(handoff)
    assert handrail.ask("approve-refund", REFUND, run_id="t-1", timeout=30).id == str(handoff.id)


def test_a_wait_outlasts_a_server_restart_that_is_longer_than_its_patience(shop, reviewer, web):
    meddler = Meddler(lambda request, send: send(request))
    client = Handrail(patience=0.1, http={"transport": meddler})
    asking = Background(client.ask, "approve-refund", REFUND)
    eventually(lambda: meddler.seen and meddler.seen[-1].url.path.endswith("/resume"))
    web.kill("web")
    reviewer.approve()
    web.start("web")
    assert asking.result().accepted


def test_lost_answers_and_busy_servers_cost_no_approval_and_open_nothing_twice(shop, reviewer):
    def every_way_to_fail(request, send):
        attempt = sum(earlier.url.path == request.url.path for earlier in meddler.seen)
        if attempt == 1:
            return httpx2.Response(429, headers={"Retry-After": "0"})
        if attempt == 2:
            return httpx2.Response(502, text="<html>Bad gateway</html>")
        response = send(request)
        if attempt == 3:
            response.read()
            raise httpx2.ReadTimeout("The answer was lost.")
        return response

    meddler = Meddler(every_way_to_fail)
    client = Handrail(http={"transport": meddler})
    asking = Background(client.ask, "approve-refund", REFUND, rejoin=False)
    reviewer.approve()
    assert asking.result().accepted
    assert (Handoff.objects.count(), len(meddler.seen)) == (1, 8)


def test_a_retry_waits_as_long_as_the_server_asks(monkeypatch):
    pauses = []
    monkeypatch.setattr("time.sleep", pauses.append)
    answers = [httpx2.Response(429, headers={"Retry-After": "7"}), httpx2.Response(204)]
    transport = httpx2.MockTransport(lambda request: answers.pop(0))
    Handrail("http://127.0.0.1", "key", http={"transport": transport}).report("id", ok=True)
    assert len(pauses) == 1
    assert 7 <= pauses[0] <= 11


def test_more_waits_than_a_connection_pool_holds_each_get_their_own_answer(shop, reviewer):
    async def ask_all():
        async with AsyncHandrail() as client:
            orders = ({"order_id": n, "amount": 1} for n in range(110))
            return await asyncio.gather(*(client.ask("approve-refund", o) for o in orders))

    asking = Background(ask_all)
    for handoff in reversed(reviewer.pending(110)):
        reviewer.approve(handoff)
    assert [decision.payload["order_id"] for decision in asking.result()] == list(range(110))


def test_an_async_client_works_in_one_event_loop_after_another(shop):
    client = AsyncHandrail()
    assert [Background(client.handoffs).result() for _ in range(2)] == [[], []]


def test_an_agent_can_open_today_and_resume_once_in_another_process(handrail, reviewer):
    opened = handrail.open("approve-refund", REFUND, key="ticket-1", state={"turn": 3})
    assert (
        Handrail().open("approve-refund", REFUND, key="ticket-1", state={"turn": 3}).id == opened.id
    )
    assert handrail.resume(opened, timeout=0).status == "pending"
    reviewer.approve()
    assert [h.id for h in handrail.handoffs(status="accepted")] == [opened.id]
    assert "payload" not in handrail.get(opened).data["resume"]
    decision = Handrail(decimals=True).resume(opened.id, key="job-1")
    assert (repr(decision.payload["amount"]), decision.state) == ("Decimal('420.5')", {"turn": 3})
    assert repr(handrail.resume(opened, key="job-1").payload) == repr(REFUND)
    with pytest.raises(Refused, match="already_resumed"):
        handrail.resume(opened)
    handrail.report(decision, ok=False, detail="The bank declined")
    assert handrail.get(opened).data["result"] == {"ok": False, "detail": "The bank declined"}


def test_calls_belong_to_the_run_that_is_named_most_closely(shop, monkeypatch):
    def run_of(client, **options):
        return client.open("approve-refund", REFUND, **options).run_id

    plain = Handrail()
    assert run_of(plain) == run_of(plain) != run_of(Handrail())
    monkeypatch.setenv("HANDRAIL_RUN_ID", "variable")
    client = Handrail(run_id="client")
    with client.run("block"):
        assert (run_of(client, run_id="call"), run_of(client)) == ("call", "block")
    assert (run_of(client), run_of(plain)) == ("client", "variable")


def test_an_attachment_arrives_whole(handrail):
    content = bytes(range(256)) + b"\r\n--\r\n"
    id = handrail.attach('Reçu "1".bin', content)
    assert handrail.open("approve-refund", REFUND, attachments=[id]).data["attachments"] == [id]
    stored = Attachment.objects.get()
    assert (stored.size, stored.name[:4]) == (len(content), "Reçu")


@pytest.mark.parametrize(
    ("payload", "field"),
    [({"order_id": "A-1"}, "payload.amount"), ({**REFUND, "order_id": "\ud800"}, "body")],
)
def test_a_bad_request_is_refused_at_once_with_its_field(handrail, payload, field):
    with pytest.raises(Refused) as caught:
        handrail.ask("approve-refund", payload)
    assert (caught.value.status, caught.value.errors[0]["field"]) == (422, field)


def test_a_wrong_key_or_address_says_what_to_check(shop, web):
    with pytest.raises(Refused, match="bad_key"):
        Handrail(key="wrong").handoffs()
    with pytest.raises(Refused, match="Check HANDRAIL_URL"):
        Handrail(f"{web.url}/elsewhere").handoffs()
    assert Handrail(f" {web.url}/api/v1/ ", f"{shop.key}\r\n").handoffs() == []


@pytest.mark.parametrize(
    ("url", "key", "name"),
    [
        (None, "key", "HANDRAIL_URL"),
        ("127.0.0.1:8000", "key", "HANDRAIL_URL"),
        ("http://127.0.0.1:port", "key", "HANDRAIL_URL"),
        ("http://127.0.0.1", None, "HANDRAIL_KEY"),
        ("http://127.0.0.1", "key\nwhsec_secret", "HANDRAIL_KEY"),
    ],
)
def test_a_missing_setting_is_named_at_the_first_call(url, key, name):
    client = Handrail(url, key)
    with pytest.raises(HandrailError, match=f"Set {name}"):
        client.ask("approve-refund", REFUND)


def test_a_server_that_stays_down_raises_after_one_warning(caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Unreachable, match="ConnectError"):
            Handrail(url, "key", patience=0.5, http={"trust_env": False}).ask("kind", {})
    assert caplog.text.count("Trying again") == 1
