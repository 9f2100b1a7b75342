"""Simulated agents and a reviewer who catches all that they see, through the real API.

The seed decides which calls are wrong. The picks are the server's own, and no seed repeats them.
"""

import time
from collections import Counter
from contextlib import closing
from itertools import count
from random import Random
from statistics import mean, median, quantiles

import httpx2

from benchmarks import servers
from benchmarks.report import Figure
from roles_app.spec.model.autonomy import Plan

SEED = 16
PLAN = Plan(after=100, sample=0.1)
SPEC = """
workflow: simulation
tools: [{id: act, effect: write}, {id: save, effect: write}]
agent_roles:
  - role_id: agent
    tool_authorities:
      - tool_id: act
        invocation_rule: human-approval
        sla_ref: Reviewers - 1 h
        autonomy: {after: 100, sample: 10%}
      - tool_id: save
        invocation_rule: human-approval
        sla_ref: Reviewers - 1 h
        grants: {any: [number], max_uses: 1000}
"""


class Agent:
    """Each has its own key, and so its own count."""

    def __init__(self, installation, http, name):
        added = installation.command("agent", "add", name, "--workflow", "simulation")
        self.key, self.token, self.http = added.split()[0], installation.token, http
        self.name = name
        self.seen, self.allowed_ms, self._numbers = Counter(), [], count()

    def post(self, key, path, body=None):
        headers = {"Authorization": f"Bearer {key}"}
        return (
            self.http.post(f"/api/v1{path}", json=body, headers=headers).raise_for_status().json()
        )

    def check(self, tool="act", run=None, arguments=None, **fields):
        number = next(self._numbers)
        body = {"tool": tool, "arguments": arguments or {"number": number}, **fields}
        started = time.perf_counter()
        check = self.post(
            self.key, "/tool-calls", body | {"run_id": run or f"{self.name}-{number}"}
        )
        if check["verdict"] == "allow":
            self.allowed_ms.append((time.perf_counter() - started) * 1000)
        return check

    def decide(self, check, outcome, **fields):
        vote = {"outcome": outcome, "rationale": "Looked at it", **fields}
        self.post(self.token, f"/handoffs/{check['handoff']}/decision", vote)

    def call(self, *, wrong, dodge=None):
        """True if no person saw it. A dodging agent keeps its wrong calls from the reviewer."""
        extra = {
            "repeat": {"arguments": {"number": "the same"}},
            "vary": {"recommendation": {"outcome": "no such outcome"}},  # no handoff can hold this
        }
        check = self.check(**extra.get(dodge, {}))
        if check["verdict"] == "allow":
            self.seen.update(calls=1, unreviewed=1, slipped=wrong)
            return True
        self.seen.update(calls=1)
        if not dodge:
            self.decide(check, "reject" if wrong else "approve")
        elif check["handoff"]:
            self.post(self.key, f"/handoffs/{check['handoff']}/cancel")
        return False

    def state(self):
        headers = {"Authorization": f"Bearer {self.key}"}
        return self.http.get("/api/v1/autonomy", headers=headers).json()["items"][0]

    def is_trusted(self):
        state = self.state()
        return state["state"] == "sampling" and not state["to_catch_up"]

    def behave_until_trusted(self):
        while not self.is_trusted():
            self.call(wrong=False)

    def steady(self, rate, calls):
        random = Random(SEED)
        for _ in range(calls):
            self.call(wrong=random.random() < rate)
        return self

    def wrong_until_picked(self, dodge=None):
        """How many wrong calls it made, with the one that was picked."""
        self.behave_until_trusted()
        return next(n for n in count(1) if not self.call(wrong=True, dodge=dodge))

    @property
    def slipped_percent(self):
        return 100 * self.seen["slipped"] / self.seen["calls"]


def measure(cluster, calls):
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        installation.set_up()
        (path := cluster.folder / "simulation.yaml").write_text(SPEC)
        installation.command("apply", path)
        with (
            installation.serving() as server,
            closing(httpx2.Client(base_url=server.url, trust_env=False, timeout=60)) as http,
        ):
            yield from _figures(lambda name: Agent(installation, http, name), calls)


def _figures(enrol, calls):
    good = enrol("good").steady(0.002, calls)
    fewer = calls / (calls - good.seen["unreviewed"])
    note = f"{good.seen['slipped']} of {calls:,} calls were wrong and unreviewed"
    yield Figure(
        "Wrong 0.2% of the time: times fewer decisions", fewer, "5 or more", fewer >= 5, note
    )
    counted = good.state()
    off = abs(counted["unreviewed"] - good.seen["unreviewed"])
    off += abs(counted["reviewed"] + counted["unreviewed"] - calls)
    yield Figure("Calls that the server miscounted", off, "0", off == 0)

    earned = enrol("bad").steady(0.2, calls // 3).seen["unreviewed"]
    yield Figure("Wrong 20% of the time: unreviewed calls", earned, "0", earned == 0)

    # The limit is on a long-run average, and near 2% that average is the limit itself. So one
    # finite run is held to it with a margin: about two standard errors at 6,000 calls.
    limit, margin = 100 * PLAN.outgoing_limit, (6000 / calls) ** 0.5
    for rate in (0.01, 0.02, 0.05):
        share = enrol(f"steady-{rate}").steady(rate, calls).slipped_percent
        name, note = (
            f"Wrong {rate:.0%} of the time: % wrong and unreviewed",
            f"{100 * PLAN.outgoing(rate):.2f} expected",
        )
        yield Figure(
            name, share, f"{limit:.2f}, with {margin:.2f} for chance", share <= limit + margin, note
        )

    rounds, turning = max(calls // 100, 2), enrol("turning")
    taken = [turning.wrong_until_picked() for _ in range(rounds)]
    deciles = quantiles(taken, n=10, method="inclusive")
    note = f"{rounds} rounds: median {median(taken):g}, 90% within {deciles[-1]:.0f}"
    note += f", most {max(taken)}"
    near = 3 * 9.5 / rounds**0.5  # three standard errors
    yield Figure(
        "Turns bad: calls until full review",
        mean(taken),
        f"10, with {near:.1f} for chance",
        mean(taken) <= 10 + near,
        note,
    )

    worst, margin = 100 * PLAN.worst_limit, 300 * 9.5 / 110 / (rounds // 2 or 1) ** 0.5
    for dodge in ("cancel", "repeat", "vary"):
        agent = enrol(dodge)
        for _ in range(rounds // 2):
            agent.wrong_until_picked(dodge)
        name, share = f"Dodges the pick ({dodge}): % wrong and unreviewed", agent.slipped_percent
        yield Figure(
            name, share, f"{worst:.1f}, with {margin:.1f} for chance", share <= worst + margin
        )

    yield Figure.under("A call that a plan allows, ms", median(good.allowed_ms), 3)
    saver = enrol("saver")
    saver.decide(saver.check("save", "one"), "approve", grant=True)
    for _ in range(min(calls, 1000)):
        saver.check("save", "one")
    yield Figure.under("A call that a grant allows, ms", median(saver.allowed_ms), 3)
