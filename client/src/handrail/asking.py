"""Putting questions to people and to the gate, and taking each answer once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from handrail import background, values
from handrail.errors import HandrailError, Refused, Unreachable
from handrail.questions import OnQuestion, answer_open_question
from handrail.restoring import restore
from handrail.results import Decision, Verdict, id_of
from handrail.showing import in_full
from handrail.wire import Flow, Json, Session, Upload, given, new_key, segment, warn

# Refusals that are about one call, which the model can act on. The others are faults of set-up.
_ABOUT_THE_CALL = (409, 413, 422)
_REPORT_PATIENCE = 5.0
_DETAIL_LENGTH = 2000
_ACTED_ON = ("arguments", "payload")
_MOST_MASKED = 200
# A schema's keywords whose keys are names, so that a field may be called `default`.
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_TURN_SECONDS = 1.0  # for which one of several handoffs is watched for questions


def is_pending(handoff: Json) -> bool:
    return bool(handoff["status"] == "pending")


def _waits_for_people(handoff: Json) -> bool:
    return is_pending(handoff) and not handoff.get("question")


def resume(
    session: Session, id: str, key: str | None = None, on_question: OnQuestion | None = None
) -> Flow[Json]:
    """Without `on_question`, a question ends the wait, and the handoff comes back pending."""
    path, own_key = f"/handoffs/{segment(id)}/resume", key or new_key()
    while True:
        handoff = yield from session.poll("POST", path, _waits_for_people, key=own_key)
        if not (on_question and (yield from answer_open_question(session, handoff, on_question))):
            break
    if key is None:  # nobody else has this key, so a repeat is a retry whose answer was lost
        handoff["repeat"] = False
    return handoff


def _result_path(approval: Verdict | Decision | str) -> str:
    """Where to say how it went: on the handoff if there was one, and otherwise on the call."""
    if not isinstance(approval, Verdict):
        return f"/handoffs/{segment(id_of(approval))}/result"
    if approval.handoff:
        return _result_path(approval.handoff)
    return f"/tool-calls/{approval.id}/result"


def report(
    approval: Verdict | Decision | str, ok: bool, detail: str | None, patience: float
) -> Flow[Json]:
    if detail:  # an error's text may quote a secret, or hold what the server refuses to store
        detail = str(background.masked(detail, _secrets(approval)))
        detail = detail[:_DETAIL_LENGTH].replace("\0", "").encode(errors="replace").decode()
    return Session(patience).post(_result_path(approval), given(ok=ok, detail=detail))


def _secrets(approval: Verdict | Decision | str) -> set[str]:
    if isinstance(approval, str):
        return set()
    if isinstance(approval, Verdict):
        approved = approval._wrapped or approval.arguments
    else:
        approved = approval.payload
    return set(background.texts(list(values.secrets(approved))))


def report_quietly(call: Verdict, failure: BaseException | str | None) -> Flow[None]:
    """For a tool that has run, whose own result or error matters more than a lost report."""
    if isinstance(failure, BaseException):
        failure = f"{type(failure).__name__}: {failure}"
    try:
        yield from report(call, failure is None, failure, _REPORT_PATIENCE)
    except HandrailError as error:
        warn("A result was not recorded at %s: %s", _result_path(call), error)


def unusable(verdict: Verdict, error: Exception) -> Flow[Verdict]:
    """For an approval of values that the tool turns out not to take: a denial, and a report."""
    errors = error.errors() if hasattr(error, "errors") else ()  # its own text may quote secrets
    why = "; ".join(each["msg"] for each in errors) or str(error)
    yield from report_quietly(verdict, f"The tool did not run: it refused the edit. {why}")
    message = f"{verdict.message} The tool did not run, because it cannot take their values: {why}"
    return replace(verdict, verdict="deny", message=message, arguments={}, decision=None)


class Question:
    """A handoff to open. It rejoins an equal one in its run, as after a restart."""

    path = "/handoffs"

    def __init__(self, body: Json, on_question: OnQuestion | None = None) -> None:
        self.on_question = on_question
        if on_question:
            body = {**body, "answers_questions": True}
        self.body = {
            part: (in_full if part in _ACTED_ON else values.plain)(item, f"request.{part}")
            for part, item in {"rejoin": True, **body}.items()
            if part != "input_schema"
        }
        with suppress(KeyError, TypeError, ValueError):  # one that JSON cannot hold is left out
            self.body["input_schema"] = _without_defaults(values.plain(body["input_schema"]))
        self.record: Json = {}  # what Handrail last said
        shown = self.body.get("payload") or self.body.get("arguments") or {}
        if secrets := list(islice(values.masked(shown), _MOST_MASKED)):
            self.body["masked"] = secrets

    def put(self, session: Session) -> Flow[None]:
        try:
            self.record = yield from session.post(self.path, Upload.json(self.body))
        except Refused as refusal:
            fields = {str(error.get("field")).partition(".")[0] for error in refusal.errors}
            if "input_schema" not in fields or not self.body.pop("input_schema", None):
                raise
            warn("The reviewer will not get this tool's schema: %s", refusal.detail)
            self.record = yield from session.post(self.path, Upload.json(self.body))

    def watch(self, session: Session) -> Flow[bool]:
        """Waits for the end, and takes nothing. Gives whether it has ended."""
        self.record = yield from self._watch_handoff(session, self.record["id"])
        return not is_pending(self.record)

    def _watch_handoff(self, session: Session, id: str) -> Flow[Json]:
        answer, path = self.on_question, f"/handoffs/{id}"
        if answer is None:
            return (yield from session.poll("GET", path, is_pending))
        # A read that waits is woken by a new question, but not by one that is already open.
        session = replace(session, longest_wait=_TURN_SECONDS * 2)
        while True:
            handoff = yield from session.poll("GET", path, _waits_for_people)
            if not (yield from answer_open_question(session, handoff, answer)):
                return handoff

    def take(self, session: Session) -> Flow[Any]:
        while True:
            try:
                return (yield from self._take_once(session))
            except Refused as refusal:
                if refusal.code != "already_resumed":
                    raise
            # An equal request had joined this one, and took the answer. Each needs its own.
            yield from self.put(session)

    def _take_once(self, session: Session) -> Flow[Any]:
        return resume(session, self.record["id"], on_question=self.on_question)


class ToolCall(Question):
    """A call to put to the gate, which may allow it, deny it, or ask a supervisor or a person."""

    path = "/tool-calls"

    def __init__(self, body: Json, on_question: OnQuestion | None = None) -> None:
        super().__init__(body, on_question)
        self.sent = body["arguments"]
        self.may_run = False  # what `watch` saw, which only `take` makes a permission
        self.by: list[str] = []

    def put(self, session: Session) -> Flow[None]:
        try:
            yield from super().put(session)
        except Refused as refusal:
            self._deny(refusal)

    def watch(self, session: Session) -> Flow[bool]:
        check = self.record
        if _awaits_supervisor(check):
            check = yield from session.poll("GET", f"/tool-calls/{check['id']}", _awaits_supervisor)
        self.may_run = check["verdict"] != "deny"
        if not check["handoff"]:
            return not _awaits_supervisor(check)
        handoff = yield from self._watch_handoff(session, check["handoff"])
        self.may_run = handoff["status"] == "accepted" and check["runs"]
        self.by = (handoff["decision"] or {}).get("by", [])
        return not is_pending(handoff)

    def take(self, session: Session) -> Flow[Verdict]:
        try:
            verdict: Verdict = yield from super().take(session)
        except Refused as refusal:
            self._deny(refusal)
            return Verdict.read(self.record)
        return verdict

    def _take_once(self, session: Session) -> Flow[Verdict]:
        # Whatever a rejoined check says, it is taken: else the next equal call would rejoin it too.
        if self.record["supervisor"] and not self.record["handoff"]:
            path = f"/tool-calls/{self.record['id']}/resume"
            self.record = yield from session.poll("POST", path, _awaits_supervisor, key=new_key())
        check = self.record
        if not check["handoff"]:
            return Verdict.read(check, restore(self.body["arguments"], self.sent))
        resumed = yield from resume(session, check["handoff"], on_question=self.on_question)
        try:
            decision = Decision.read(resumed, self.sent)
        except (ValueError, TypeError) as error:
            verdict = replace(Verdict.read(check), message=Decision.read(resumed).message)
            return (yield from unusable(verdict, error))
        verdict = replace(Verdict.read(check), message=decision.message, decision=decision)
        if decision.accepted and check["runs"]:
            return replace(verdict, verdict="allow", arguments=decision.payload)
        if decision.accepted:
            instead = "A person dealt with this in place of the tool, which did not run."
            return replace(verdict, verdict="deny", message=f"{instead} {decision.message}")
        return verdict if decision.status == "pending" else replace(verdict, verdict="deny")

    def _deny(self, refusal: Refused) -> None:
        if refusal.status not in _ABOUT_THE_CALL:
            raise refusal
        self.record = {
            "id": None,
            "verdict": "deny",
            "reason": refusal.detail,
            "warnings": [],
            "handoff": None,
            "supervisor": None,
        }


class Brief(Question):
    """Work to give to another role, which may need a person's approval."""

    path = "/delegations"

    def _take_once(self, session: Session) -> Flow[Json]:
        if not self.record["handoff"]:
            return self.record
        path = f"/delegations/{self.record['id']}/resume"
        return (
            yield from session.poll(
                "POST", path, lambda check: check["verdict"] == "pending", key=new_key()
            )
        )


