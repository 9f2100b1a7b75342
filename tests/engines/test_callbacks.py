"""Callback addresses, from the API to a receiver on loopback."""

import logging
from datetime import timedelta

import pytest
import standardwebhooks
from django.db import connection

from handoffs import clock
from handoffs.account_actions.endpoints import remove_callback_prefix, set_callback_prefix
from handoffs.actions.callbacks import MOST_PER_HANDOFF
from handoffs.actions.sweeping import sweep
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.audit.retention import delete_before
from handoffs.delivery.endpoints import disable_endpoint, enable_endpoint
from handoffs.models import Alert, Callback, Endpoint, Handoff, Run, Webhook
from roles_app.actions import plans
from roles_app.models import Entry
from roles_app.site.operations.secrets import reencrypt
from tests.autonomy.airline import AIRLINE
from tests.cast import apply
from tests.delivery.receivers import reply
from tests.delivery.support import endpoint_at, tick
from tests.gate.helpers import Bot, later, ok, problem, vote
from tests.harness import eventually
from tests.waiting.permits import PERMIT, PERMITS, Permits, withdraw

SUPERVISED = """
workflow: press
agent_roles:
  - role_id: writer
    tool_authorities:
      - {tool_id: read, invocation_rule: auto}
      - {tool_id: print, invocation_rule: confirm, confirmed_by: editor}
  - role_id: editor
"""


class Office(Permits):
    def __init__(self, api, receiver):
        super().__init__(api)
        self.receiver, self.url = receiver, f"{receiver.url}/7?signature=hush-hush"
        self.secret = set_callback_prefix(self.bot.agent.id, receiver.url, actor="test")

    def waiting(self, kind="permit"):
        return self.open(kind, callback_url=self.url)

    def join(self, name, **fields):
        url = f"{self.receiver.url}/{name}"
        return self.bot.send("/handoffs", kind="permit", payload=PERMIT, callback_url=url, **fields)

    def heard(self, **after):
        tick(**after)
        verify = standardwebhooks.Webhook(self.secret).verify
        events = [verify(each.body, each.headers) for each in self.receiver.requests]
        return [event["type"].removeprefix("handoff.") for event in events]

    def paths(self):
        tick()
        return sorted(each.path.removeprefix("/hook/") for each in self.receiver.requests)

    def pause(self):
        return ok(self.manager.post("/pauses", {"workflow": "permits", "reason": "Wait"}), 201)[
            "id"
        ]

    def lift(self, pause):
        assert self.manager.request("DELETE", f"/pauses/{pause}").is_success


@pytest.fixture
def office(api, receive):
    return Office(api, receive())


def test_an_acceptance_is_told_once_and_gives_no_permission(office):
    id = office.open(callback_url=office.url, state={"ticket": 8841})
    assert office.heard() == []
    ok(vote(office.clerk, id))
    assert office.heard() == office.heard(days=1) == ["accepted"]
    [request] = office.receiver.requests
    assert (request.path, request.json["data"]["id"]) == ("/hook/7?signature=hush-hush", id)
    assert set(request.json["data"]["resume"]) == {"branch", "condition", "resumed_at"}
    assert ok(office.bot.resume(id))["resume"]["state"] == {"ticket": 8841}
    ok(office.clerk.post(f"/handoffs/{id}/correction", {"reason": "Wrong site"}))
    assert office.heard() == ["accepted"]


def expire(office, id):
    with later(hours=3):
        sweep()  # it is escalated, which is no ending
    assert office.heard(hours=3) == []
    with later(days=30):
        sweep()


