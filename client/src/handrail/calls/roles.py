"""Roles: steps, delegation, the inbox, runs and metrics."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, Unpack

from handrail import asking, briefs
from handrail.calls.base import Client, operation
from handrail.errors import HandrailError
from handrail.options import Scope
from handrail.results import Delegation, Verdict, Work, id_of
from handrail.wire import Flow, Json, given, segment

Fields = Mapping[str, Any]


def is_unfinished(delegation: Json) -> bool:
    return delegation["status"] in ("pending", "open")


class RoleCalls(Client):
    @operation
    def step(
        self,
        step: str,
        facts: Fields | None = None,
        *,
        inputs_ref: str | None = None,
        **scope: Unpack[Scope],
    ) -> Flow[Verdict]:
        """Asks to take a step, and records it. Take it only if the verdict is true."""
        body = self.scoped(scope) | given(step=step, facts=facts, inputs_ref=inputs_ref)
        return Verdict.read((yield from self._post("/steps", body)))

    @operation
    def finish_step(
        self,
        step: Verdict | str,
        facts: Fields | None = None,
        *,
        branch: str | None = None,
        outputs_ref: str | None = None,
    ) -> Flow[list[str]]:
        """Records a step's result, and gives the kinds of handoff that the run now owes."""
        body = given(facts=facts, branch=branch, outputs_ref=outputs_ref)
        return list((yield from self._post(f"/steps/{segment(id_of(step))}/result", body))["owes"])

    @operation
    def delegate(
        self,
        to: str,
        task: str,
        brief: Fields | None = None,
        *,
        facts: Fields | None = None,
        parent: Delegation | str | None = None,
        timeout: float | None = None,
        **scope: Unpack[Scope],
    ) -> Flow[Delegation]:
        """Gives work to another role. Where a person must approve that, it waits for them."""
        work = self.brief(scope)
        above = id_of(parent) if parent is not None else work and work.ref
        body = given(to=to, task=task, brief=brief, facts=facts, parent=above)
        question = asking.Brief(self.scoped(scope) | body)
        [started] = yield from asking.settle(self.session(timeout), [question])
        return Delegation.read(self.numbers(started))

    @operation
    def wait_for(
        self, delegation: Delegation | str, *, timeout: float | None = None
    ) -> Flow[Delegation]:
        """Waits until the work is delivered or has ended otherwise."""
        path = f"/delegations/{segment(id_of(delegation))}"
        ended = yield from self.session(timeout).poll("GET", path, is_unfinished)
        return Delegation.read(self.numbers(ended))

    @operation
    def deliver(
        self,
        brief: Work | Delegation | str,
        deliverable: Fields,
        *,
        attachments: Sequence[str] | None = None,
        tokens: int | None = None,
        cost: Decimal | float | None = None,
    ) -> Flow[Delegation]:
        """Hands the work in. It is checked against the edge's contract."""
        body = given(deliverable=deliverable, attachments=attachments, tokens=tokens, cost=cost)
        return self._change(brief, "deliverable", body)

    @operation
    def fail(
        self,
        brief: Work | Delegation | str,
        reason: str,
        *,
        tokens: int | None = None,
        cost: Decimal | float | None = None,
    ) -> Flow[Delegation]:
        """Says that the work could not be done. The spec's retry policy applies."""
        return self._change(brief, "failure", given(reason=reason, tokens=tokens, cost=cost))

    @operation
    def send_back(self, delegation: Delegation | str, reason: str) -> Flow[Delegation]:
        """Returns a deliverable for correction."""
        return self._change(delegation, "return", {"reason": reason})

    @operation
    def withdraw(self, delegation: Delegation | str, reason: str) -> Flow[Delegation]:
        """Cancels a delegation that has not ended."""
        return self._change(delegation, "cancel", {"reason": reason})

    @operation
    def inbox(
        self,
        *,
        timeout: float | None = None,
        roles: Sequence[str] | None = None,
        types: Sequence[str] | None = None,
        lease_seconds: int | None = None,
    ) -> Flow[Work | None]:
        """Waits for the next item for this key's roles and leases it. None after `timeout`.

        Until a brief is answered, its lease is renewed, and calls in this thread or task belong to
        its run.
        """
        seconds = briefs.LEASE_SECONDS if lease_seconds is None else lease_seconds
        body = given(roles=roles, types=types, seconds=seconds)
        if self.brief({}):
            briefs.current.set(None)
        session = self.session(timeout)
        page = yield from session.poll("POST", "/inbox/lease", lambda p: not p["items"], body)
        work = Work.read(self.numbers(page["items"][0])) if page["items"] else None
        if work and work.type == "brief":
            briefs.begin(work, self.connection, seconds)
            role = briefs.own_role(self.role)
            briefs.current.set(briefs.Brief(work, self, self.connection.key, role))
        return work

    @operation
    def ack(self, work: Work) -> Flow[None]:
        """Says that an item is dealt with, so that it is not offered again."""
        yield from self._post(f"/inbox/{segment(work.id)}/ack", {"lease": work.lease})

    @operation
    def confirm(
        self, call: Work | str, *, confirmed: bool, reason: str | None = None
    ) -> Flow[None]:
        """As a supervisor: confirms or refuses another agent's tool call."""
        body = given(confirmed=confirmed, reason=reason)
        yield from self._post(f"/tool-calls/{_subject(call)}/confirmation", body)

    @operation
    def finding(
        self,
        title: str,
        detail: str | None = None,
        *,
        to: str | None = None,
        severity: str | None = None,
        recommendation: str | None = None,
        **scope: Unpack[Scope],
    ) -> Flow[Json]:
        """Sends a finding up: to the role `to`, or else an orchestrator, or else a person."""
        body = given(title=title, detail=detail, severity=severity, recommendation=recommendation)
        body |= given(to=to)
        return self._post("/findings", self.scoped(scope) | body)

    @operation
    def start_run(self, task: str, **scope: Unpack[Scope]) -> Flow[Json]:
        """Optional: a run also starts with the first call that names it."""
        return self._post("/runs", self.scoped(scope) | {"task": task})

    @operation
    def complete_run(self, result: Any = None, **scope: Unpack[Scope]) -> Flow[Json]:
        """As the completion owner: ends the run. It is refused while work is open."""
        body = self.scoped(scope) | given(result=result)
        return self._post(f"/runs/{segment(body.pop('run_id'))}/completion", body)

    @operation
    def get_run(self, run_id: str | None = None, *, cursor: str | None = None) -> Flow[Json]:
        """A run, with a page of its provenance records."""
        path = f"/runs/{segment(self.scoped({'run_id': run_id})['run_id'])}"
        return dict(self.numbers((yield from self.session().get(path, cursor=cursor))))

    @operation
    def card(
        self,
        role: str | None = None,
        *,
        context: str | None = None,
        skills: Sequence[str] | None = None,
    ) -> Flow[Json]:
        """The role card: its system prompt, tools, handoff kinds, edges and behaviors.

        Given the agent's own `skills`, as `name` or `name@version`, it has `missing_skills` too.
        """
        session = self.session()
        if not (role := self.scoped({"role": role}).get("role")):
            listing = yield from session.get("/roles")
            held = [item["role"] for item in listing["items"]]
            role = held[0] if len(held) == 1 else listing["default_role"]
            if role not in held:
                raise HandrailError(f"Name one of this key's roles: {', '.join(held)}.")
        declared = None if skills is None else ",".join(skills)
        card = yield from session.get(f"/roles/{segment(role)}", context=context, skills=declared)
        return dict(self.numbers(card))

    @operation
    def event(
        self,
        name: str,
        facts: Fields | None = None,
        *,
        context: str | None = None,
        at: datetime | None = None,
        **scope: Unpack[Scope],
    ) -> Flow[Json]:
        """Announces an event, now or `at` a time to come, which may fire behaviors."""
        body = given(event=name, facts=facts, context=context, at=at)
        return self._post("/events", self.scoped(scope) | body)

    @operation
    def metric(
        self,
        name: str,
        value: Decimal | float = 1,
        *,
        labels: Mapping[str, str] | None = None,
        **scope: Unpack[Scope],
    ) -> Flow[None]:
        """Records a value of one of the role's metrics."""
        body = given(metric=name, value=value, labels=labels)
        yield from self._post("/metrics", self.scoped(scope) | body)

    def _post(self, path: str, body: Json) -> Flow[Json]:
        return dict(self.numbers((yield from self.session().post(path, body))))

    def _change(self, delegation: object, how: str, body: Json) -> Flow[Delegation]:
        path = f"/delegations/{_subject(delegation)}/{how}"
        changed = Delegation.read((yield from self._post(path, body)))
        briefs.end(changed.id)
        return changed


def _subject(record: object) -> str:
    return segment(record.ref if isinstance(record, Work) else id_of(record))
