"""The web process: waiting, limits, and a database that goes away."""

import asyncio
import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest
from django.db import connection

from handoffs.domain import jsontext
from handoffs.models import Attachment, Handoff
from roles_app.site.http import long_poll
from roles_app.site.http.long_poll import REMEMBERED, Waiters
from roles_app.site.http.threads import Threads
from tests.cast import REFUND, decide, opened
from tests.handoffs.racing import events, lined_up
from tests.harness import eventually

OPEN = {"kind": "approve-refund", "payload": REFUND}
OTHER_BACKENDS = (
    "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
)


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchone()[0]


def waiter(web, agent, handoff):
    """A bare socket that waits to resume."""
    address = urlsplit(web.url)
    link = socket.create_connection((address.hostname, address.port), timeout=45)
    link.sendall(
        f"POST /api/v1/handoffs/{handoff.id}/resume?wait=60 HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {agent.key}\r\nConnection: close\r\n\r\n".encode()
    )
    return link


def answer_of(link):
    with link, link.makefile("rb") as stream:
        return jsontext.loads(stream.read().partition(b"\r\n\r\n")[2])


def settle(api, agent):
    """Threads take requests in order, so the earlier ones have been to the database by now."""
    for _ in range(8):
        api(agent).get("/handoffs", limit=1)


def test_waiters_hold_no_thread_or_connection_and_each_gets_its_own_answer(web, api, agent, clerk):
    handoffs = [opened(agent, payload=REFUND | {"amount": n}) for n in range(300)]
    links = [waiter(web, agent, handoff) for handoff in handoffs]
    settle(api, agent)
    assert psutil.Process(web.pid("web")).num_threads() < 25
    assert sql(f"SELECT count(*) {OTHER_BACKENDS}") < 50
    for handoff in reversed(handoffs):
        decide(clerk, handoff)
    assert [answer_of(link)["resume"]["payload"]["amount"] for link in links] == list(range(300))


def test_a_wait_ends_at_its_time_and_has_a_limit(web, api, agent):
    path = f"/handoffs/{opened(agent).id}"
    answer = api(agent).post(f"{path}/resume", wait=0.5)
    assert (answer.status_code, answer.elapsed.total_seconds() > 0.45) == (202, True)
    assert api(agent).get(path, wait=0.1).data["status"] == "pending"
    for wait in (61, -1, "nan", "soon"):
        assert api(agent).get(path, wait=wait).data["errors"][0]["field"] == "wait"


def test_a_waiter_that_has_left_takes_nothing(web, api, agent, clerk):
    handoff = opened(agent)
    with waiter(web, agent, handoff):
        settle(api, agent)
    settle(api, agent)
    decide(clerk, handoff)
    settle(api, agent)
    assert events(handoff) == ["opened", "accepted"]
    assert api(agent).post(f"/handoffs/{handoff.id}/resume").status_code == 200


def test_a_decision_made_while_the_listener_was_cut_off_is_not_missed(web, api, agent, clerk):
    handoff = opened(agent)
    link = waiter(web, agent, handoff)
    settle(api, agent)
    assert sql(f"SELECT count(pg_terminate_backend(pid, 5000)) {OTHER_BACKENDS}") > 1
    decide(clerk, handoff)
    assert answer_of(link)["status"] == "accepted"
    assert [api(agent).get("/handoffs").status_code for _ in range(8)] == [200] * 8


def test_a_stopping_process_lets_its_waiters_go(web, api, agent):
    link = waiter(web, agent, opened(agent))
    settle(api, agent)
    web.stop("web")
    assert answer_of(link)["status"] == "pending"


@pytest.mark.parametrize("noise", [0, REMEMBERED + 1])
def test_a_notification_that_comes_before_the_sleep_is_not_lost(noise):
    async def scenario():
        waiters, loop = Waiters(), asyncio.get_running_loop()
        since = waiters.tick
        for topic in ["mine", *map(str, range(noise))]:
            waiters.wake(topic)
        asleep = waiters.sleep(
            ["mine"], since=since, until=loop.time() + 60, gone=loop.create_future()
        )
        await asyncio.wait_for(asleep, 5)
        asleep = waiters.sleep(
            ["mine"], since=waiters.tick, until=loop.time() + 60, gone=loop.create_future()
        )
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asleep, 0.01)

    asyncio.run(scenario())