ENDINGS = {
    "rejected": lambda office, id: ok(vote(office.clerk, id, "reject")),
    "expired": expire,
    "cancelled by its agent": lambda office, id: ok(office.bot.post(f"/handoffs/{id}/cancel")),
    "cancelled in bulk": lambda office, id: office.manager.post(
        f"/pauses/{office.pause()}/cancel-pending"
    ),
    "cancelled by a spec": lambda office, id: apply(
        "{workflow: permits, agent_roles: [{role_id: agent}]}", end_pending=True
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_other_ending_is_told_once(office, ending):
    ENDINGS[ending](office, office.waiting())
    assert office.heard(days=31) == ending.split()[:1]


def test_a_running_worker_tells_of_a_decision(stack, office):
    ok(vote(office.clerk, office.waiting()))
    [request] = eventually(lambda: office.receiver.requests)
    assert request.json["type"] == "handoff.accepted"


def test_a_fallback_is_told(office, settings):
    settings.GRACE_SECONDS = 0  # or the gap since the last sweep would count as downtime
    office.waiting("quick")
    with later(days=9):
        sweep()
    assert office.heard(days=10) == ["accepted"]
    assert office.receiver.requests[0].json["data"]["decision"]["decision_origin"] == "fallback"


def test_an_acceptance_that_was_earned_is_told_at_once(office, api, monkeypatch):
    monkeypatch.setattr(plans, "is_drawn", lambda share: False)
    apply(AIRLINE)
    bot, desk = Bot(api, "airline", "agent"), office.person("desk", "desk")
    office.secret = set_callback_prefix(bot.agent.id, office.receiver.url, actor="test")
    advice = {"recommendation": {"outcome": "approve"}}
    for fee in (1, 2):
        ok(vote(desk, bot.ask("change-flight", {"fee": fee}, **advice)))
    bot.ask("change-flight", {"fee": 3}, callback_url=office.url, **advice)
    assert office.heard() == ["accepted"]


def test_an_acceptance_that_a_new_spec_reopens_is_told_when_it_ends_again(office):
    ok(vote(office.clerk, id := office.waiting()))
    apply(PERMITS.replace("trigger: always", "trigger: always\n        approvals: 2"))
    assert office.heard() == []
    office.confirm(office.second, id)
    assert office.heard() == ["accepted"]


def test_nothing_is_told_between_stages_or_in_the_undo_window(office):
    ok(vote(office.clerk, office.waiting("tower")))
    ok(vote(office.clerk, id := office.waiting("quick")))
    ok(withdraw(office.clerk, id))
    ok(vote(office.clerk, id, "reject"))
    assert office.heard() == []
    with later(minutes=1):
        sweep()
    assert office.heard(minutes=2) == ["rejected"]


@pytest.mark.parametrize("was_sent", [False, True])
def test_a_withdrawn_acceptance_is_not_sent_and_the_next_ending_is(office, was_sent):
    ok(vote(office.clerk, id := office.waiting()))
    before = office.heard() if was_sent else []
    ok(withdraw(office.clerk, id))
    assert office.heard() == before == ["accepted"] * was_sent
    assert office.bot.resume(id).status_code == 202
    ok(vote(office.second, id, "reject"))
    assert office.heard() == [*before, "rejected"]


def test_an_acceptance_under_a_pause_is_told_when_it_is_lifted(office):
    id, pause = office.waiting(), office.pause()
    ok(vote(office.clerk, id))
    assert office.heard() == []
    office.lift(pause)
    office.lift(pause)
    assert office.heard() == ["accepted"]


@pytest.mark.parametrize(("paused", "heard"), [(True, ["voided"]), (False, ["accepted"])])
def test_a_voiding_is_told_only_in_place_of_the_acceptance(office, paused, heard):
    id = office.waiting()
    if paused:
        office.pause()
    ok(vote(office.clerk, id))
    tick()
    ENDINGS["cancelled by a spec"](office, id)
    assert office.heard() == heard


def test_a_rejoin_or_a_repeat_adds_its_own_address_once(office):
    id = ok(office.join("a", key="k"), 201)["id"]
    for joined in (
        office.join("b", key="k"),
        office.join("c", rejoin=True),
        office.join("a", key="k"),
    ):
        assert ok(joined)["id"] == id
    ok(vote(office.clerk, id))
    assert office.paths() == ["a", "b", "c"]
    for name in ("a", "late"):
        assert ok(office.join(name, rejoin=True))["status"] == "accepted"
    assert office.paths() == ["a", "b", "c", "late"]
    assert len(set(office.receiver.ids())) == 4


def test_a_handoff_takes_only_so_many_addresses(office):
    for number in range(MOST_PER_HANDOFF):
        assert office.join(number, rejoin=True).is_success
    assert problem(office.join("more", rejoin=True)) == (409, "too_many_callbacks")
    assert office.join(0, rejoin=True).is_success
    assert Callback.objects.count() == MOST_PER_HANDOFF


def test_a_tool_check_that_asks_a_person_calls_back(office):
    first, second = (
        office.bot.call("refund", {"amount": 9}, rejoin=True, callback_url=office.url + end)
        for end in "12"
    )
    assert first["handoff"] == second["handoff"]
    ok(vote(office.clerk, first["handoff"]))
    assert office.heard() == ["accepted"] * 2


def test_a_check_that_would_wait_with_no_callback_is_refused(office, api):
    apply(SUPERVISED)
    writer = Bot(api, "press", "writer")
    set_callback_prefix(writer.agent.id, office.receiver.url, actor="test")
    assert writer.call("read", callback_url=office.url)["verdict"] == "allow"
    for calls in (0, 1):  # by itself, and as it rejoins one that gave no address
        refused = writer.send("/tool-calls", tool="print", rejoin=True, callback_url=office.url)
        assert ok(refused, 422)["errors"][0]["field"] == "callback_url"
        assert Entry.objects.count() == calls
        writer.call("print", rejoin=True)
    assert not Callback.objects.exists()


def test_an_address_that_is_not_allowed_is_a_422_that_stores_nothing(office):
    requests = {
        "/handoffs": {"kind": "permit", "payload": PERMIT},
        "/tool-calls": {"tool": "refund"},
    }
    wrong = [f"{office.receiver.url}s/hush", f"{office.receiver.url}/../hush", "", 7, ["hush"]]
    for bot, url in [*((office.bot, url) for url in wrong), (office.boss, office.url)]:
        for path, body in requests.items():
            refused = bot.send(path, callback_url=url, **body)
            assert ok(refused, 422)["errors"][0]["field"] == "callback_url"
            assert "hush" not in refused.text
    assert not any(model.objects.exists() for model in (Run, Handoff, Entry))


def test_a_prefix_gets_no_ordinary_webhook_and_an_endpoint_still_does(office, receive):
    endpoint_at((other := receive()).url, office.bot.agent)
    office.boss.delegate("agent")
    office.accepted()
    assert office.heard() == []
    assert sorted(each.json["type"] for each in other.requests) == [
        "handoff.accepted",
        "inbox.brief",
    ]


def test_a_redirect_is_not_followed_and_a_failure_is_retried(office):
    office.receiver.answer = reply(307, location="/hook/elsewhere")
    ok(vote(office.clerk, office.waiting()))
    tick()
    office.receiver.answer = reply()
    assert office.heard(minutes=1) == office.heard(days=1) == ["accepted"] * 2
    assert len(set(office.receiver.ids())) == len(set(office.paths())) == 1


def test_one_address_that_is_gone_stops_no_other(office):
    office.receiver.answer = reply(410)
    ok(vote(office.clerk, office.waiting()))
    assert office.heard() == office.heard(days=1) == ["accepted"]
    office.receiver.answer = reply()
    ok(vote(office.clerk, office.waiting(), "reject"))
    assert office.heard() == ["accepted", "rejected"]
    assert not Alert.objects.exists()


@pytest.mark.parametrize("how", ["removed", "removed and given again", "narrowed"])
def test_taking_the_prefix_away_stops_what_is_unsent(office, how):
    agent, prefix = office.bot.agent.id, office.receiver.url
    queued, pending = office.waiting(), office.waiting()
    ok(vote(office.clerk, queued))
    if how != "narrowed":
        remove_callback_prefix(agent, actor="test")
        assert not Callback.objects.exists()
    if how != "removed":
        set_callback_prefix(agent, prefix + "/8" * (how == "narrowed"), actor="test")
    ok(vote(office.clerk, pending))
    assert office.heard() == []
    assert not Webhook.objects.exclude(next_at=None).exists()


def test_callbacks_wait_while_their_prefix_is_disabled(office):
    disable_endpoint(prefix := Endpoint.objects.get().id, actor="test")
    ok(vote(office.clerk, office.waiting()))
    assert office.heard() == []
    enable_endpoint(prefix, actor="test")
    assert office.heard() == ["accepted"]


def test_no_table_or_log_holds_an_address_in_the_clear(office, caplog):
    caplog.set_level(logging.DEBUG)
    office.receiver.answer = reply(404, office.url.encode())
    ok(vote(office.clerk, office.waiting()))
    ok(vote(office.clerk, office.bot.call("refund", callback_url=office.url)["handoff"]))
    assert office.heard() == ["accepted"] * 2
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT FROM {table} t WHERE t::text LIKE '%hush-hush%'")
            assert not cursor.rowcount, table
    [handler] = (each for each in logging.root.handlers if each.name == "stderr")
    log = "".join(map(handler.format, caplog.records))
    assert office.receiver.host in log
    assert "hush-hush" not in log


def test_erasure_and_retention_remove_addresses(office):
    erased, old = office.waiting(), office.waiting()
    for id in (erased, old):
        ok(vote(office.clerk, id, "reject"))
    erase_handoffs([Handoff.objects.get(id=erased).id], actor="test", reason="Asked")
    assert str(Callback.objects.get().handoff_id) == old
    assert office.heard() == ["rejected"]
    with later(days=400):
        delete_before(clock.now() - timedelta(days=1))
    assert not any(model.objects.exists() for model in (Handoff, Callback))


def test_a_restore_holds_callbacks_and_sends_no_stale_acceptance(office):
    ok(vote(office.clerk, id := office.waiting()))
    ok(vote(office.clerk, office.waiting(), "reject"))
    mark_restored(actor="test")
    assert office.heard() == []
    release_hold(actor="test")
    assert office.heard() == ["rejected"]
    office.confirm(office.clerk, id)
    assert office.heard() == ["rejected", "accepted"]


def test_addresses_go_over_to_a_new_encryption_key(office, settings):
    id = office.waiting()
    settings.OLD_ENCRYPTION_KEYS, settings.ENCRYPTION_KEY = [settings.ENCRYPTION_KEY], "n" * 50
    reencrypt(actor="test")
    settings.OLD_ENCRYPTION_KEYS = []
    ok(vote(office.clerk, id))
    assert office.heard() == ["accepted"]
