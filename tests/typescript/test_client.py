"""What `cases.yaml` cannot say: webhooks, opening and resuming apart, and JavaScript's own ways."""

import json

import pytest

from handoffs.models import Handoff
from handrail.values import MASK
from tests.client.support import PATIENT, REFUND
from tests.client.test_webhooks import BODY, SECRET, headers
from tests.typescript.driver import Thrown
from tests.typescript.people import ask_the_agent


def delivery(body=BODY, sent=None, secret=SECRET):
    return {"body": body, "headers": sent or headers(body=body), "secret": secret}


def test_what_the_reference_library_signs_is_accepted_as_text_or_bytes(node):
    for webhook in node.run("client.verify", delivery(secret=SECRET + "\r\n")):
        assert (webhook["id"], webhook["handoff"]["id"]) == ("webhook:msg-1", "é")


def test_any_other_webhook_is_refused(node):
    for body, sent in [
        (BODY + " ", headers()),
        (BODY, headers("whsec_b3RoZXI=")),
        (BODY, headers(age=6)),
        (BODY, headers(age=-6)),
        (BODY, headers() | {"Webhook-Id": "msg-2"}),
        (BODY, headers() | {"Webhook-Signature": ""}),
        (BODY, headers() | {"Webhook-Signature": "v1,é"}),
    ]:
        assert node.start("client.verify", delivery(body, sent)).exception().name == "BadWebhook"
    with pytest.raises(Thrown, match="Set HANDRAIL_WEBHOOK_SECRET"):
        node.run("client.verify", delivery(secret="whsec_"))


def test_a_repeated_webhook_gives_no_second_approval(node, shop, reviewer):
    opened = node.call("open", "approve-refund", REFUND, {"key": "k", "state": {"myStep": 2}})
    again = node.call("open", "approve-refund", REFUND, {"key": "k", "state": {"myStep": 2}})
    assert again["id"] == opened["id"]
    reviewer.approve()
    body = json.dumps({"type": "handoff.accepted", "data": node.call("get", opened["id"])})
    first, second = (node.run("client.deliver", delivery(body)) for _ in range(2))
    assert (first["accepted"], first["payload"], first["state"]) == (True, REFUND, {"myStep": 2})
    assert (second["accepted"], second["payload"], second["repeat"]) == (False, None, True)


def test_a_webhooks_id_gives_one_approval_in_a_process_that_did_not_verify_it(node, shop, reviewer):
    id = node.call("open", "approve-refund", REFUND)["id"]
    reviewer.approve()
    decisions = [node.call("resume", id, {"key": "webhook:passed-on"}) for _ in range(2)]
    assert [decision["accepted"] for decision in decisions] == [True, False]


def test_only_the_same_key_resumes_again(node, shop, reviewer):
    id = node.call("open", "approve-refund", REFUND)["id"]
    reviewer.approve()
    first, second = (node.call("resume", id, {"key": "mine"}) for _ in range(2))
    assert (first["repeat"], second["repeat"], second["payload"]) == (False, True, REFUND)
    with pytest.raises(Thrown, match="already_resumed"):
        node.call("resume", id)
    node.call("report", first, {"ok": False, "detail": "No\0 funds \ud800"})
    assert Handoff.objects.get().result_ok is False


def test_options_files_lists_and_cancelling_reach_the_server(node, shop):
    file = node.call("attach", 'a "b".txt', "é")
    advice = {"outcome": "approve", "confidenceBand": "low"}
    options = {"runId": "r", "attachments": [file], "recommendation": advice, "context": {"aB": 1}}
    opened = node.call("open", "approve-refund", REFUND, options)
    assert (opened["recommendation"]["confidence_band"], opened["context"]) == ("low", {"aB": 1})
    assert node.call("download", opened, file) == "é"
    node.call("open", "approve-refund", REFUND)
    assert node.call("cancel", opened, "Not needed")["status"] == "cancelled"
    assert [each["id"] for each in node.call("handoffs", {"runId": "r"})] == [opened["id"]]
    with pytest.raises(Thrown, match="422 invalid"):
        node.call("open", "approve-refund", REFUND, {"timeout": 5})


def test_a_missing_address_or_key_is_named(node, shop):
    for settings, words in [({"url": "localhost:8000"}, "_URL"), ({"key": "a\nb"}, "_KEY")]:
        with pytest.raises(Thrown, match=f"Set HANDRAIL{words}"):
            node.call("handoffs", **settings)


def test_what_the_program_changes_during_the_wait_does_not_run(node, shop, reviewer):
    ran = []
    job = node.start("client.meddle", None, ran)
    ask_the_agent(reviewer, *reviewer.pending(), "Sure?")
    reviewer.approve()
    approved = {"order": {"amount": 100, "day": "1970-01-01T00:00:00.000Z"}, "memo": "a"}
    assert (job.result(PATIENT), ran) == ([approved, True, "TypeError"], [])


def test_a_reported_failure_quotes_no_secret_even_in_a_url(node, shop, reviewer):
    job = node.start("client.quote", None, [])
    for _ in range(3):
        reviewer.approve()
    job.result(PATIENT)
    results = [each["result"] for each in node.call("handoffs")]
    assert results == [{"ok": False, "detail": f"{MASK} {MASK} {MASK} k={MASK}"}] * 3
