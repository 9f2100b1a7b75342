"""`serve`, with real processes."""

import json
import signal
import socket
import stat
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import httpx2
import psutil
import psycopg
import pytest

from tests.harness import eventually
from tests.operations.installation import Installation, alive, finish, open_refund

TOKEN = "metrics-token-" + "m" * 32


@pytest.fixture(scope="module")
def served():
    env = {"HANDRAIL_METRICS_TOKEN": TOKEN, "HANDRAIL_ACCESS_LOG": "on", "HANDRAIL_DEMO": "1"}
    with Installation.make(env) as installation:
        installation.server = installation.serve("--workers", 2)
        installation.keys = installation.enrol()
        yield installation


def get(server, path, **options):
    return httpx2.get(server.url + path, timeout=60, trust_env=False, **options)


def connect(installation):
    return psycopg.connect(host=str(installation.folder / "run"), user="handrail", autocommit=True)


def wait_for_new_sweep(installation):
    since = datetime.now(UTC)

    def swept():
        try:
            with connect(installation) as database:
                return database.execute(
                    "SELECT FROM handoffs_site WHERE swept_at > %s", [since]
                ).rowcount
        except psycopg.OperationalError:
            return False

    eventually(swept, timeout=120, every=0.2)


def test_a_first_run_prints_a_link_that_creates_the_administrator(served):
    link = served.server.wait_for(r"one-time link:\n(\S+)")[1]
    assert link.startswith(served.server.url + "/")
    page = httpx2.get(link, follow_redirects=True, trust_env=False, timeout=60)
    assert page.status_code == 200
    assert 'type="password"' in page.text


def test_commands_beside_it_print_links_to_its_port(served):
    assert served.server.url + "/" in served.invitation


def test_by_default_only_the_web_listens_and_only_on_loopback(served):
    mine = {process.pid for process in served.server.descendants()}
    listening = {
        f"http://{each.laddr.ip}:{each.laddr.port}"
        for each in psutil.net_connections("inet")
        if each.status == psutil.CONN_LISTEN and each.pid in {*mine, served.server.popen.pid}
    }
    assert listening == {served.server.url}
    assert served.server.url.startswith("http://127.0.0.1:")


def test_by_default_nothing_is_open_to_strangers(served):
    keys = dict.fromkeys(("secret.key", "audit.key", "encryption.key"), 0o600)
    for name, mode in {".": 0o700, "run": 0o700, **keys}.items():
        assert stat.S_IMODE((served.folder / name).stat().st_mode) == mode
    assert len((served.folder / "secret.key").read_text()) > 50
    assert "DEBUG" not in get(served.server, "/no-such-page/").text
    assert get(served.server, "/", headers={"Host": "other.example.org"}).status_code == 400
    assert get(served.server, "/demo/").status_code == 404
    assert get(served.server, "/metrics").status_code == 401
    with connect(served) as database:
        assert database.execute("SHOW fsync").fetchone() == ("on",)
    assert all(each.uids().real != 0 for each in served.server.named("bin/postgres"))


def test_a_second_serve_on_the_same_folder_gets_one_line(served):
    assert "already running" in served.refusal("serve", "--port", 0)
    assert (served.folder / "address").read_text().strip() == served.server.url


def test_another_handrail_cannot_share_its_port(served, installation):
    port = served.server.url.rpartition(":")[2]
    line = installation.refusal("serve", "--port", port, "--workers", 2)
    assert f"Port {port} on 127.0.0.1 is already in use" in line


def test_a_burst_of_connections_is_spread_between_web_processes(served):
    port = int(served.server.url.rpartition(":")[2])
    with ExitStack() as stack:
        callers = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            for _ in range(80)
        ]
        for caller in callers:
            caller.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert caller.recv(12) == b"HTTP/1.1 200"
        held = [len(web.net_connections("tcp")) for web in served.server.named("uvicorn")]
    assert len(held) == 2
    assert min(held) > 15


