import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks

from handrail import BadWebhook, HandrailError, verify_webhook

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
