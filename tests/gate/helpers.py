"""Agents that talk to the gate, and people who answer them."""

from contextlib import contextmanager
from datetime import timedelta
from itertools import count

from handoffs import clock
from tests.cast import make_agent

_numbers = count()


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.data


def problem(response):
    return response.status_code, response.data["code"]


def ruling(check):
    return check["verdict"], check["code"]


@contextmanager
def later(**duration):
    with clock.pretend(clock.now() + timedelta(**duration)):
        yield


class Bot:
    """An agent with a key of its own, at work in the run `r`."""

    def __init__(self, api, workflow, *roles, stack=None):
        self.agent = make_agent(f"bot-{next(_numbers)}", workflow, roles)
        self.api = api(self.agent, stack)
        self.get, self.post = self.api.get, self.api.post

    def send(self, path, key=None, **body):
        return self.post(path, {"run_id": "r", **body}, key=key)

    def call(self, tool, arguments=None, **fields):
        return ok(self.send("/tool-calls", tool=tool, arguments=arguments or {}, **fields))

    def step(self, step, facts=None, **fields):
        return ok(self.send("/steps", step=step, facts=facts or {}, **fields))

    def report(self, step, facts=None, **fields):
        return self.post(f"/steps/{step['id']}/result", {"facts": facts or {}, **fields})

    def take(self, step, facts=None, branch=None, **fields):
        """Records a step and its result, and returns what the run then owes."""
        check = self.step(step, **fields)
        assert check["verdict"] == "allow", check["reason"]
        return ok(self.report(check, facts, branch=branch))["owes"]

    def ask(self, kind, payload, **fields):
        return ok(self.send("/handoffs", kind=kind, payload=payload, **fields), 201)["id"]

    def resume(self, handoff, **options):
        return self.post(f"/handoffs/{handoff}/resume", **options)

    def delegate(self, to, task="work", brief=None, **fields):
        return ok(self.send("/delegations", to=to, task=task, brief=brief, **fields))

    def answer(self, delegation, verb, key=None, **body):
        return self.post(f"/delegations/{delegation['id']}/{verb}", body, key=key)

    def read(self, delegation, **params):
        return ok(self.get(f"/delegations/{delegation['id']}", **params))

    def lease(self, wait=None, **body):
        return ok(self.post("/inbox/lease", body, wait=wait))["items"]

    def complete(self, run_id="r", **body):
        return self.post(f"/runs/{run_id}/completion", body)


def vote(desk, handoff, outcome="approve", **fields):
    if outcome != "approve":
        fields.setdefault("rationale", "Not this one")
    return desk.post(f"/handoffs/{handoff}/decision", {"outcome": outcome, **fields})