def test_the_listener_outlives_a_shortage_of_file_handles(transactional_db, monkeypatch):
    def none_left():
        monkeypatch.setattr(long_poll, "keep_time", keep_time)
        raise OSError(errno.EMFILE, "Too many open files")

    async def scenario():
        waiters = Waiters()
        waiters.listen()
        while waiters.tick < 2:  # it ticks each time that it connects
            await asyncio.sleep(0.01)
        waiters.close()

    keep_time = long_poll.keep_time
    monkeypatch.setattr(long_poll, "keep_time", none_left)
    monkeypatch.setattr(long_poll, "RECONNECT_SECONDS", 0)
    asyncio.run(asyncio.wait_for(scenario(), 20))


def test_a_thread_outlives_a_panic_in_a_rust_library():
    class Panic(BaseException):
        pass

    def panic():
        raise Panic

    async def scenario():
        threads = Threads(1, "test")
        failed, after = threads.run(panic), threads.run(lambda: "answered")
        assert await asyncio.wait_for(after, 5) == "answered"
        assert type(failed.exception()) is Panic

    asyncio.run(scenario())


@pytest.mark.parametrize("path", ["/openapi.json", "/docs"])
def test_the_apis_description_answers_head(api, path):
    assert api().http.head(path).status_code == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_is_read_whole_up_to_its_limit(web, api, agent, chunked):
    def send(size):
        body = jsontext.encode(OPEN).ljust(size)
        return api(agent).post("/handoffs", content=iter([body[:9], body[9:]]) if chunked else body)

    assert send(2**20).status_code == 201
    assert send(2**20 + 1).data["code"] == "too_large"
    assert Handoff.objects.count() == 1


def test_an_attachment_has_its_own_limit(web, api, agent):
    def send(size):
        return api(agent).post("/attachments", files={"file": ("scan.bin", b"x" * size)})

    assert send(25 * 2**20).data["size"] == 25 * 2**20
    assert send(25 * 2**20 + 1).status_code == 413
    assert api(agent).post("/attachments", {"file": "x"}).data["errors"][0]["field"] == "file"
    assert Attachment.objects.count() == 1


@pytest.mark.parametrize("charset", ["charset=hex", "charset=idna", "name*=unknown''%41"])
def test_an_upload_in_an_unusable_charset_is_a_bad_request(api, agent, charset):
    headers = {"Content-Type": f"multipart/form-data; boundary=edge; {charset}"}
    answer = api(agent).request("POST", "/attachments", files={"file": b"x"}, headers=headers)
    assert (answer.status_code, "charset" in answer.data["detail"]) == (400, True)


def test_a_looping_agent_is_slowed_and_starves_no_reviewer(make_stack, api, agent, clerk):
    stack = make_stack(["web"], {"HANDRAIL_MAX_REQUESTS_PER_KEY": 3, "HANDRAIL_API_THREADS": 2})
    bot, desk, handoff = api(agent, stack), api(clerk, stack), opened(agent)

    def stuck():
        return bot.post(f"/handoffs/{handoff.id}/cancel", wait=60)

    with ThreadPoolExecutor(2) as pool, lined_up(handoff, stuck, stuck):
        more = [pool.submit(stuck) for _ in range(2)]
        [refused] = eventually(lambda: [each.result() for each in more if each.done()])
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert bot.get("/handoffs", wait=60).status_code == 429  # a list never waits
        assert len(desk.get("/queue").data["items"]) == 1
        assert stack.client().get("/healthz").status_code == 200
    assert bot.get("/handoffs").status_code == 200


def test_an_unknown_address_or_method_is_a_problem_too(api, agent):
    for path in ("/nothing", "/handoffs/not-an-id"):
        assert api(agent).get(path).data["code"] == "not_found"
    answer = api(agent).request("DELETE", "/handoffs")
    assert answer.data["code"] == "wrong_method"
    assert set(answer.headers["allow"].split(", ")) == {"GET", "POST"}


def test_readiness_needs_a_recent_sweep(web):
    assert [web.client().get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
