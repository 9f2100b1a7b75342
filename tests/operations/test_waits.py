"""Whatever is stuck, a request gets its answer in time, and holds up no other."""

import asyncio
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO
from urllib.parse import urlsplit

import pytest
from django.db import OperationalError, connection

from handoffs import db
from handoffs.actions.sweeping import sweep
from handoffs.api.http import Request
from handoffs.db import session, silence
from handoffs.models import Event, Handoff
from roles_app.site.http import threads
from roles_app.site.http.api import routes
from roles_app.site.http.threads import Overdue, Threads
from roles_app.site.processes import private
from roles_app.site.settings import deployment
from tests.cast import REFUND, ago, decide, opened
from tests.harness import Stack, browser_of, eventually
from tests.harness.faults import DatabaseProxy, full_disk, outsider, read_only_database

OPEN = {"kind": "approve-refund", "payload": REFUND}


@pytest.fixture(scope="module")
def _behind_a_proxy(django_db_setup):
    with DatabaseProxy(private.Postgres(deployment.data_dir()).socket) as proxy:
        env = {"HANDRAIL_DATABASE_URL": proxy.url, "HANDRAIL_CLIENT_SECONDS": 1}
        with Stack(["web"], env | {"HANDRAIL_METRICS_TOKEN": "token"}) as stack:
            stack.proxy = proxy
            yield stack


@pytest.fixture
def site(_behind_a_proxy, transactional_db):
    return _behind_a_proxy


def signed_in(site, user):
    return site.client(cookies={"sessionid": browser_of(user).cookies["sessionid"].value})


def faults_in_metrics(site):
    text = site.client("token").get("/metrics").text
    return set(re.findall(r'handrail_fault\{type="(\w+)"} 1', text))


