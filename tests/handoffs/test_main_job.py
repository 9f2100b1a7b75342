"""Open, decide, resume, over real HTTP."""

from concurrent.futures import ThreadPoolExecutor

from tests.cast import REFUND, ago, opened
from tests.harness import eventually


def test_a_waiting_agent_wakes_on_the_branch_that_the_clerk_chose(web, api, agent, clerk):
    bot, desk = api(agent), api(clerk)
    body = {"kind": "approve-refund", "payload": REFUND, "state": {"step": 3}}
    first = bot.post("/handoffs", body, key="one")
    assert first.status_code == 201, first.text
    id = first.data["id"]
    assert first.data["title"] == "Refund 420 on order A-1007"
    assert bot.post(f"/handoffs/{id}/resume").status_code == 202

    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(bot.post, f"/handoffs/{id}/resume", wait=60)
        assert [item["id"] for item in desk.get("/queue").data["items"]] == [id]
        assert desk.post(f"/handoffs/{id}/claim").data["claimed_by"] == clerk.email
        vote = {"outcome": "voucher", "edits": {"amount": 400}, "digest": first.data["digest"]}
        decided = desk.post(f"/handoffs/{id}/decision", vote)
        assert decided.status_code == 200, decided.text
        resumed = waiter.result(timeout=30)

    assert resumed.status_code == 200
    assert resumed.data["resume"] == {
        "branch": "issue-voucher",
        "condition": None,
        "payload": REFUND | {"amount": 400},
        "state": {"step": 3},
        "resumed_at": resumed.data["resume"]["resumed_at"],
    }
    assert resumed.data["decision"]["by"] == [clerk.email]
    assert bot.post(f"/handoffs/{id}/result", {"ok": True}).data["result"]["ok"] is True
    assert [event["type"] for event in desk.get(f"/handoffs/{id}/events").data["items"]] == [
        "handoff.opened",
        "handoff.claimed",
        "handoff.accepted",
        "handoff.resumed",
        "handoff.result",
    ]
    assert desk.get("/queue").data == {"items": [], "next": None}


def test_a_worker_escalates_a_breach_to_the_next_teams_queue(stack, api, agent, lead):
    with ago(minutes=61):
        handoff = opened(agent)
    [item] = eventually(lambda: api(lead).get("/queue").data["items"])
    assert item["id"] == str(handoff.id)
    assert item["teams"] == ["finance", "finance-leads"]
    assert item["breached_at"] == item["due_at"]


def test_the_openapi_document_and_its_page_need_no_key_and_no_network(web, api):
    assert "/api/v1/handoffs/{id}/resume" in api().get("/openapi.json").data["paths"]
    page = api().get("/docs")
    assert page.status_code == 200
    assert "https://" not in page.text
