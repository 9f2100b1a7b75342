"""Handoffs: asking a person."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from handrail import asking
from handrail.calls.base import Client, operation
from handrail.errors import Refused, Unreachable
from handrail.options import HandoffOptions
from handrail.questions import Answer, OnQuestion, ReviewerQuestion, send_answer
from handrail.results import Decision, Handoff, Verdict, id_of
from handrail.showing import in_full
from handrail.webhooks import DeliveryId
from handrail.wire import Flow, Upload, given, new_key, segment, warn

_unanswered: dict[str, str] = {}  # by handoff: the key of a resume whose answer never came


class HandoffCalls(Client):
    @operation
    def ask(
        self,
        kind: str,
        payload: Mapping[str, Any],
        *,
        timeout: float | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[HandoffOptions],
    ) -> Flow[Decision]:
        """Opens a handoff, waits for a person, and resumes it.

        After `timeout` seconds the decision is `pending`, and the same `ask` rejoins the handoff.
        With `on_question`, reviewers may ask questions meanwhile, and it returns each answer.
        """
        body = {**self.for_people(options), "kind": kind, "payload": payload}
        question = asking.Question(body, on_question)
        [resumed] = yield from asking.settle(self.session(timeout), [question])
        return Decision.read(resumed, payload, decimals=self.decimals)

    @operation
    def open(
        self,
        kind: str,
        payload: Mapping[str, Any],
        *,
        key: str | None = None,
        **options: Unpack[HandoffOptions],
    ) -> Flow[Handoff]:
        """Opens a handoff and returns at once. The same `key` gives the same handoff, for good."""
        body = self.for_people(options, key and f"run-{key}"[:200])
        body |= {"kind": kind, "payload": in_full(payload, "payload")}
        return Handoff.read((yield from self.session().post("/handoffs", body, key)))

    @operation
    def resume(
        self,
        handoff: Handoff | str,
        *,
        key: str | None = None,
        timeout: float | None = None,
        on_question: OnQuestion | None = None,
    ) -> Flow[Decision]:
        """Waits for the end, and takes an acceptance. Only the same `key` can take it again.

        A webhook's id cannot: when the webhook comes again, the decision is not `accepted`.
        """
        session, id = self.session(timeout), id_of(handoff)
        if not isinstance(key, DeliveryId):
            resumed = yield from asking.resume(session, id, key, on_question)
            return Decision.read(resumed, decimals=self.decimals)
        # Each delivery has a key of its own, which passes to the next only if it got no answer.
        own = _unanswered.pop(id, None) or new_key()
        try:
            resumed = yield from asking.resume(session, id, own, on_question)
        except Unreachable:
            _unanswered[id] = own
            raise
        except Refused as refusal:
            if refusal.code != "already_resumed":
                raise
            record = yield from session.get(f"/handoffs/{segment(id)}")
            if not record.get("result"):
                warn("A webhook came again for %s, which was resumed and has no result.", id)
            return Decision.already_used(record)
        return Decision.read(resumed | {"repeat": False}, decimals=self.decimals)

    @operation
    def answer(
        self,
        handoff: Handoff | Decision | str,
        question: ReviewerQuestion | str,
        text: str,
        *,
        attachments: Sequence[str] = (),
    ) -> Flow[Handoff]:
        """Answers a reviewer's question, which is the handoff's `question` or its id."""
        answer = Answer(text=text, attachments=attachments)
        sending = send_answer(self.session(), id_of(handoff), id_of(question), answer)
        return Handoff.read((yield from sending))

    @operation
    def get(self, handoff: Handoff | str) -> Flow[Handoff]:
        """Reads a handoff, and takes nothing."""
        return Handoff.read((yield from self.session().get(f"/handoffs/{segment(id_of(handoff))}")))

    @operation
    def handoffs(
        self, *, status: str | None = None, run_id: str | None = None, kind: str | None = None
    ) -> Flow[list[Handoff]]:
        """Those that this agent opened, newest first."""
        found: list[Handoff] = []
        query = {"status": status, "run_id": run_id, "kind": kind, "limit": 200}
        while True:
            page = yield from self.session().get("/handoffs", **query)
            found += map(Handoff.read, page["items"])
            if not page["next"]:
                return found
            query["cursor"] = page["next"]

    @operation
    def cancel(self, handoff: Handoff | Decision | str, reason: str | None = None) -> Flow[Handoff]:
        """Takes a pending handoff out of the queue."""
        path = f"/handoffs/{segment(id_of(handoff))}/cancel"
        return Handoff.read((yield from self.session().post(path, given(reason=reason))))

    @operation
    def report(
        self, approval: Decision | Verdict | str, *, ok: bool, detail: str | None = None
    ) -> Flow[None]:
        """Says how an approved action or an allowed tool call went."""
        yield from asking.report(approval, ok, detail, self.patience)

    @operation
    def download(self, decision: Decision | str, attachment: str) -> Flow[bytes]:
        """One of a decision's `attachments`."""
        path = f"/handoffs/{segment(id_of(decision))}/attachments/{segment(attachment)}"
        return self.session().download(path)

    @operation
    def attach(self, name: str, content: bytes) -> Flow[str]:
        """Uploads a file, and gives an id to list under `attachments`."""
        boundary = new_key()
        quoted = name.translate({34: "%22", 92: "%5C", 10: "%0A", 13: "%0D"})
        head = f'Content-Disposition: form-data; name="file"; filename="{quoted}"'
        body = f"--{boundary}\r\n{head}\r\n\r\n".encode() + content
        form = Upload(
            f"multipart/form-data; boundary={boundary}", body + f"\r\n--{boundary}--\r\n".encode()
        )
        return str((yield from self.session().post("/attachments", form))["id"])
