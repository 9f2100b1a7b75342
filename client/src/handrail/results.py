"""What comes back, each with a sentence for the model."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any, Literal

from handrail import values
from handrail.questions import ReviewerQuestion
from handrail.restoring import restore
from handrail.wire import Json

Status = Literal["pending", "accepted", "rejected", "expired", "cancelled"]


@dataclass(frozen=True)
class Handoff:
    """A handoff as it stands. It is never permission to act: only a `Decision` is."""

    id: str
    kind: str
    run_id: str
    status: Status
    url: str  # the reviewer's page
    due_at: datetime
    data: Json = field(repr=False)  # every field of the API's answer

    @property
    def stage(self) -> str | None:
        """The id of the stage that it waits at, where it has stages."""
        return self.data.get("stage")

    @property
    def stages(self) -> list[Json]:
        """Each stage's `id`, `team`, `status` and `by`."""
        return self.data.get("stages") or []

    @property
    def paused(self) -> bool:
        """A manager has paused its agent. Until that is lifted, an acceptance reads as pending."""
        return bool(self.data.get("paused"))

    @property
    def question(self) -> ReviewerQuestion | None:
        """The oldest of the reviewers' questions that has no answer."""
        return ReviewerQuestion.read(self.data)

    @property
    def correction(self) -> Json | None:
        """Where people have marked its decision as wrong: `by`, `at` and `reason`."""
        return self.data.get("correction")

    @classmethod
    def read(cls, data: Json) -> "Handoff":
        names = {name: data[name] for name in ("id", "kind", "run_id", "status", "url")}
        return cls(
            **names, due_at=datetime.fromisoformat(data["due_at"]), data=values.natural(data)
        )


@dataclass(frozen=True)
class Decision:
    """How a handoff ended, or that it has not. It is true only if it was accepted."""

    id: str
    status: Status
    outcome: str | None
    branch: str | None
    payload: Json  # as approved, edits included; empty unless accepted
    edits: Json
    answers: Json
    rationale: str | None
    by: list[str]
    condition: str | None
    candidate: int | str | None
    message: str
    url: str = field(repr=False)
    state: Any = field(repr=False)
    repeat: bool = False  # this key has resumed it before, so the action may have been taken
    stage: str | None = None
    stages: list[Json] = field(default_factory=list)
    question: ReviewerQuestion | None = None  # while pending: what a reviewer waits to be told
    used: bool = False  # an earlier delivery of the webhook took the approval
    attachments: list[str] = field(default_factory=list)  # the reviewers' files, for `download`

    @property
    def accepted(self) -> bool:
        return self.status == "accepted" and not self.used

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        return self.message

    @classmethod
    def read(cls, data: Json, sent: Any = None, *, decimals: bool = False) -> "Decision":
        """From an answer of /resume. The payload takes the Python types of what was `sent`."""
        decision, resume = data["decision"] or {}, data["resume"] or {}
        payload, sent = (resume["payload"], sent) if data["status"] == "accepted" else ({}, None)
        numbers: Callable[[Any], Any] = (lambda value: value) if decimals else values.natural
        repeat = bool(data.get("repeat"))
        message = _sentence(data["status"], decision, resume.get("branch") or "")
        return cls(
            id=data["id"],
            status=data["status"],
            outcome=decision.get("outcome"),
            branch=resume.get("branch"),
            payload=numbers(payload) if sent is None else restore(payload, sent),
            edits=numbers(decision.get("edits", {})),
            answers=numbers(decision.get("answers", {})),
            rationale=decision.get("rationale"),
            by=decision.get("by", []),
            condition=decision.get("condition"),
            candidate=decision.get("candidate"),
            message=message + _REPEAT * repeat,
            url=data["url"],
            state=numbers(resume.get("state")),
            repeat=repeat,
            stage=data.get("stage"),
            stages=data.get("stages") or [],
            question=ReviewerQuestion.read(data),
            attachments=decision.get("attachments", []),
        )

    @classmethod
    def already_used(cls, data: Json) -> "Decision":
        """From a read of an accepted handoff that has been resumed."""
        decision = cls.read(data | {"resume": {"payload": {}}, "repeat": True})
        return replace(decision, used=True, message=_REPEAT.strip())


