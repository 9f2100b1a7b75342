import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook as Verifier

from handoffs.account_actions.agents import rotate_key
from handoffs.account_actions.endpoints import add_endpoint
from handoffs.accounts.keys import authenticate
from handoffs.accounts.models import Agent
from handoffs.encryption import decrypt
from handoffs.models import Endpoint, Webhook
from tests.admin.helpers import events, shown, the_record
from tests.cast import REFUNDS, ago, apply, decide, make_user, opened
from tests.harness import browser_of, eventually

WITH_MORE_ROLES = f"""{REFUNDS}
  - role_id: auditor
  - {{role_id: engineer, accountability_attribution: human}}
"""


@pytest.fixture
def receiver():
    """Answers with `status`, and keeps what it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((body, dict(self.headers)))
            self.send_response(server.status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.received = 200, []
        server.url = f"http://127.0.0.1:{server.server_port}/hooks?token=in-the-address"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_an_agents_secrets_are_shown_once_and_never_recorded(refunds, office):
    hook = "http://name:in-the-address@127.0.0.1:9/in-the-address"
    form = {"name": "bot", "roles": ["support-agent"], "webhook": hook}
    response = office.post("/admin/agents/new/", form)
    key, secret = shown(response, "key"), shown(response, "webhook-secret")
    assert "no-store" in response["Cache-Control"]
    assert authenticate(key).name == "bot"
    later = office.get(f"/admin/agents/{Agent.objects.get().id}/").text + the_record()
    assert not [text for text in (key, secret, "in-the-address") if text in later]


def test_no_page_gives_a_key_a_persons_role(agent, office):
    apply(WITH_MORE_ROLES)
    page = f"/admin/agents/{agent.id}/"
    assert (
        office.post("/admin/agents/new/", {"name": "x", "roles": ["engineer"]}).status_code == 422
    )
    assert office.post(page, {"do": "roles", "roles": ["engineer"]}).status_code == 422
    office.post(page, {"do": "roles", "roles": ["auditor"]})
    assert authenticate(agent.key).roles == ("auditor",)

    apply(REFUNDS)
    assert "no longer lets an agent hold auditor" in office.get(page).text


def test_rotation_keeps_the_old_key_for_the_overlap_and_never_longer(agent, office):
    page = f"/admin/agents/{agent.id}/"
    new = shown(office.post(page, {"do": "rotate", "overlap_hours": 1}), "key")
    assert authenticate(agent.key) == authenticate(new) is not None
    first = agent.keys.earliest("id")
    office.post(page, {"do": "rotate", "overlap_hours": 168})
    assert agent.keys.earliest("id").expires_at == first.expires_at
    assert first.expires_at - first.created_at < timedelta(minutes=65)

    with ago(hours=2):
        newest = rotate_key(agent.id, overlap_hours=1, actor="test")
    assert [bool(authenticate(key)) for key in (agent.key, new, newest)] == [False, False, True]


def test_revoking_takes_effect_at_once_and_only_on_that_agent(agent, rival, office, api):
    assert (
        office.post(f"/admin/agents/{rival.id}/keys/{agent.keys.get().id}/revoke/").status_code
        == 404
    )
    office.post(f"/admin/agents/{agent.id}/keys/{agent.keys.get().id}/revoke/")
    assert [api(who).get("/handoffs").status_code for who in (agent, rival)] == [401, 200]
    assert events("key.revoked")[0].subject == "agent:refunds/refund-bot"


def test_a_failed_webhook_shows_its_attempts_and_is_redelivered_under_a_new_secret(
    stack, agent, clerk, office, receiver
):
    receiver.status = 410
    office.post(f"/admin/agents/{agent.id}/", {"do": "endpoint", "webhook": receiver.url})
    page = f"/admin/webhooks/{Endpoint.objects.get().id}/"
    decide(clerk, opened(agent))
    one = f"{page}{Webhook.objects.get().id}/"
    eventually(lambda: Endpoint.objects.get().disabled_at)
    assert ">410<" in office.get(one).text
    assert office.post(one).status_code == 409

    receiver.status = 200
    secret = shown(office.post(page, {"do": "rotate"}), "webhook-secret")
    office.post(page, {"do": "enable"})
    eventually(lambda: office.post(one).status_code == 302)
    eventually(lambda: Webhook.objects.get().delivered_at)
    assert Verifier(secret).verify(*receiver.received[-1])["type"] == "handoff.accepted"
    assert "Delivered" in office.get(page).text
    assert "Nothing is undelivered" in office.get(page, {"undelivered": 1}).text
    assert secret not in stack.output() + the_record()


def test_a_webhooks_body_is_only_for_those_who_may_see_its_handoff(agent, clerk, office):
    endpoint, _ = add_endpoint(agent.id, "http://127.0.0.1:9/", actor="test")
    decide(clerk, opened(agent))
    page = f"/admin/webhooks/{endpoint.id}/{Webhook.objects.get().id}/"
    assert "Arrived broken" not in office.get(page).text
    insider = make_user("insider@example.org", "finance", is_admin=True)
    assert "Arrived broken" in browser_of(insider).get(page).text


def test_an_address_is_checked_when_it_changes(agent, office):
    endpoint, _ = add_endpoint(agent.id, "http://127.0.0.1:9/a", actor="test")
    add_endpoint(agent.id, "http://127.0.0.1:9/b", actor="test")
    page = f"/admin/webhooks/{endpoint.id}/"
    for address in ("not an address", "http://127.0.0.1:9/b"):
        assert office.post(page, {"do": "move", "webhook": address}).status_code == 422
    office.post(page, {"do": "move", "webhook": "http://127.0.0.1:9/c"})
    assert decrypt(Endpoint.objects.get(id=endpoint.id).url) == "http://127.0.0.1:9/c"