def test_a_crowd_behind_one_locked_row_gets_503_and_holds_up_nobody(site, api, agent, clerk):
    locked, bot, pages = decide(clerk, opened(agent)), api(agent, site), signed_in(site, clerk)
    with outsider() as psql, psql.transaction(), ThreadPoolExecutor(40) as pool:
        psql.execute("UPDATE handoffs_handoff SET priority = priority WHERE id = %s", [locked.id])
        crowd = [pool.submit(bot.post, f"/handoffs/{locked.id}/resume") for _ in range(40)]
        eventually(lambda: db.query("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0] >= 8)
        others = [bot.post("/handoffs", OPEN), pages.get("/"), pages.get("/healthz")]
        assert not any(each.done() for each in crowd)
        assert [each.status_code for each in others] == [201, 200, 200]
        answers = [each.result() for each in crowd]
    assert {(each.status_code, each.headers["retry-after"]) for each in answers} == {(503, "1")}
    assert any("holds a lock" in each.data["detail"] for each in answers)
    assert "database_locked" in site.output()
    # One that was still waiting for the lock may have taken the approval by now.
    assert bot.post(f"/handoffs/{locked.id}/resume").status_code in (200, 409)


def test_a_frozen_database_gives_503_everywhere_and_all_is_well_afterwards(site, api, agent, clerk):
    bot, pages, handoff = api(agent, site), signed_in(site, clerk), opened(agent)
    with site.proxy.frozen(), ThreadPoolExecutor(20) as pool:
        calls = [pool.submit(bot.post, "/handoffs", OPEN) for _ in range(12)]
        calls += [pool.submit(bot.get, f"/handoffs/{handoff.id}", wait=5)]
        calls += [pool.submit(pages.get, "/"), pool.submit(site.client().get, "/healthz")]
        assert faults_in_metrics(site) >= {"database_unreachable"}
        assert {call.result().status_code for call in calls} == {503}
    assert "Handrail cannot do that now" in calls[-2].result().text
    assert "database_unreachable" in calls[-1].result().text
    assert "database_unreachable" in site.output()
    eventually(lambda: bot.post("/handoffs", OPEN).status_code == 201)


def test_behind_a_slow_database_a_double_click_decides_once(
    site, agent, clerk, make_page, monkeypatch
):
    handoff, page = opened(agent), make_page(clerk, base_url=site.url)
    monkeypatch.setattr(site.proxy, "delay", 0.02)
    page.goto(f"/handoffs/{handoff.id}/")
    page.get_by_role("textbox", name="Refund (USD)").fill("12")
    page.get_by_role("button", name="Approve refund").dblclick(delay=150, no_wait_after=True)
    page.wait_for_url(f"{site.url}/")
    assert "not recorded" not in page.content()
    handoff.refresh_from_db()
    assert (handoff.status, handoff.edited_fields) == ("accepted", ["amount"])
    assert Event.objects.filter(handoff=handoff, type="handoff.accepted").count() == 1


def test_silent_connections_are_replaced_and_a_waiter_still_hears(site, api, agent, clerk):
    bot, handoff = api(agent, site), opened(agent)
    eventually(lambda: bot.get("/handoffs").status_code == 200)
    with ThreadPoolExecutor(1) as pool:
        site.proxy.silence()
        waiting = pool.submit(
            eventually,
            lambda: (answer := bot.get(f"/handoffs/{handoff.id}", wait=60)).is_success and answer,
        )
        decide(clerk, handoff)
        assert waiting.result(45).data["status"] == "accepted"
    eventually(lambda: bot.post("/handoffs", OPEN).status_code == 201, timeout=60)


def test_a_long_statement_is_not_taken_for_silence(transactional_db, monkeypatch):
    monkeypatch.setattr(silence, "ASK_AFTER", 0.1)
    assert db.query("SELECT 1 FROM pg_sleep(0.5)") == [(1,)]
    monkeypatch.setattr(silence.WatchedConnection, "longest", 0.2)
    with pytest.raises(OperationalError, match="has been silent"):
        db.query("SELECT 1 FROM pg_sleep(0.5)")
    db.drop_dead_connection()


def test_a_statement_that_is_slow_to_send_is_not_taken_for_silence(transactional_db, monkeypatch):
    db.query("SELECT 1")
    monkeypatch.setattr(silence, "ASK_AFTER", 0)
    assert db.query("SELECT length(%s)", ["x" * 20_000_000]) == [(20_000_000,)]


def test_a_read_only_database_is_named_and_left_as_soon_as_it_can_be(web, api, agent):
    bot, health = api(agent), web.client()
    assert bot.post("/handoffs", OPEN).status_code == 201
    with read_only_database():
        eventually(lambda: health.get("/healthz").status_code == 503)
        assert "database_read_only" in health.get("/healthz").text
        for _ in range(3):
            answer = bot.post("/handoffs", OPEN)
            assert (answer.status_code, "read-only" in answer.data["detail"]) == (503, True)
    eventually(lambda: bot.post("/handoffs", OPEN).status_code == 201)


def test_a_full_disk_is_named(make_stack, api, agent):
    stack = make_stack(["web"], {"HANDRAIL_METRICS_TOKEN": "token"})
    with full_disk():
        answer = api(agent, stack).post("/handoffs", OPEN)
    assert (answer.status_code, "disk is full" in answer.data["detail"]) == (503, True)
    assert "disk_full" in stack.client().get("/readyz").text
    assert "disk_full" in faults_in_metrics(stack)
    assert "No space left on device" in stack.output()


def test_a_locked_row_stops_no_other_deadline(transactional_db, agent, rival, clerk, monkeypatch):
    with ago(minutes=20):
        first = decide(clerk, opened(agent))
    with ago(minutes=18):
        second = decide(clerk, opened(rival))
    monkeypatch.setitem(session._settings, "lock_timeout", "50")
    connection.close()
    with outsider() as psql, psql.transaction():
        psql.execute(
            "INSERT INTO handoffs_alert (key, type, message, link, raised_at)"
            " VALUES (%s, '', '', '', now())",
            [f"unresumed:{agent.id}"],
        )
        sweep()
    connection.close()
    assert [Handoff.objects.get(id=each.id).stalled for each in (first, second)] == [False, True]


def test_clients_that_stall_are_cut_off_and_a_long_poll_is_not(site, api, agent):
    address, handoff = urlsplit(site.url), opened(agent)
    post = (
        b"POST /api/v1/attachments HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"
    )
    starts = [b"", b"GET / HTTP/1.1\r\nHo", post, post + bytes(2_000_000)]
    with ExitStack() as stack:
        links = [
            stack.enter_context(socket.create_connection((address.hostname, address.port), 60))
            for _ in starts
        ]
        for link, start in zip(links, starts, strict=True):
            link.sendall(start)
        assert api(agent, site).get(f"/handoffs/{handoff.id}", wait=2).status_code == 200
        assert [link.recv(12) for link in links] == [b"", b"", b"HTTP/1.1 408", b"HTTP/1.1 408"]


def test_a_client_that_reads_nothing_is_cut_off(site, api, agent):
    size, bot, address = 20_000_000, api(agent, site), urlsplit(site.url)
    file = bot.post("/attachments", files={"file": ("a.bin", bytes(size))}).data["id"]
    path = f"/api/v1/handoffs/{opened(agent, attachments=[file]).id}/attachments/{file}"
    seen = len(site.output())
    with socket.create_connection((address.hostname, address.port), 60) as link:
        key = f"Authorization: Bearer {agent.key}"
        link.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{key}\r\n\r\n".encode())
        eventually(lambda: "had stalled" in site.output()[seen:])
        assert 0 < len(link.makefile("rb").read()) < size


def test_a_view_that_outlasts_its_request_logs_no_server_error(transactional_db, agent, caplog):
    headers, body = {b"authorization": f"Bearer {agent.key}".encode()}, BytesIO(b"{}")
    request = Request("POST", "/api/v1/handoffs", b"", headers, body)
    body.close()
    assert routes.respond(request).status_code == 503
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_an_overdue_job_that_has_not_begun_never_does_and_spare_threads_end(monkeypatch):
    monkeypatch.setattr(threads, "SLOW_SECONDS", 0.02)
    monkeypatch.setattr(threads, "REVIEW_SECONDS", 0.01)
    begun, release = [], threading.Event()

    def stuck():
        begun.append(1)
        release.wait()

    async def scenario():
        pool = Threads(1, "overdue", limit=1)
        jobs = [pool.run(stuck) for _ in range(5)]
        assert {type(each) for each in await asyncio.gather(*jobs, return_exceptions=True)} == {
            Overdue
        }
        release.set()
        await asyncio.sleep(0.05)
        while sum(thread.name == "overdue" for thread in threading.enumerate()) > 1:
            assert await pool.run(lambda: "served") == "served"

    # On another thread, because Playwright has an event loop running on this one.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, asyncio.wait_for(scenario(), 30)).result()
    assert len(begun) == 1 + threads.SPARES_EACH