@dataclass(frozen=True)
class Verdict:
    """The gate's answer to a tool call, a step or a delegation. It is true only if allowed."""

    id: str | None
    verdict: Literal["allow", "deny", "pending"]
    message: str
    arguments: Json = field(default_factory=dict)  # to run a tool with; empty unless allowed
    warnings: list[str] = field(default_factory=list)
    handoff: str | None = None
    decision: Decision | None = field(default=None, repr=False)
    code: str | None = None  # the gate's, such as `earned` or `granted`
    granted_by: str | None = None  # whose standing approval allowed it
    # Where an adapter has unwrapped the secrets in `arguments`: the same with them still marked.
    _wrapped: Json | None = field(default=None, repr=False, compare=False)

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    @property
    def edited(self) -> bool:
        return bool(self.decision and self.decision.edits)

    @property
    def answered(self) -> bool:
        """A person did the work in the tool's place: nothing runs, and `message` is the result."""
        return bool(self.decision) and not self.allowed

    @property
    def note(self) -> str:
        """What the model should read beside the result of an allowed call. Often empty."""
        spoke = self.decision and (self.edited or self.decision.rationale or self.decision.answers)
        return " ".join([self.message] * bool(spoke) + self.warnings)

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        return self.message

    @classmethod
    def read(cls, data: Json, arguments: Json | None = None) -> "Verdict":
        return cls(
            id=data["id"],
            verdict=data["verdict"],
            message=data["reason"],
            arguments=(arguments or {}) if data["verdict"] == "allow" else {},
            warnings=data["warnings"],
            handoff=data["handoff"],
            code=data.get("code"),
            granted_by=data.get("granted_by"),
        )


@dataclass(frozen=True)
class Delegation:
    """Work given to another role. It is true only if the gate allowed it."""

    id: str
    verdict: Literal["allow", "deny", "pending"]
    status: str
    message: str
    deliverable: Json | None
    data: Json = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "allow"

    @classmethod
    def read(cls, data: Json) -> "Delegation":
        names = ("id", "verdict", "status", "deliverable")
        message = data["cause"] or data["reason"]
        return cls(**{name: data[name] for name in names}, message=message, data=data)


@dataclass(frozen=True)
class Work:
    """An item of a role's inbox. It is offered again unless it is acknowledged in time."""

    id: str
    type: Literal["brief", "confirmation", "finding", "behavior"]
    role: str
    run_id: str | None
    ref: str | None  # the id of the delegation, tool call or finding
    body: Json
    lease: str = field(repr=False)

    @classmethod
    def read(cls, data: Json) -> "Work":
        return cls(**{part.name: data[part.name] for part in fields(cls)})


def id_of(record: object) -> str:
    """Wherever a call takes one of these records, it takes its id too."""
    return str(getattr(record, "id", record))


_REPEAT = " This approval has been given out before, so do not act on it a second time."
_NO_DECISION = {
    "pending": "No person has decided yet, so do not go ahead. The request is still in their"
    " queue, and the same request made again waits for the same decision.",
    "expired": "Nobody decided in time and the request expired. That is not an approval, so do"
    " not go ahead.",
    "cancelled": "The request was cancelled before anyone decided, so do not go ahead.",
}


def _sentence(status: Status, decision: Json, branch: str) -> str:
    if status in _NO_DECISION:
        return _NO_DECISION[status]
    rationale = values.dumps(decision["rationale"])
    if decision["outcome"] == "needs-info":
        return (
            f"A person needs more before they can decide: {rationale}. Do not go ahead. Find that"
            " out, then ask again."
        )
    if status == "rejected":
        return (
            f"A person rejected this: {rationale}. Do not go ahead, and do not send the same"
            " request again."
        )
    if decision["decision_origin"] == "fallback":
        parts = [
            f"Nobody decided in time, so the workflow's fallback '{decision['outcome']}' applies."
        ]
    elif decision["decision_origin"] == "earned":
        parts = ["This agent has earned spot checks, so this was accepted with no review."]
    elif decision["outcome"] == "approve":
        parts = ["A person approved this."]
    else:
        parts = [f"A person chose the outcome '{decision['outcome']}'."]
    if decision["edits"]:
        parts.append(
            f"They changed these values on purpose: {values.dumps(decision['edits'])}. Theirs"
            " replace yours, so do not try your original values again."
        )
    if decision["answers"]:
        parts.append(f"Their answers: {values.dumps(decision['answers'])}.")
    for pick in ("condition", "candidate"):
        if decision[pick] is not None:
            parts.append(f"They picked the {pick} {values.dumps(decision[pick])}.")
    if decision["rationale"]:
        parts.append(f"Their note: {rationale}.")
    if branch and not branch.startswith("tool:"):
        parts.append(f"The branch to take is '{branch}'.")
    return " ".join(parts)
