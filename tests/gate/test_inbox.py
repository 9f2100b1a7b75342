"""Leases, acks and webhooks."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction

from handoffs.domain import jsontext
from handoffs.models import Endpoint, Webhook
from roles_app.actions.leases import lease_items
from tests.cast import apply, caller
from tests.gate.helpers import Bot, later, ok, problem

PAIR = """
workflow: pair
agent_roles:
  - {role_id: giver, edges: [{to: taker}, {to: spare}]}
  - {role_id: taker}
  - {role_id: spare}
"""


@pytest.fixture
def giver(api):
    apply(PAIR)
    return Bot(api, "pair", "giver")


@pytest.fixture
def taker(api, giver):
    return Bot(api, "pair", "taker")


def ack(bot, item):
    return bot.post(f"/inbox/{item['id']}/ack", {"lease": item["lease"]})


def test_a_key_leases_only_its_own_roles_work_oldest_first(api, giver, taker):
    ids = [giver.delegate(to)["id"] for to in ("taker", "spare", "taker", "spare")]
    apply(PAIR.replace("pair", "other"))
    assert (
        giver.lease() == Bot(api, "other", "taker").lease() == taker.lease(types=["finding"]) == []
    )
    assert problem(taker.post("/inbox/lease", {"role": "spare"})) == (403, "role_not_held")
    both = Bot(api, "pair", "taker", "spare")
    assert [item["ref"] for item in both.lease(limit=3)] == ids[:3]
    assert [item["ref"] for item in ok(both.post("/inbox/lease"))["items"]] == ids[3:]


def test_a_lease_that_lapses_goes_to_the_next_agent_and_its_ack_is_refused(api, giver, taker):
    giver.delegate("taker")
    other = Bot(api, "pair", "taker")
    [first] = taker.lease(seconds=60)
    assert other.lease() == []
    assert problem(ack(other, first)) == (409, "stale_lease")
    assert ack(giver, first).status_code == 404
    with later(seconds=61):
        assert problem(ack(taker, first)) == (409, "stale_lease")
        [second] = other.lease()
        assert (second["id"], second["tries"]) == (first["id"], 2)
        assert problem(ack(taker, first)) == (409, "stale_lease")
        assert ok(ack(other, second)) == ok(ack(other, second))
    with later(minutes=30):
        assert taker.lease() == []


def test_racing_agents_never_hold_the_same_work(web, giver, taker):
    ids = [giver.delegate("taker")["id"] for _ in range(8)]
    with ThreadPoolExecutor(16) as pool:
        leased = [
            item["ref"] for items in pool.map(lambda _: taker.lease(), range(16)) for item in items
        ]
    assert sorted(leased) == ids


def test_work_that_another_lease_looked_at_and_left_wakes_its_waiter(web, api, giver, taker):
    _, second = (giver.delegate(to)["id"] for to in ("spare", "taker"))
    both = caller(Bot(api, "pair", "taker", "spare").agent)
    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            lease_items(both.roles, actor=both, types=[], limit=1, seconds=60)
            waiting = pool.submit(taker.post, "/inbox/lease", wait=15)
            time.sleep(0.5)
        response = waiting.result()
    assert [item["ref"] for item in response.data["items"]] == [second]
    assert response.elapsed.total_seconds() < 14


def test_a_real_worker_wakes_a_waiting_agent_when_a_lease_lapses(stack, giver, taker):
    giver.delegate("taker")
    taker.lease(seconds=1)
    response = taker.post("/inbox/lease", wait=60)
    assert response.data["items"][0]["tries"] == 2
    assert response.elapsed.total_seconds() < 50


def test_a_roles_webhook_says_that_there_is_work_and_holds_none_of_it(giver, taker):
    for bot in (giver, taker):
        Endpoint.objects.create(agent=bot.agent, url="http://127.0.0.1:9/", secret="s")
    work = giver.delegate("taker", brief="Confidential")
    webhook = Webhook.objects.get()
    assert (webhook.endpoint.agent, webhook.type) == (taker.agent, "inbox.brief")
    assert jsontext.loads(webhook.body)["data"]["ref"] == work["id"]
    assert "Confidential" not in webhook.body
