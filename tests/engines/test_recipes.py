"""The recipes of the page on workflow engines, as they are written."""

import json
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack
from decimal import Decimal

import httpx2
import pytest

from handoffs.models import Handoff, Webhook
from handrail import Handrail
from handrail.testing import FakeHandrail
from roles_app.site.processes import programs
from tests.cast import REFUND, apply, decide, make_user
from tests.client.test_docs import SECTIONS, blocks, page
from tests.delivery.receivers import reply
from tests.delivery.support import tick
from tests.harness import CHECKOUT, eventually, free_port, handrail

N8N, TEMPORAL, _ = page("workflow-engines").split("\n## ")[1:]
TEMPORAL_CLI = "1.7.0"
PATIENCE = 90


@pytest.fixture
def clerk(transactional_db):
    apply(*blocks(SECTIONS["Set up"], "yaml"))
    return make_user("clerk@example.org", "finance")


def add_agent(recipe, origin):
    """Runs the recipe's command, for an engine at `origin`. Returns the key and the secret."""
    command = re.sub(r"https?://[^/]+", origin, blocks(recipe, "sh")[0].splitlines()[0])
    return handrail(*shlex.split(command)[1:]).stdout.split()


def test_the_n8n_recipe_is_woken_and_gets_the_edited_payload(clerk, api, receive):
    wait = receive(reply(409))  # as for an execution that has yet to reach its Wait node
    agent = api(add_agent(N8N, f"http://{wait.host}")[0])
    resume_path = "/webhook-waiting/731?signature=5f2a"
    values = {"$execution.id": "731", "$execution.resumeUrl": f"http://{wait.host}{resume_path}"}
    values |= {"$runIndex": "0", "$itemIndex": "0"}

    def run(node):
        request = re.sub(r"{{ (.+?) }}", lambda found: values[found[1]], node)
        head, _, body = request.partition("\n\n")
        path, key = re.fullmatch(r"POST /api/v1(\S+)\nIdempotency-Key: (\S+)\n?", head).groups()
        return agent.post(path, body.encode() or None, key=key).data

    opening, resuming = blocks(N8N, "http")
    values["$('Open').item.json.id"] = run(opening)["id"]
    assert run(opening)["status"] == run(resuming)["status"] == "pending"
    decide(clerk, Handoff.objects.get(), edits={"amount": 400})
    tick()
    wait.answer = reply()
    tick(minutes=1)
    assert [request.path for request in wait.requests] == [resume_path] * 2
    assert Webhook.objects.get().delivered_at
    answer = run(resuming)
    assert (answer["status"], answer["resume"]["payload"]["amount"]) == ("accepted", 400)

    for index in ("$itemIndex", "$runIndex"):  # an equal refund, in the same execution
        values[index] = "1"
        values["$('Open').item.json.id"] = run(opening)["id"]
        assert run(resuming)["status"] == "pending"


class Temporal:
    """The dev server and the recipe's worker, on loopback, with nothing of our environment."""

    def __init__(self, folder, processes):
        self.folder, self.processes, self.port = folder, processes, free_port()
        self.env = {
            "HOME": str(folder),
            "PATH": str(programs.find("temporalio-cli", TEMPORAL_CLI)),
            "PYTHONPATH": str(CHECKOUT / "client/src"),
            "PORT": str(self.port),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{(server_port := free_port())}",
            "TEMPORAL_VERSION_CHECK_DISABLED": "1",
        }
        (folder / "refunds.py").write_text(*blocks(TEMPORAL, "python"))
        options = f"--headless --ip 127.0.0.1 --port {server_port} --log-level error"
        options += " --dynamic-config-value frontend.enableServerVersionCheck=false"
        self._start("server", ["temporal", "server", "start-dev", *options.split()], server_port)
        eventually(lambda: self.cli("operator namespace describe -n default", check=False))

    def _start(self, name, command, port):
        with open(self.folder / f"{name}.out", "a") as output:
            process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=output)
        self.processes.enter_context(process)
        self.processes.callback(process.kill)

        def is_listening():
            assert process.poll() is None, f"The {name} has stopped."
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(is_listening, timeout=PATIENCE)
        return process

    def start_worker(self):
        return self._start("worker", [sys.executable, "refunds.py"], self.port)

    def cli(self, command, check=True):
        words = ["temporal", *shlex.split(command), "--output", "json"]
        done = subprocess.run(words, env=self.env, capture_output=True, text=True, timeout=PATIENCE)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def start_refund(self, id):
        command = blocks(TEMPORAL, "sh")[1].replace("\\\n", "").replace("refund-8841", id)
        self.cli(command.removeprefix("temporal "))

    def wait_until_asleep(self, id, times=1):
        """Its last event is a timer, so no worker has a task of it."""

        def is_asleep():
            events = json.loads(self.cli(f"workflow show -w {id}"))["events"]
            timers = [event for event in events if "timerStartedEventAttributes" in event]
            return len(timers) == times and timers[-1] is events[-1]

        eventually(is_asleep, timeout=PATIENCE)

    def result(self, id):
        return json.loads(self.cli(f"workflow result -w {id}"))["result"]


def test_the_temporal_recipe_sleeps_through_a_restart_and_pays_once(clerk, web, tmp_path):
    with ExitStack() as processes:
        temporal = Temporal(tmp_path, processes)
        key, secret = add_agent(TEMPORAL, origin := f"http://127.0.0.1:{temporal.port}")
        temporal.env |= {
            "HANDRAIL_URL": web.url,
            "HANDRAIL_KEY": key,
            "HANDRAIL_WEBHOOK_SECRET": secret,
        }
        worker = temporal.start_worker()
        for id in ("yes", "no"):
            temporal.start_refund(id)
        assert httpx2.post(f"{origin}/handrail", json={}, trust_env=False).status_code == 400
        temporal.wait_until_asleep("yes")
        temporal.cli("workflow signal -w yes --name wake")  # nobody has decided, so it sleeps on
        temporal.wait_until_asleep("yes", times=2)
        temporal.wait_until_asleep("no")

        worker.kill()
        worker.wait()
        third = Decimal("140.166666666666666667")  # more digits than a float holds
        decide(clerk, approved := Handoff.objects.get(run_id="yes"), edits={"amount": third})
        decide(clerk, Handoff.objects.get(run_id="no"), "reject", rationale="Too late")
        tick()
        assert Webhook.objects.filter(tries=1, delivered_at=None).count() == 2
        temporal.start_worker()
        tick(minutes=1)
        assert (temporal.result("yes"), temporal.result("no")) == ("accepted", "rejected")

        Webhook.objects.update(next_at=approved.opened_at, delivered_at=None)  # both come again
        tick(minutes=2)
        assert not Webhook.objects.filter(delivered_at=None).exists()

        temporal.start_refund("yes")  # Temporal lets the id of a finished workflow be used again
        assert temporal.result("yes") == "already_resumed"
    paid = (tmp_path / "worker.out").read_text()
    assert paid == f"Refund {third} under the key {approved.id}\n"


def test_the_fake_keeps_the_address():
    url = "https://engine.example.org/wait/7"
    with FakeHandrail() as fake:
        for name in ("approve-refund", "refund"):
            fake.approve(name)
        Handrail().open("approve-refund", REFUND, callback_url=url)
        Handrail().check_tool("refund", REFUND, callback_url=url)
    assert [asked.request["callback_url"] for asked in fake.asked] == [url, url]