def test_with_a_web_process_for_each_core_each_keeps_to_its_own(served):
    cores = psutil.Process().cpu_affinity()
    kept = sorted(web.cpu_affinity() for web in served.server.named("uvicorn"))
    assert kept == ([[core] for core in cores] if len(cores) == 2 else [cores, cores])


def test_metrics_count_the_requests_of_every_web_process(served):
    for _ in range(12):
        get(served.server, "/api/v1/queue/")
    text = get(served.server, "/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    assert 'handrail_requests_total{method="GET",route="/api/v1/queue",status="401"} 12.0' in text


def test_it_starts_again_each_child_that_dies(served):
    server = served.server
    agent, clerk = (served.api(key, server) for key in served.keys)
    path = open_refund(agent)
    words = ("uvicorn", "sweeper", "courier", "beat", "bin/postgres", "redis-server")
    victims = [server.named(word)[0] for word in words]
    for victim in victims:
        victim.kill()
    eventually(lambda: not alive(victims) and all(map(server.named, words)))
    wait_for_new_sweep(served)
    finish(path, agent, clerk)


def test_it_restarts_children_that_hang_and_says_so_in_the_log_and_an_alert(served):
    server, words = served.server, ("uvicorn", "sweeper", "redis-server")
    with connect(served) as database:

        def alerts():
            sql = "SELECT message FROM handoffs_alert WHERE type = 'process_restarted'"
            return " ".join(message for (message,) in database.execute(sql))

        # Each child has been heard from by the time that it reports its earlier death.
        eventually(lambda: alerts().count("killed by SIGKILL") == 4, timeout=60)
        eventually(lambda: all(f"{name} on " in alerts() for name in ("PostgreSQL", "Redis")))
        victims = [server.named(word)[0] for word in words]
        for victim in victims:
            victim.suspend()
        eventually(lambda: not alive(victims) and all(map(server.named, words)), timeout=150)
        wait_for_new_sweep(served)
        eventually(lambda: alerts().count("was hung") == 3)
    assert server.output().count("was hung for 20 s") == 3


def test_its_logs_are_json_with_no_key_link_or_payload(served):
    agent = served.api(served.keys[0], served.server)
    open_refund(agent)
    link = served.invitation.split()[-1]
    httpx2.post(link, trust_env=False, timeout=60)  # refused, and logged, for want of a CSRF token
    lines = eventually(lambda: "csrf" in (text := served.server.output()) and text.splitlines())
    said = ("Handrail is running", "Create the administrator", served.server.url)
    records = [json.loads(line) for line in lines if not line.startswith(said)]
    assert {"route": "/api/v1/handoffs", "status": 201} in [
        {name: record.get(name) for name in ("route", "status")} for record in records
    ]
    for secret in (*served.keys, TOKEN, "Arrived broken", max(link.split("/"), key=len)):
        assert secret not in json.dumps(records)


def test_after_kill_9_nothing_is_left_running_and_it_starts_again_with_nothing_lost(served):
    path = open_refund(served.api(served.keys[0], served.server))
    port, family = served.server.url.rpartition(":")[2], served.server.descendants()
    served.server.popen.kill()
    eventually(lambda: not alive(family), timeout=60)

    server = served.serve("--port", port)
    for process in [psutil.Process(server.popen.pid), *server.descendants()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    served.server = served.serve("--port", port)
    finish(path, *(served.api(key, served.server) for key in served.keys))


def test_sigterm_stops_all_of_it(served):
    wait_for_new_sweep(served)
    family = served.server.descendants()
    assert served.server.stop() == 0
    assert not alive(family)
    assert "Traceback" not in served.server.output()


def test_ctrl_c_during_start_up_leaves_a_folder_that_works(installation):
    server = installation.start("serve", "--port", 0)
    eventually((installation.folder / "postgres.new").exists, every=0.005)
    server.popen.send_signal(signal.SIGINT)
    assert server.popen.wait(60) == 0
    assert "up to date" in installation.run("migrate").stdout
