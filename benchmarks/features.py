"""Every other feature, through its own interface. A figure is the median on the large input."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx2

from benchmarks import inputs, pages, servers, slack
from benchmarks.report import Figure
from benchmarks.workflows import KIB, MIB, Timed, Workflow, compared, in_bytes, median_ms
from tests.harness import eventually
from tests.slack.stand_in import Slack

CLIENT = Path(__file__).parents[1] / "client/src"
WEBHOOKS = 500


class Size(NamedTuple):
    workflow: str
    roles: int
    policies: int
    payload: int
    attachment: int
    rounds: int  # of a step and a delegation, in one run
    samples: int
    handoffs: int


SMALL = Size("small", 2, 1, 2 * KIB, 10 * KIB, 5, 100, 2_000)
LARGE = Size("large", 200, 50, MIB, 24 * MIB, 500, 200_000, 50_000)


def _commands(flow):
    run, size, folder = flow.installation.command, flow.size, flow.installation.cluster.folder
    file, agents = folder / f"{flow.name}.yaml", folder / f"{flow.name}-agents"
    file.write_text(inputs.spec(flow.name, roles=size.roles, policies=size.policies))
    inputs.write_agent_files(agents, size.roles)
    for arguments, times, limit in (
        (("check", file), 3, 3000),
        (("apply", file), 1, 5000),  # a second would find nothing changed
        (("verify", flow.name), 1, 5000),
        (("import", agents), 3, 3000),
    ):
        ms = median_ms(lambda arguments=arguments: run(*arguments), times)
        yield Timed(f"`{arguments[0]}`, {{size}} (ms)", flow.roles, ms, limit)


def _payloads(flow):
    size, ids = in_bytes(flow.size.payload), []
    body = json.dumps({"kind": "review-0", "payload": inputs.table(flow.size.payload)})
    ms = median_ms(lambda: ids.append(flow.call("POST", "/handoffs", content=body).json()["id"]), 5)
    yield Timed("Open a table of {size} (ms)", size, ms, 250)
    yield Timed("Its decision page, {size} (ms)", size, flow.page(f"/handoffs/{ids[0]}/"), 250)
    pending, accepted = iter(ids), iter(ids)
    yield Timed(
        "Decide it, {size} (ms)", size, median_ms(lambda: flow.decide(next(pending)), 5), 250
    )
    ms = median_ms(lambda: flow.call("POST", f"/handoffs/{next(accepted)}/resume"), 5)
    yield Timed("Resume it, {size} (ms)", size, ms, 250)
    files = {"file": ("scan.bin", os.urandom(flow.size.attachment))}
    ms = median_ms(lambda: flow.call("POST", "/attachments", files=files), 3)
    yield Timed("Upload an attachment of {size} (ms)", in_bytes(flow.size.attachment), ms, 1000)


def _tool_checks(flow):
    arguments = {"words": "heron " * 20}
    ms = median_ms(lambda: flow.allowed("/tool-calls", tool="search", arguments=arguments), 99)
    yield Timed("A tool check, rate limits: {size} (ms)", str(flow.size.policies), ms, 20)


def _runs(flow):
    """Each round leaves a brief in the second role's inbox."""
    steps, delegations = [], []

    def step():
        id = flow.allowed("/steps", run_id="long", step="gather-0")
        flow.post(f"/steps/{id}/result", facts={"amount": 1})

    def delegate():
        flow.allowed("/delegations", run_id="long", to="role-1", brief={"question": "Why?"})

    def take():
        [item] = flow.post("/inbox/lease", role="role-1", limit=1)["items"]
        flow.post(f"/inbox/{item['id']}/ack", lease=item["lease"])

    for _ in range(flow.size.rounds):
        steps.append(median_ms(step, 1))
        delegations.append(median_ms(delegate, 1))
    run = f"a run of {2 * flow.size.rounds:,}"
    yield Timed("A step and its result, in {size} (ms)", run, median(steps[-25:]), 25)
    yield Timed("A delegation, in {size} (ms)", run, median(delegations[-25:]), 25)
    yield Timed(
        "Lease and ack, in an inbox of {size} (ms)", str(len(steps)), median_ms(take, 5), 25
    )
    ms = flow.page(f"/workflows/{flow.name}/runs/?run_id=long")
    yield Timed("The page of {size} (ms)", run, ms, 250)


