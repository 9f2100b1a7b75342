"""Simulated agents and a reviewer who catches all that they see, through the real API.

The seed decides which calls are wrong. The picks are the server's own, and no seed repeats them.
"""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from random import Random
from statistics import mean, median, quantiles
from uuid import UUID

import httpx2

from benchmarks import servers
from benchmarks.report import Figure
from roles_app.spec.model.autonomy import Plan

SEED = 16
PLAN = Plan(after=100, sample=0.1)
SPREAD = 9.5  # the standard deviation of the number of calls until a pick
SPEC = """
workflow: simulation
tools: [{id: act, effect: write}, {id: save, effect: write}, {id: read, effect: read}]
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: read, invocation_rule: auto}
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
            "vary": {"attachments": [str(UUID(int=0))]},  # no handoff can hold an unknown file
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

    def behave_until_trusted(self):
        """It reads its own state, so that it makes no more good calls than it must."""
        state = self.state()
        for _ in range(max(PLAN.after - state["streak"], state["to_catch_up"])):
            self.call(wrong=False)

    def steady(self, rate, calls):
        random = Random(f"{SEED} {rate}")
        for _ in range(calls):
            self.call(wrong=random.random() < rate)
        return self

    def wrong_until_picked(self, dodge=None):
        """How many wrong calls it made, with the one that was picked."""
        self.behave_until_trusted()
        for number in range(1, 1000):
            if not self.call(wrong=True, dodge=dodge):
                return number
        raise RuntimeError("999 calls in a row were not picked")

    @property
    def slipped_percent(self):
        return 100 * self.seen["slipped"] / self.seen["calls"]


@contextmanager
def _site(cluster):
    """Gives a function that adds an agent."""
    with cluster.database() as name:
        installation = servers.Installation(cluster, name)
        installation.set_up()
        (path := cluster.folder / "simulation.yaml").write_text(SPEC)
        installation.command("apply", path)
        with (
            installation.serving() as server,
            closing(httpx2.Client(base_url=server.url, trust_env=False, timeout=60)) as http,
        ):
            yield lambda name: Agent(installation, http, name)


def measure(cluster, calls):
    """Counts only, so several agents work at once."""
    rounds = max(calls // 200, 4)
    trials = [
        (_good, calls),
        (_bad, calls // 6),
        *((_steady, calls // 2, rate) for rate in (0.01, 0.02, 0.05)),
        (_turning, rounds),
        *((_dodging, rounds // 2, dodge) for dodge in ("cancel", "repeat", "vary")),
    ]
    with _site(cluster) as enrol, ThreadPoolExecutor(len(trials)) as pool:
        agents = pool.map(enrol, (f"agent-{number}" for number in range(len(trials))))
        running = [
            pool.submit(list, trial(agent, *arguments))
            for agent, (trial, *arguments) in zip(agents, trials, strict=True)
        ]
        for figures in running:
            yield from figures.result()


def _good(agent, calls):
    seen = agent.steady(0.002, calls).seen
    decided = calls - seen["unreviewed"]
    note = f"People decided {decided:,} of {calls:,}; {seen['slipped']} wrong calls got through"
    name, fewer = "Wrong 0.2% of the time: times fewer decisions", calls / decided
    yield Figure(name, fewer, "5 or more", fewer >= 5, note)
    state = agent.state()
    off = abs(state["unreviewed"] - seen["unreviewed"]) + abs(state["reviewed"] - decided)
    yield Figure("Calls that the server miscounted", off, "0", off == 0)


def _bad(agent, calls):
    earned = agent.steady(0.2, calls).seen["unreviewed"]
    name = "Wrong 20% of the time: unreviewed calls"
    yield Figure(name, earned, "0", earned == 0, f"Of {calls:,}")


def _steady(agent, calls, rate):
    """The limit is on a long-run average, and near 2% that average is the limit itself.

    So one finite run is held to it with a margin: about two standard errors.
    """
    limit, margin = 100 * PLAN.outgoing_limit, 0.4 * (6000 / calls) ** 0.5
    share = agent.steady(rate, calls).slipped_percent
    note = f"{agent.seen['slipped']} of {calls:,}; {100 * PLAN.outgoing(rate):.2f}% expected"
    name = f"Wrong {rate:.0%} of the time: % wrong and unreviewed"
    target = f"{limit:.2f}, with {margin:.2f} for chance"
    yield Figure(name, share, target, share <= limit + margin, note)


def _turning(agent, rounds):
    taken = []
    for _ in range(rounds):
        taken.append(agent.wrong_until_picked())
        if agent.state()["state"] != "reviewing":
            raise RuntimeError("A rejection did not bring back full review")
    ninth = quantiles(taken, n=10, method="inclusive")[-1]
    note = f"{rounds} rounds: median {median(taken):g}, 90% within {ninth:.0f}, most {max(taken)}"
    margin = 3 * SPREAD / rounds**0.5  # three standard errors
    name, target = "Turns bad: calls until full review", f"10, with {margin:.1f} for chance"
    yield Figure(name, mean(taken), target, mean(taken) <= 10 + margin, note)


def _dodging(agent, rounds, dodge):
    for _ in range(rounds):
        agent.wrong_until_picked(dodge)
    worst, margin = 100 * PLAN.worst_limit, 100 * 3 * SPREAD / 110 / rounds**0.5
    name, share = f"Dodges the pick ({dodge}): % wrong and unreviewed", agent.slipped_percent
    note = f"{agent.seen['slipped']} of {agent.seen['calls']:,}, in {rounds} rounds"
    target = f"{worst:.1f}, with {margin:.1f} for chance"
    yield Figure(name, share, target, share <= worst + margin, note)


def time_allowed_calls(cluster):
    """One client, in one run. An ordinary allowed check is there for comparison."""
    with _site(cluster) as enrol:
        agent = enrol("timed")
        agent.behave_until_trusted()
        agent.decide(agent.check("save", "one"), "approve", grant=True)
        for tool, name in (("read", "an `auto` rule"), ("act", "a plan"), ("save", "a grant")):
            agent.allowed_ms.clear()
            for _ in range(1000):
                if (check := agent.check(tool, "one"))["handoff"]:
                    agent.decide(check, "approve")
            yield Figure.under(f"A call that {name} allows, p50 ms", median(agent.allowed_ms), 3)
