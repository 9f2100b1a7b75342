"""A stand-in for the server, for testing your own agents.

It replaces only the network, so the real client, decorator and adapters run. It has no spec: it
checks no payload and no rule, and gives the answers that the test scripts.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self
from unittest import mock
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from handrail import fake_records, values
from handrail.connection import Connection
from handrail.errors import Refused, Unreachable
from handrail.results import id_of
from handrail.wire import Json, Reply, Request


class Unscripted(BaseException):
    """The agent asked for something that the test gave no answer to.

    It is not an Exception, so that no agent framework turns it into a message for the model.
    """


@dataclass
class Asked:
    """One handoff, tool call, step or delegation that the agent asked for."""

    name: str
    payload: Json
    run_id: str | None
    request: Json
    result: Json | None = None  # what the agent reported afterwards
    answers: list[str] = field(default_factory=list)  # to the reviewer's questions


class FakeHandrail:
    """Inside `with FakeHandrail() as fake`, every client in the process talks to it.

    A `name` is a handoff kind, a tool, a step, or the role that work is delegated to. Its answers
    are given in order, and the last one stands.
    """

    def __init__(self) -> None:
        self.asked: list[Asked] = []
        self.sent: list[tuple[str, Json]] = []  # the path and body of each metric, event, ...
        self.down = False  # while true, every call raises `Unreachable`
        # While true, opens are refused, checks are denied and unused acceptances read as pending.
        self.paused = False
        self._script: dict[str, list[Json]] = defaultdict(list)
        self._records: dict[str, tuple[Asked, Json]] = {}
        self._questions: dict[str, list[str]] = defaultdict(list)
        self._unanswered: dict[str, list[Json]] = {}
        self._by_key: dict[str, Json] = {}
        self._files: dict[str, bytes] = {}
        self._taken: dict[str, str] = {}
        self._patch = mock.patch.multiple(Connection, send=self._send, asend=self._asend)

    def __enter__(self) -> Self:
        self._patch.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._patch.stop()

    def approve(
        self,
        name: str,
        *,
        edits: Mapping[str, Any] | None = None,
        answers: Mapping[str, Any] | None = None,
        branch: str | None = None,
        outcome: str = "approve",
        rationale: str | None = None,
        condition: str | None = None,
        stages: Sequence[Mapping[str, Any]] = (),
        attachments: Sequence[bytes] = (),
    ) -> None:
        """A person accepts. `edits` maps paths, such as `items.0.price`, to values."""
        decision = fake_records.decision(outcome, rationale, edits, answers, condition)
        if files := {str(uuid4()): content for content in attachments}:
            self._files |= files
            decision["attachments"] = list(files)
        accepted = {"status": "accepted", "decision": decision, "branch": branch}
        self._script[name].append(accepted | {"stages": list(stages)})

    def reject(self, name: str, rationale: str, *, outcome: str = "reject") -> None:
        self._script[name].append(
            {"status": "rejected", "decision": fake_records.decision(outcome, rationale)}
        )

    def question(self, name: str, text: str) -> None:
        """A reviewer asks this about the next such request, and decides once it is answered."""
        self._questions[name].append(text)

    def correct(self, handoff: object, reason: str) -> None:
        """People mark the decision of this handoff as wrong."""
        correction = {"by": "reviewer@example.org", "at": datetime.now(UTC), "reason": reason}
        self._records[id_of(handoff)][1]["correction"] = correction

    def expire(self, name: str) -> None:
        self._script[name].append({"status": "expired"})

    def leave_pending(self, name: str, *, stage: str | None = None) -> None:
        """Nobody answers, so the agent waits until its own timeout."""
        self._script[name].append({"status": "pending", "stage": stage})

    def allow(
        self, name: str, *, owes: list[str] | None = None, deliverable: Json | None = None
    ) -> None:
        """The gate allows a tool, a step that then `owes` handoffs, or a delegation."""
        self._script[name].append(
            {"verdict": "allow", "owes": owes or [], "deliverable": deliverable}
        )

    def earn(self, name: str, *, outcome: str = "approve", branch: str | None = None) -> None:
        """The agent has earned spot checks, so a tool call or a handoff passes with no review."""
        decision = fake_records.decision(outcome, None) | {"decision_origin": "earned", "by": []}
        accepted = {"status": "accepted", "decision": decision, "branch": branch}
        reason = f"This agent has earned spot checks, and no person saw this. Call '{name}'."
        self._script[name].append(
            accepted | {"for_tool": fake_records.unreviewed("earned", reason)}
        )

    def grant(self, name: str, *, by: str = "reviewer@example.org") -> None:
        """A person's standing approval allows a tool call."""
        reason = f"A person's standing approval covers this call. Call '{name}'."
        self._script[name].append(fake_records.unreviewed("granted", reason) | {"granted_by": by})

    def deny(self, name: str, reason: str = "The spec does not allow this.") -> None:
        self._script[name].append({"verdict": "deny", "reason": reason})

    async def _asend(self, request: Request) -> Reply:
        return self._send(request)

    def _send(self, request: Request) -> Reply:
        """A refusal is a reply, as from a server, because the client handles some of them."""
        try:
            return self._reply(request)
        except Refused as refusal:
            problem = {"code": refusal.code, "detail": refusal.detail}
            return Reply(refusal.status, values.dumps(problem).encode())

    def _reply(self, request: Request) -> Reply:
        if self.down:
            raise Unreachable("Handrail is not answering: the test has set it down.")
        key = request.headers.get("Idempotency-Key", "")
        path = unquote(urlsplit(request.path).path)
        is_json = request.headers.get("Content-Type") == "application/json"
        body = values.loads(request.body) if request.body and is_json else {}
        collection, id, action = [*path.split("/")[1:], "", ""][:3]
        if action == "attachments":
            if (content := self._files.get(path.rpartition("/")[2])) is None:
                raise Refused(404, "not_found", "There is no such attachment.", [])
            return Reply(200, content)
        if collection not in _ASKING:
            answer = self._note(request.method, path, body)
        elif id:
            answer = self._follow_up(id, action, body, key)
        elif request.method == "POST" and self.paused:
            if collection == "handoffs":
                raise Refused(409, "paused", _PAUSED["reason"], [])
            answer = fake_records.check(str(uuid4())) | _PAUSED
        elif request.method == "POST":
            answer = self._by_key.get(key) or self._ask(collection, body)
            self._by_key[key] = answer
        else:
            raise Unscripted(f"FakeHandrail keeps no list at {path}. Read `asked`.")
        return Reply(200, values.dumps(answer).encode())

    def _note(self, method: str, path: str, body: Json) -> Json:
        if (method, path) == ("GET", "/roles"):  # so that no spec blocks an `ungated` tool
            return {"items": []}
        if method == "GET":
            raise Unscripted(f"FakeHandrail has no spec, so it cannot answer GET {path}.")
        self.sent.append((path, values.natural(body)))
        return {"id": str(uuid4()), "items": []}

    def _ask(self, collection: str, body: Json) -> Json:
        name, payload = (body.get(part, {}) for part in _ASKING[collection])
        if not (script := self._script[name]):
            raise Unscripted(f"The agent asked for '{name}', and the test gave no answer to that.")
        answer = script.pop(0) if len(script) > 1 else script[0]
        if collection == "tool-calls":
            answer = answer.get("for_tool", answer)
        by_person = "status" in answer
        if collection != "tool-calls" and by_person != (collection == "handoffs"):
            wanted = "allow or deny" if by_person else "approve, reject, expire or leave_pending"
            raise Unscripted(f"Answer '{name}' with {wanted}.")
        asked = Asked(name, values.natural(payload), body.get("run_id"), values.natural(body))
        self.asked.append(asked)
        id = str(uuid4())
        if by_person:
            record = (
                fake_records.handoff(id, name, payload, body)
                | answer
                | fake_records.stages(name, answer)
            )
        else:
            status = "denied" if answer["verdict"] == "deny" else "delivered"
            record = fake_records.check(id) | {"status": status, "deliverable": None} | answer
        self._records[id] = (asked, record)
        if by_person and (texts := self._questions.pop(name, None)):
            if not body.get("answers_questions"):
                raise Unscripted(f"The agent takes no questions on '{name}'. Give it on_question.")
            by = "reviewer@example.org"
            self._unanswered[id] = [{"id": str(uuid4()), "text": t, "by": by} for t in texts]
        if collection == "tool-calls" and by_person:
            return fake_records.check(id) | {"verdict": "pending", "handoff": id}
        return self._as_it_stands(record)

    def _as_it_stands(self, record: Json) -> Json:
        if questions := self._unanswered.get(record["id"]):
            waiting = {"status": "pending", "decision": None, "question": questions[0]}
            return record | waiting | fake_records.stages(record["kind"], {"status": "pending"})
        if record.get("status") == "accepted":
            return record | {"resume": {"branch": record["branch"]}}
        return record

    def _follow_up(self, id: str, action: str, body: Json, key: str) -> Json:
        if id not in self._records:
            raise Refused(404, "not_found", "There is no such record.", [])
        asked, record = self._records[id]
        if self.paused and record.get("status") == "accepted" and id not in self._taken:
            return record | {"status": "pending", "decision": None, "paused": True}
        if action == "questions":
            if not self._unanswered.get(id):
                raise Refused(409, "already_answered", "No question is open.", [])
            del self._unanswered[id][0]
            asked.answers.append(body["text"])
        elif self._unanswered.get(id):
            if action == "cancel":
                del self._unanswered[id]
                record |= {"status": "cancelled", "decision": None}
        elif action == "result":
            asked.result = values.natural(body)
        elif action == "cancel":
            if record["status"] not in ("pending", "cancelled"):
                raise Refused(409, "ended", "This has already ended.", [])
            record["status"] = "cancelled"
        elif action == "resume" and record["status"] == "accepted":
            repeat = id in self._taken
            if self._taken.setdefault(id, key) != key:
                raise Refused(409, "already_resumed", "Another request has resumed this.", [])
            payload = fake_records.edited(record["payload"], record["decision"]["edits"])
            resume = {"branch": record["branch"], "payload": payload, "state": record["state"]}
            return record | {"resume": resume, "repeat": repeat}
        return self._as_it_stands(record)


_PAUSED: Json = {
    "verdict": "deny",
    "status": "denied",
    "code": "paused",
    "reason": "A manager has paused this work.",
    "owes": [],
    "deliverable": None,
}
# The fields that hold the name and the payload of each kind of request.
_ASKING = {
    "handoffs": ("kind", "payload"),
    "tool-calls": ("tool", "arguments"),
    "steps": ("step", "facts"),
    "delegations": ("to", "brief"),
}
