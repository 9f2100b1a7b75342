"""Stages, questions, holds, withdrawals, pauses, caps, rotas, case files and the spec in git."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count
from statistics import median
from typing import NamedTuple

import httpx2

from benchmarks import inputs, load, servers
from benchmarks.workflows import KIB, MIB, Timed, Workflow, compared, in_bytes, median_ms

MANAGER = "reviewer@example.org"
REASON = {"reason": "The survey is late."}


class Size(NamedTuple):
    workflow: str
    roles: int
    payload: int
    stages: int
    questions: int  # on one handoff
    handoffs: int  # in one run
    calls: int  # under one cap
    shifts: int
    cases: int


SMALL = Size("small", 2, 2 * KIB, 2, 3, 5, 50, 30, 10)
LARGE = Size("large", 200, MIB, 20, 50, 500, 5000, 4000, 2000)


def _spec(size, limit=1_000_000):
    stages = ", ".join(f"{{id: s{n}, sla_ref: Team {n} - 4 h}}" for n in range(size.stages))
    return f"""{inputs.spec(size.workflow, roles=size.roles, policies=1)}
  - role_id: office
    tool_authorities: [{{tool_id: credit, invocation_rule: auto}}]
    hitl_handoffs:
      - {{handoff_id: plain, payload_to_human: [rows], resume_branch: issue, sla_ref: desk}}
      - {{handoff_id: staged, payload_to_human: [rows], resume_branch: issue, stages: [{stages}]}}
    policies:
      - id: goodwill
        type: action_limit
        rules:
          - target:
              pattern: credit
              attributes: {{max_sum: {{of: arguments.amount, value: {limit}, per: day}}}}
slas:
  desk: {{team: reviewers, within: 4 h, max_hold: 80 h}}
