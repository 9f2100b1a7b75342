"""What the role examples share: a run that prints each ruling, and the loop around it."""

import contextlib
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

from connection import Refused, call, resume, say

PAUSE_SECONDS = 120


class Stopped(Exception):
    """People or the gate said no to something that the run cannot do without."""


class Run:
    """One key plays every role here. In real use, each agent has its own."""

    def __init__(self, name: str) -> None:
        self.id = f"{name}-{uuid.uuid4().hex[:6]}"

    def post(self, role: str, path: str, **body: Any) -> Any:
        return call("POST", path, {"run_id": self.id, "role": role, **body})

    def check(self, role: str, path: str, what: str, **body: Any) -> Any:
        ruling = self.post(role, path, **body)
        said = "" if ruling["verdict"] == "allow" else f" ({ruling['code']}): {ruling['reason']}"
        say(role, f"{what}: {ruling['verdict']}{said}")
        for warning in ruling["warnings"]:
            say(role, f"{what}: warning: {warning}")
        return ruling

    def tool(self, role: str, tool: str, **arguments: Any) -> dict[str, Any] | None:
        """The arguments to run it with, edits included, or None if it must not run."""
        ruling = self.check(role, "/tool-calls", f"tool {tool}", tool=tool, arguments=arguments)
        if ruling["verdict"] == "pending":
            leave = self.wait(role, ruling["handoff"])
            return leave and leave["payload"]
        return arguments if ruling["verdict"] == "allow" else None

    def try_step(self, role: str, step: str, **facts: Any) -> Any:
        return self.check(role, "/steps", f"step {step}", step=step, facts=facts)

    def step(self, role: str, step: str, branch: str | None = None, **facts: Any) -> list[str]:
        """Takes a step, and gives the kinds of handoff that the run then owes."""
        ruling = self.try_step(role, step, **facts)
        if ruling["verdict"] != "allow":
            raise Stopped(f"the step {step} was denied")
        return call("POST", f"/steps/{ruling['id']}/result", {"branch": branch})["owes"]

    def ask(self, role: str, kind: str, payload: Any, **evidence: Any) -> dict[str, Any]:
        """The payload as people accepted it."""
        handoff = self.post(role, "/handoffs", kind=kind, payload=payload, **evidence)
        say(role, f"{handoff['title']}: waiting for {handoff['teams'][0]}")
        if not (leave := self.wait(role, handoff["id"])):
            raise Stopped(f"people did not accept {kind}")
        return leave["payload"]

    def wait(self, role: str, handoff: str, **answer: str) -> Any:
        ended = resume(handoff, **answer)
        say(role, f"{ended['title']}: {ended['status']}")
        return ended["resume"]

    def try_delegating(self, role: str, to: str, task: str, **brief: Any) -> Any:
        return self.check(role, "/delegations", f"{task} to {to}", to=to, task=task, brief=brief)

    def delegate(self, role: str, to: str, task: str, **brief: Any) -> str:
        """The delegation's id, once it has started."""
        work = self.try_delegating(role, to, task, **brief)
        while work["status"] == "pending":
            work = call("GET", f"/delegations/{work['id']}", wait=60, until="started")
        if work["status"] != "open":
            raise Stopped(f"{task} was {work['status']}")
        return work["id"]

    def take(self, role: str, type: str) -> Any:
        """Waits for this run's next item in a role's inbox, and gives its body."""
        while True:
            wanted = {"role": role, "types": [type], "limit": 100, "seconds": 30}
            for item in call("POST", "/inbox/lease", wanted, wait=2)["items"]:
                if item["run_id"] == self.id:
                    ack(item)
                    return item["body"]

    def deliver(self, role: str, work: str, **deliverable: Any) -> None:
        body = {"role": role, "deliverable": deliverable, "tokens": 1800}
        call("POST", f"/delegations/{work}/deliverable", body)
        say(role, f"delivered {', '.join(deliverable)}")

    def complete(self, role: str, **result: Any) -> None:
        call("POST", f"/runs/{self.id}/completion", {"role": role, "result": result})
        say(role, f"run {self.id} is complete")


def ack(item: Any) -> None:
    call("POST", f"/inbox/{item['id']}/ack", {"lease": item["lease"]})


def overstep(role: str, what: str, attempt: Callable[[], object]) -> None:
    """Shows a request that Handrail refuses with an error, where a check would deny."""
    try:
        attempt()
    except Refused as refusal:
        say(role, f"{what}: refused: {refusal}")
    else:
        raise Stopped(f"{what} should have been refused")


def withdraw_leftovers() -> None:
    """Calls off what an abandoned run left open, so that it cannot pile up."""
    handoffs = call("GET", "/handoffs", status="pending", limit=200)["items"]
    delegations = call("GET", "/delegations", status="open", limit=200)["items"]
    for path, left in (("handoffs", handoffs), ("delegations", delegations)):
        for each in left:
            with contextlib.suppress(Refused):  # Only a person can close an anomaly.
                call("POST", f"/{path}/{each['id']}/cancel")


def main(name: str, work: Callable[[Run], None]) -> None:
    """Runs `work` once or, with --loop, one run after another. So one run waits at a time."""
    while True:
        if looping := "--loop" in sys.argv:
            withdraw_leftovers()
        run = Run(name)
        try:
            work(run)
        except (Stopped, Refused) as cause:
            say(name, f"run {run.id} stops here: {cause}")
            if isinstance(cause, Refused) and not looping:
                sys.exit(1)
        if not looping:
            return
        time.sleep(PAUSE_SECONDS)
