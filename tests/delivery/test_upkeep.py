"""Erasure and pruning."""

from datetime import timedelta

import pytest

from handoffs import clock, db, hooks
from handoffs.actions.changes import queue_webhooks
from handoffs.delivery import endpoints
from handoffs.delivery.erasure import Deliveries
from handoffs.delivery.models import Attempt, FeedItem, Message
from handoffs.delivery.pruning import prune
from handoffs.domain.errors import Conflict
from handoffs.models import Notice, Webhook
from tests.cast import ago, caller, decide, opened
from tests.delivery.receivers import reply
from tests.delivery.support import endpoint_at, queue, tick
from tests.harness import handrail


def test_erasure_reaches_what_a_receiver_echoed(transactional_db, receive, agent, clerk, admin):
    receiver = receive(reply(400, b"Cannot refund A-1007"))
    endpoint_at(receiver.url, agent)
    erased, kept = (decide(clerk, opened(agent), "reject", rationale="No") for _ in range(2))
    tick()
    handrail("erase", str(erased.id), "--reason", "Asked to", "--yes")
    echoes = dict(Attempt.objects.values_list("webhook__handoff", "response"))
    assert echoes == {erased.id: "", kept.id: "Cannot refund A-1007"}
    with pytest.raises(Conflict, match="erased"):
        endpoints.redeliver(erased.webhooks.get().id, actor=caller(admin))
    tick(seconds=10)
    assert receiver.requests[2].json["data"]["id"] == str(kept.id)
    assert len(receiver.requests) == 3


def test_erasing_a_run_reaches_its_inbox_webhooks_and_no_others(receive, agent):
    endpoint, batch = endpoint_at(receive(reply(400, b"An echo")).url, agent), db.Batch()
    for workflow, run_id in (("refunds", "one"), ("permits", "one"), ("refunds", "two")):
        data = {"workflow": workflow, "run_id": run_id, "note": "one"}
        queue_webhooks(batch, [endpoint.id], f"inbox.{workflow}-{run_id}", data)
    batch.save()
    tick()
    Deliveries().erase_run("refunds", "one")
    assert Webhook.objects.get(body="", next_at=None).type == "inbox.refunds-one"
    assert Attempt.objects.get(response="").webhook.type == "inbox.refunds-one"


def test_retention_reaches_finished_webhooks_of_no_handoff(receive, agent):
    delivered = queue(endpoint_at(receive().url, agent))
    waiting = queue(endpoint_at(receive(reply(400, b"An echo")).url, agent))
    tick()
    for hook in hooks.records:
        hook.erase_before(clock.now())
    assert dict(Webhook.objects.values_list("id", "body")) == {
        delivered.id: "",
        waiting.id: waiting.body,
    }
    assert waiting.attempts.get().response == ""


def test_pruning_takes_what_is_old_and_finished(smtp, receive, agent, clerk):
    good, bad = endpoint_at(receive().url, agent), endpoint_at(receive(reply(500)).url, agent)
    for days in (31, 29):
        with ago(days=days):
            opened(agent)
            queue(good)
            tick()
    with clock.pretend(clock.now() - timedelta(days=31)):
        waiting = queue(bad)
        undispatched = opened(agent)
    prune()
    assert [model.objects.count() for model in (FeedItem, Message, Attempt)] == [1, 1, 2]
    assert Webhook.objects.count() == Notice.objects.count() == 2
    assert Webhook.objects.filter(id=waiting.id).exists()
    assert Notice.objects.filter(handoff=undispatched).exists()