"""


class Office(Workflow):
    roles_held = ("office",)

    def set_up(self):
        run = self.installation.command
        self.file = self.installation.cluster.folder / f"{self.name}.yaml"
        self.file.write_text(_spec(self.size))
        run("apply", self.file)
        self.signers = []
        for number in range(self.size.stages):
            email = f"{self.name}-{number}@example.org"
            run("user", "add", email, "--team", f"team-{number}")
            self.signers.append(run("token", "add", email))
        self.payload = inputs.table(self.size.payload)

    def open(self, kind="plain", **body):
        return self.post("/handoffs", **{"kind": kind, "payload": self.payload, **body})["id"]

    def as_manager(self, method, path, body=None):
        return self.call(method, path, self.installation.token, json=body)


def _stages(flow):
    size = f"{flow.size.stages} stages and {in_bytes(flow.size.payload)}"
    path, signers = f"/handoffs/{flow.open('staged')}", iter(flow.signers)

    def vote():
        flow.call("POST", f"{path}/decision", next(signers), json=load.VOTE)

    yield Timed("A vote, {size} (ms)", size, median_ms(vote, flow.size.stages), 250)
    yield Timed("Its page, {size} (ms)", size, flow.page(f"{path}/"), 250)
    assert flow.call("POST", f"{path}/resume").json()["resume"]


def _waiting(flow):
    size, path = in_bytes(flow.size.payload), f"/handoffs/{flow.open(answers_questions=True)}"

    def ask():
        asked = flow.as_manager("POST", f"{path}/questions", {"text": "Why? " * 100}).json()
        flow.post(f"{path}/questions/{asked['id']}/answer", text="Because. " * 1000)

    def hold():
        flow.as_manager("POST", f"{path}/hold", REASON)
        flow.as_manager("DELETE", f"{path}/hold")

    def extend():
        flow.as_manager("POST", f"{path}/extend", {"by": "1 h", **REASON})

    def withdraw():
        flow.as_manager("POST", f"{path}/decision", load.VOTE)
        flow.as_manager("POST", f"{path}/withdraw", REASON)

    asked = f"{flow.size.questions} questions and {size}"
    yield Timed(
        "A question and its answer, {size} (ms)", asked, median_ms(ask, flow.size.questions), 250
    )
    yield Timed("Its page, {size} (ms)", asked, flow.page(f"{path}/"), 250)
    yield Timed("A hold and its end, {size} (ms)", size, median_ms(hold), 250)
    yield Timed("An extension, {size} (ms)", size, median_ms(extend), 250)
    yield Timed("A vote and its withdrawal, {size} (ms)", size, median_ms(withdraw), 250)
    ms = median_ms(lambda: flow.as_manager("GET", f"{path}/case-file"), 3)
    yield Timed("Its case file, {size} (ms)", size, ms, 2000)


def _runs(flow):
    size = f"{flow.size.handoffs} handoffs"
    for number in range(flow.size.handoffs):
        flow.decide(flow.open(run_id="long", payload={"rows": [number]}))
    path = f"/case-file?run_id=long&workflow={flow.name}"
    ms = median_ms(lambda: flow.as_manager("GET", path), 1)
    yield Timed("A run's case file, {size} (ms)", size, ms, 10_000)

    def pause():
        made = flow.as_manager("POST", "/pauses", {"workflow": flow.name, **REASON}).json()
        flow.as_manager("DELETE", f"/pauses/{made['id']}")

    yield Timed("A pause and its lifting, {size} unused (ms)", size, median_ms(pause, 3), 5000)


def _caps(flow):
    def credit():
        body = {"run_id": "credits", "tool": "credit", "arguments": {"amount": 1}}
        assert flow.post("/tool-calls", **body)["verdict"] == "allow"

    ms = median([median_ms(credit, 1) for _ in range(flow.size.calls)][-25:])
    yield Timed("A call under a cap on a sum, after {size} (ms)", f"{flow.size.calls:,}", ms, 10)


def _rotas(flow):
    start, length = datetime.now(UTC), timedelta(days=30) / flow.size.shifts
    shifts = "".join(
        f"BEGIN:VEVENT\nUID:{n}\nSUMMARY:{MANAGER}\nDTSTART:{start + n * length:%Y%m%dT%H%M%SZ}\n"
        f"DTEND:{start + (n + 1) * length:%Y%m%dT%H%M%SZ}\nEND:VEVENT\n"
        for n in range(flow.size.shifts)
    )
    files = {"file": ("rota.ics", f"BEGIN:VCALENDAR\nVERSION:2.0\n{shifts}END:VCALENDAR\n")}
    path, token = "/notices/teams/reviewers/rota/", "x" * 32
    headers = {"Cookie": f"{flow.cookie['Cookie']}; csrftoken={token}", "X-CSRFToken": token}

    def upload():
        answer = flow.http.post(path, data={"do": "file"}, files=files, headers=headers)
        assert answer.is_redirect, answer.text

    size = f"{flow.size.shifts:,} shifts"
    yield Timed("Uploading a rota of {size} (ms)", size, median_ms(upload, 1), 5000)
    yield Timed("Its page, {size} (ms)", size, flow.page(path), 250)


def _spec_in_git(flow):
    run, cases = flow.installation.command, flow.file.with_suffix(".cases.yaml")
    calls = (
        {"role": f"role-{n % flow.size.roles}", "tool": "search", "arguments": {"words": str(n)}}
        for n in range(flow.size.cases)
    )
    expect = {"expect": {"verdict": "allow"}}
    cases.write_text(json.dumps([{"name": str(n), **c, **expect} for n, c in enumerate(calls)]))
    ms = median_ms(lambda: run("check", flow.file, "--cases", cases), 3)
    yield Timed("`check` with {size} (ms)", f"{flow.size.cases:,} cases", ms, 5000)
    token, limits = run("token", "deploy", "add", flow.name).split()[0], count(2_000_000)
    for name, query in (("A dry run", "?dry_run=true"), ("Applying", "")):

        def send(query=query):
            flow.call("POST", f"/specs{query}", token, content=_spec(flow.size, next(limits)))

        yield Timed(f"{name} over HTTP, {{size}} (ms)", flow.roles, median_ms(send, 3), 5000)


def measure(cluster):
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        flows = [Office(installation, size) for size in (SMALL, LARGE)]
        for flow in flows:
            flow.set_up()
        installation.command("user", "add", MANAGER, "--team", "reviewers", "--manager")
        installation.token = installation.command("token", "add", MANAGER)
        cookie = {"Cookie": installation.python("benchmarks.session", MANAGER)}
        with (
            installation.serving() as server,
            httpx2.Client(base_url=server.url, timeout=120, trust_env=False) as http,
        ):
            for flow in flows:
                flow.connect(server, http, cookie)
            for part in (_stages, _waiting, _runs, _caps, _rotas, _spec_in_git):
                yield from compared(part, flows)
