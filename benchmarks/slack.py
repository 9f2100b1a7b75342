"""From a click in Slack's stand-in to the waiting agent."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import inputs
from benchmarks.report import Figure
from tests.harness import eventually
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN
from tests.slack.users import buttons

CLICKS = 10  # half of them urgent, so that none joins a digest
LATENCY = 0.1  # of each call to Slack, in seconds


def connect(installation, team):
    """The installation's `env` must hold the stand-in's."""
    installation.command("slack", "connect", input=f"{BOT_TOKEN}\n{APP_TOKEN}\n")
    installation.command("slack", "team", team)


def clicks(flow, slack, email):
    user, taken, slack.latency = slack.add_user(email), [], LATENCY
    connect(flow.installation, "reviewers")
    eventually(lambda: slack.sockets, timeout=90)
    for number in range(CLICKS):
        body = {"kind": "review-0", "payload": inputs.table(200)}
        id = flow.post("/handoffs", priority=("normal", "urgent")[number % 2], **body)["id"]
        [message] = eventually(lambda id=id: [m for m in user.messages if id in str(m)])
        with ThreadPoolExecutor(1) as agent:
            resumed = agent.submit(flow.call, "POST", f"/handoffs/{id}/resume?wait=30")
            time.sleep(0.2)  # for the agent to be waiting
            start = time.perf_counter()
            slack.deliver(user.pressing(message, next(iter(buttons(message)))))
            assert resumed.result().json()["resume"]
            taken.append((time.perf_counter() - start) * 1000)
    flow.installation.command("slack", "disconnect")
    note = f"median {median(taken):.0f}, with {LATENCY * 1000:.0f} ms for each call to Slack"
    yield Figure.under(f"Slack click to agent, slowest of {CLICKS} (ms)", max(taken), 1000, note)