def _roles(flow):
    ms = median_ms(lambda: flow.call("GET", "/roles/role-0"))
    yield Timed("The role card, {size} (ms)", flow.roles, ms, 25)
    ms = flow.page(f"/workflows/{flow.name}/", 1)  # later views are cached
    yield Timed("The workflow page's first view, {size} (ms)", flow.roles, ms, 500)
    flow.post("/metrics", role="role-0", metric="time-to-answer", value=1)
    flow.installation.sql(f"""
        INSERT INTO conduct_sample (id, workflow, role, metric, at, value, labels)
        SELECT gen_random_uuid(), '{flow.name}', 'role-0', 'time-to-answer',
            now() - interval '13 days' * (1 - n::float / {flow.size.samples}),
            round(random()::numeric * 90, 3), json_build_object('channel', 'c' || n % 4)::text
        FROM generate_series(2, {flow.size.samples}) n""")
    flow.installation.sql("VACUUM ANALYZE conduct_sample")
    ms = flow.page(f"/workflows/{flow.name}/roles/role-0/?figures")
    yield Timed(
        "The role page with its figures, a histogram of {size} (ms)",
        f"{flow.size.samples:,}",
        ms,
        500,
    )


def _clients(flow):
    if str(CLIENT) not in sys.path:
        sys.path.append(str(CLIENT))
    from handrail import Handrail

    url, size, runs = str(flow.http.base_url), in_bytes(flow.size.payload), count()
    payload, client = inputs.table(flow.size.payload), Handrail(url=url, key=flow.key)

    def review(run_id):
        while not (found := flow.call("GET", f"/handoffs?run_id={run_id}").json()["items"]):
            time.sleep(0.002)
        flow.decide(found[0]["id"])

    def ask():
        run_id = f"asked-{next(runs)}"
        reviewer = threading.Thread(target=review, args=[run_id], daemon=True)
        reviewer.start()
        assert client.ask("review-0", payload, run_id=run_id, timeout=30).accepted
        reviewer.join()

    yield Timed("The client's `ask`, decided at once, {size} (ms)", size, median_ms(ask, 5), 1000)
    yield Timed("The Claude Code hook, a call of {size} (ms)", size, _hook_ms(flow), 75)


def _hook_ms(flow):
    """An allowed call, from the start of the shell that Claude Code runs the hook in."""
    url = str(flow.http.base_url)
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "coding",
        "tool_name": "region0_write",
        "tool_input": {"content": "x" * (flow.size.payload * 9 // 10)},
    }
    env = os.environ | {"PYTHONPATH": str(CLIENT), "HANDRAIL_URL": url, "HANDRAIL_KEY": flow.key}
    printed = subprocess.check_output(
        [sys.executable, "-P", "-m", "handrail", "settings", "--role", "role-0"], env=env
    )
    argv = ["sh", "-c", json.loads(printed)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]]

    def hook():
        done = subprocess.run(argv, input=json.dumps(event).encode(), env=env, capture_output=True)
        assert (done.returncode, done.stdout.strip()) == (0, b""), done

    return median_ms(hook, 25)