def _awaits_supervisor(check: Json) -> bool:
    return check["verdict"] == "pending" and check["code"] != "confirmed" and not check["handoff"]


def wait(session: Session, questions: Sequence[Question]) -> Flow[None]:
    """Puts them all, so that people see them together, and waits for all. It takes no answer."""
    for question in questions:
        yield from question.put(session)
    waiting = list(questions)
    # A reviewer may ask about any of them, so none is watched for long while others wait.
    while len(waiting) > 1 and session.left and any(each.on_question for each in waiting):
        question, turn = waiting.pop(0), Session.lasting(min(_TURN_SECONDS, session.left))
        has_ended = False
        with suppress(Unreachable):  # an outage does not end a wait
            has_ended = yield from question.watch(replace(turn, patience=session.patience))
        if not has_ended:
            waiting.append(question)
    for question in waiting:
        yield from question.watch(session)


def settle(session: Session, questions: Sequence[Question]) -> Flow[list[Any]]:
    """Puts them all, and gives the answers in the same order.

    None is taken until all have ended, so an agent that dies while it waits has used nothing up.
    """
    yield from questions[0].put(session) if len(questions) == 1 else wait(session, questions)
    answers = []
    for question in questions:
        answers.append((yield from question.take(session)))
    return answers


def _without_defaults(schema: Any) -> Any:
    """A default or an example may be a secret's, and an edit needs neither."""
    if isinstance(schema, list):
        return [_without_defaults(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: part for key, part in schema.items() if key not in ("default", "examples")}
    for key, part in kept.items():
        if key in _BY_NAME and isinstance(part, dict):
            kept[key] = {name: _without_defaults(field) for name, field in part.items()}
        elif key not in ("const", "enum"):
            kept[key] = _without_defaults(part)
    return kept
