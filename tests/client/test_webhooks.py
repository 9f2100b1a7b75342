import base64
import json
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
import standardwebhooks

from handrail import BadWebhook, HandrailError, Unreachable, verify_webhook
from tests.client.support import REFUND

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes of test secret!").decode()
HANDOFF = {
    **dict.fromkeys(["id", "kind", "run_id", "url"], "é"),
    "status": "accepted",
    "due_at": "2027-01-02T09:00:00Z",
}
BODY = json.dumps({"type": "handoff.accepted", "data": HANDOFF}, ensure_ascii=False)


def headers(secret=SECRET, age=0, body=BODY):
    at = datetime.now(UTC) - timedelta(minutes=age)
    return {
        "Webhook-Id": "msg-1",
        "Webhook-Timestamp": str(int(at.timestamp())),
        "Webhook-Signature": "v1,old " + standardwebhooks.Webhook(secret).sign("msg-1", at, body),
    }


@pytest.mark.parametrize("body", [BODY, BODY.encode()])
def test_what_the_reference_library_signs_is_accepted(body):
    webhook = verify_webhook(body, headers(), SECRET + "\r\n")
    assert (webhook.id, webhook.type, webhook.handoff.id) == ("msg-1", "handoff.accepted", "é")


def test_news_of_work_in_an_inbox_has_no_handoff():
    item = {"id": "i-1", "type": "brief", "role": "checker", "run_id": "r", "ref": "d-1"}
    body = json.dumps({"type": "inbox.brief", "data": item})
    webhook = verify_webhook(body, headers(body=body), SECRET)
    assert (webhook.type, webhook.handoff, webhook.data) == ("inbox.brief", None, item)


@pytest.mark.parametrize(
    ("body", "spoil"),
    [
        (BODY + " ", headers),
        (BODY, lambda: headers("whsec_b3RoZXI=")),
        (BODY, lambda: headers(age=6)),
        (BODY, lambda: headers(age=-6)),
        (BODY, lambda: headers() | {"Webhook-Id": "msg-2"}),
        (BODY, lambda: headers() | {"Webhook-Timestamp": "soon"}),
        (BODY, lambda: headers() | {"Webhook-Signature": "v1,é"}),
        (BODY, lambda: headers() | {"Webhook-Signature": ""}),
        (BODY, dict),
    ],
    ids=range(9),
)
def test_anything_else_is_refused(body, spoil):
    with pytest.raises(BadWebhook):
        verify_webhook(body, spoil(), SECRET)


@pytest.mark.parametrize("secret", [None, "whsec_", "é"])
def test_no_secret_is_an_error_and_never_an_empty_key(secret):
    with pytest.raises(HandrailError, match="Set HANDRAIL_WEBHOOK_SECRET"):
        verify_webhook(BODY, headers(), secret)


@pytest.mark.parametrize("lost", [None, "and retried", "until the next delivery"])
def test_a_repeated_webhook_is_accepted_once_even_if_an_answer_is_lost(
    lost, handrail, reviewer, monkeypatch
):
    opened = handrail.open("approve-refund", REFUND)
    reviewer.approve()
    body = json.dumps({"type": "handoff.accepted", "data": handrail.get(opened).data})
    send, losses = httpx2.Client.send, [lost] if lost else []

    def losing(*args, **options):
        reply = send(*args, **options)
        if losses and losses.pop():
            raise httpx2.ReadError("The connection was cut.")
        return reply

    def deliver(**options):
        webhook = verify_webhook(body, headers(body=body), SECRET)
        return handrail.resume(webhook.handoff, key=webhook.id, **options)

    monkeypatch.setattr(httpx2.Client, "send", losing)
    if lost == "until the next delivery":
        with pytest.raises(Unreachable):
            deliver(timeout=0)
    first, again = deliver(), deliver()
    assert (first.accepted, first.repeat, first.payload, losses) == (True, False, REFUND, [])
    assert (again.accepted, again.repeat, again.payload, again.branch) == (False, True, {}, None)