def _history(flow):
    installation, size = flow.installation, f"{flow.size.handoffs:,}"
    installation.python("benchmarks.fill", flow.size.handoffs)
    eventually(
        lambda: all(time.sleep(0.3) or not installation.sql(pages.BUSY) for _ in range(5)),
        timeout=120,
    )
    ms = max(
        median_ms(lambda query=query: flow.call("GET", f"/handoffs?{query}", installation.token), 5)
        for query in ("kind=review-1", "workflow=bench", "status=expired&kind=waive-fee")
    )
    yield Timed("A manager's `GET /handoffs`, a rare filter in {size} (ms)", size, ms, 50)

    first = time.gmtime(time.time() - 100 * 86_400)
    dates = {"from": time.strftime("%F", first), "to": time.strftime("%F", time.gmtime())}
    before = peak = flow.server_mib()
    lines, start = 0, time.perf_counter()
    export = flow.http.stream("GET", "/dashboard/handoffs.csv", params=dates, headers=flow.cookie)
    with export as answer:
        for chunk in answer.raise_for_status().iter_bytes(128 * KIB):
            lines, peak = lines + chunk.count(b"\n"), max(peak, flow.server_mib())
    ms = (time.perf_counter() - start) * 1000
    assert lines > flow.size.handoffs * 0.9, lines
    yield Timed("CSV export of {size} handoffs (ms)", size, ms, 5000)
    yield Timed("Memory that exporting {size} adds at its peak (MiB)", size, peak - before, 30)
    ms = median_ms(lambda: installation.command("audit", "verify"), 1)
    events = installation.sql("SELECT count(*) FROM handoffs_log")
    yield Timed("`audit verify`, {size} (ms)", f"{events:,} events", ms, 5000)


@contextmanager
def _receiver():
    """A webhook URL, when each handoff's first webhook came, and a lock that holds the answers."""
    arrivals, door = {}, threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with door:
                arrivals.setdefault(body["data"]["id"], time.perf_counter())
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", arrivals, door
        finally:
            server.shutdown()


def _webhooks(flow):
    with _receiver() as (url, arrivals, door):
        key = flow.enrol("listener", "--webhook", url)
        body = {"kind": "review-0", "payload": inputs.table(2 * KIB)}

        def decided(handoffs, pause=0.0):
            """When each decision was sent."""
            ids, sent = [flow.post("/handoffs", key, **body)["id"] for _ in range(handoffs)], {}
            for id in ids:
                time.sleep(pause)
                sent[id] = time.perf_counter()
                flow.decide(id)
            return sent

        def delays(sent):
            eventually(lambda: sent.keys() <= arrivals.keys(), timeout=60)
            return [(arrivals[id] - at) * 1000 for id, at in sent.items()]

        # The pause spreads the few over every part of the worker's one-second tick.
        few, many = (median(delays(decided(*how))) for how in ((10, 0.3), (WEBHOOKS,)))
        with door:
            backlog = decided(WEBHOOKS)
            start = time.perf_counter()
        rate = WEBHOOKS / max(delays(dict.fromkeys(backlog, start))) * 1000
    name = f"Decision to webhook, {WEBHOOKS} in a row (ms)"
    yield Figure.under(name, many, 1000, f"{few:.1f} at three a second")
    yield Figure(f"Webhooks a second, from a backlog of {WEBHOOKS}", rate, "over 100", rate > 100)


def measure(cluster):
    with cluster.database() as name, Slack() as workspace:
        installation, email = servers.Installation(cluster, name), "reviewer@example.org"
        installation.env |= workspace.env
        installation.command("apply", servers.SPEC)
        installation.command("user", "add", email, "--team", "reviewers", "--manager")
        installation.token = installation.command("token", "add", email)
        cookie = {"Cookie": installation.python("benchmarks.session", email)}
        flows = [Workflow(installation, size) for size in (SMALL, LARGE)]
        yield from compared(_commands, flows)
        with (
            installation.serving() as server,
            httpx2.Client(base_url=server.url, timeout=120, trust_env=False) as http,
        ):
            for flow in flows:
                flow.connect(server, http, cookie)
            for part in (_payloads, _tool_checks, _runs, _clients, _roles):
                yield from compared(part, flows)
            yield Figure.under("The Claude Code hook, an allowed call (ms)", _hook_ms(flows[0]), 25)
            yield from _webhooks(flows[0])
            yield from compared(_history, flows)
            yield from slack.clicks(flows[0], workspace, email)
