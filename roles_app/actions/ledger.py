"""What every action of a role shares: who acts, the run's lock, its entry and its audit event.

Locks are taken in one order: the run, a handoff, then the role. A call that a plan or a grant
allows is a hot call, so the role's lock is raw SQL, in one round trip with what is read under it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import new_salt, record, salted_hash
from handoffs.actions.idempotency import Attempt, key_reused
from handoffs.actions.locking import lock_run_and_read
from handoffs.domain import jsontext, pauses, run_ids
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Forbidden, Invalid, Refusal
from handoffs.models import Run
from handoffs.queries.pauses import Activity
from roles_app.gate import judge
from roles_app.gate.requests import InRole, ToolCall
from roles_app.gate.rulings import ALLOW, DENY, RUN_COMPLETED, Ruling, deny, judge_role, listed
from roles_app.models import Entry
from roles_app.queries.allowed_calls import find_call
from roles_app.queries.checks import request_of
from roles_app.queries.delegations import spawners
from roles_app.queries.specs import hold_query, spec_of
from roles_app.spec import Spec

RECORDED = Ruling(ALLOW, "recorded", "Recorded.")
HELD = deny(
    "held",
    "Handrail was restored from a backup, and allows nothing until an administrator releases it. "
    "Try again later.",
)
PAUSED = deny(pauses.CODE, pauses.DETAIL)
_PARTICIPLES = {"allow": "allowed", "deny": "denied", "pending": "pending"}


class DomainEvent(NamedTuple):
    name: str  # the audit event's type, such as `step.finished`
    entry: Entry


Listener = Callable[[DomainEvent, db.Batch], None]
_listeners: list[Listener] = []


def listen(listener: Listener) -> None:
    """Calls `listener` inside each action's transaction, with the run locked and its rows written.

    What it adds to the batch is saved with the action. It does not hear `tool.allowed`, which has
    no transaction to join.
    """
    _listeners.append(listener)


def lock_role(workflow: str, role: str, *reads: db.Call) -> list[db.Rows]:
    """`reads` run in the same round trip, and see what was committed during the wait."""
    return db.together(db.lock_query(f"{workflow}\n{role}"), *reads)[1:]


def _audit(
    batch: db.Batch,
    name: str,
    entry: Entry,
    actor: object,
    data: dict[str, Any],
    content: dict[str, Any] | None = None,
) -> None:
    about = "" if entry.coined else entry.subject
    data = {"id": entry.id, "role": entry.role, "name": about, "code": entry.code, **data}
    subject = run_ids.subject(entry.workflow, entry.run_id)
    record(name, actor=actor, subject=subject, data=data, content=content, batch=batch)


def rule(entry: Entry, ruling: Ruling) -> None:
    entry.verdict, entry.code, entry.reason = ruling.verdict, ruling.code, ruling.reason
    entry.warnings, entry.flags = list(ruling.warnings), list(ruling.flags)


class Work:
    """One transaction on one locked run."""

    def __init__(self, run: Run, *, paused: bool) -> None:
        self.run = run
        self.paused = paused  # whether a pause stops what it was opened for
        self.completed = run.completed_at is not None
        self.batch = db.Batch()
        self.now = clock.now()
        self.events: list[DomainEvent] = []

    def add(self, draft: "Draft", ruling: Ruling = RECORDED, name: str | None = None) -> Entry:
        draft.entry.at = self.now
        self.events.append(DomainEvent(draft.write(self.batch, ruling, name), draft.entry))
        return draft.entry

    def log(self, name: str, entry: Entry, *, actor: object, **data: Any) -> None:
        _audit(self.batch, name, entry, actor, data)
        self.events.append(DomainEvent(name, entry))

    def finish(self) -> None:
        self.batch.save()
        for event in self.events:
            for listener in _listeners:
                listener(event, self.batch)
        self.batch.save()


class _Refused(Exception):
    def __init__(self, draft: "Draft", refusal: Refusal) -> None:
        self.draft, self.refusal = draft, refusal


class Outdated(Exception):
    """A version was applied since this request arrived. Check it again, on that version."""

    def __init__(self, version_id: int) -> None:
        self.version_id = version_id


@contextmanager
def in_run(
    workflow: str, run_id: str, *doing: Activity, version_id: int | None = None
) -> Iterator[Work]:
    """With `version_id`, that version stays current throughout, or this raises Outdated."""
    reads = [each.question for each in doing] + ([hold_query(workflow)] if version_id else [])
    try:
        with transaction.atomic():
            run, answers = lock_run_and_read(workflow, run_id, *reads)
            if version_id and (today := answers.pop()[0][0]) != version_id:
                raise Outdated(today)
            work = Work(run, paused=any(paused for [(paused,)] in answers))
            yield work
            work.finish()
    except _Refused as refused:
        refusal, entry = refused.refusal, refused.draft.entry
        entry.handoff_id = entry.gate_id = entry.other_gates = None
        with in_run(workflow, run_id) as work:
            work.add(refused.draft, deny(refusal.code, refusal.detail))
        raise refusal from None


def acting_role(actor: AgentCaller, spec: Spec, named: str | None) -> str:
    if named:
        return named
    if len(actor.roles) == 1:
        return actor.roles[0]
    if spec.default_role in actor.roles:
        return str(spec.default_role)
    raise Invalid.one("role", f"This key holds several roles. Name one of: {listed(actor.roles)}.")


class Draft:
    """A request on its way to becoming an entry."""

    def __init__(
        self,
        type: str,
        subject: str,
        request: InRole,
        *,
        actor: AgentCaller,
        key: str | None,
        role: str | None = None,
        run_id: str | None = None,
        about: Entry | None = None,
    ) -> None:
        self.actor, self.spec = actor, spec_of(actor.version_id)
        self.role = request.role or role or acting_role(actor, self.spec, None)
        sent, id = request.model_dump(exclude_unset=True), clock.new_id()
        self.sent, about_id = sent, about.id if about else None
        meant = key and [request.model_dump(exclude_defaults=True), about_id, run_id]
        self.attempt = Attempt(actor, type, key, meant)
        # Repeats that race must name one run, or the losers would leave empty ones behind.
        fresh = jsontext.fingerprint([actor.id, type, key])[:32] if key else id.hex
        self.run_id: str = about.run_id if about else sent.get("run_id") or run_id or f"run-{fresh}"
        self.entry = Entry(
            id=id,
            at=clock.now(),
            workflow=actor.workflow,
            run_id=self.run_id,
            version_id=actor.version_id,
            agent_id=actor.id,
            agent_name=actor.name,
            role=self.role if self.role in actor.roles or self.role in self.spec.roles else "",
            type=type,
            subject=subject,
            about=about_id,
            salt=new_salt(),
            request=jsontext.dumps(sent),
        )
        self._parent = request.parent if isinstance(request, ToolCall) else None
        if isinstance(request, ToolCall) and self.role not in actor.roles:
            self._act_as_spawner(request)

    def _act_as_spawner(self, call: ToolCall) -> None:
        """Makes a built-in role's tool call that of the role which spawned it.

        If this key spawned it in several roles, the call may be any of theirs. So it is that of
        one who denies it, or of the only one who restricts it. Otherwise `begin` refuses it.
        """
        parents = spawners(self.actor, self.role, self.run_id, self._parent)
        if parents[1:]:
            rulings = {role: judge(self.spec, role, call) for role in parents}
            denying = [role for role in parents if rulings[role].verdict == DENY]
            restricting = [
                role for role in parents if rulings[role].verdict != ALLOW or rulings[role].meters
            ]
            parents = denying[:1] or restricting or parents[:1]
        if len(parents) == 1:
            self.entry.sub_agent = self.role
            self.entry.role = self.role = parents[0]

    def begin(self, rejoined: Callable[[], Entry | None] = lambda: None) -> Entry | None:
        """First thing under the run's lock: the earlier entry that this repeats or rejoins."""
        is_call = self.entry.type == Entry.Type.TOOL
        if is_call and (allowed := self._allowed_earlier()):
            return allowed
        if earlier := self.attempt.earlier():
            return _repeated(earlier)
        if self.role not in self.actor.roles:
            self._require_spawned()
        equal = rejoined()
        if is_call and not equal:
            return None  # where its key is kept depends on its verdict
        if earlier := self.attempt.reserve((equal or self.entry).id):
            return _repeated(earlier)
        return equal

    def _allowed_earlier(self) -> Entry | None:
        """Locks a tool call's key, and finds the call that was allowed under it."""
        if not (key := self.attempt.key_hash):
            return None
        db.lock(key)
        if (earlier := find_call(key=key)) and _meant(_unerased(earlier)) != _meant(self.entry):
            raise key_reused()
        return earlier

    def _require_spawned(self) -> None:
        parents = spawners(self.actor, self.role, self.run_id, self._parent)
        if not parents:
            detail = f"This key does not hold the role '{self.role}'."
            detail += f" It holds: {listed(self.actor.roles)}."
            self.refuse(Forbidden("role_not_held", detail))
        if self.entry.type == Entry.Type.TOOL:
            detail = (
                f"The roles {listed(parents)} have each spawned '{self.role}', and each restricts "
                "this call. Send the delegation's id as `parent`, or wait until only one is open."
            )
            self.refuse(Conflict("parent_needed", detail))

    def require_standing(self, work: Work) -> None:
        """For an action that answers with an error, where a check would answer with a denial."""
        if denial := judge_role(self.spec, self.role, completed=work.completed):
            error = Conflict if denial is RUN_COMPLETED else Forbidden
            self.refuse(error(denial.code, denial.reason))

    def refuse(self, refusal: Refusal) -> NoReturn:
        """Inside `in_run`: undoes the action, records the attempt, and raises `refusal`."""
        raise _Refused(self, refusal)

    def write(self, batch: db.Batch, ruling: Ruling, name: str | None = None) -> str:
        entry = self.entry
        rule(entry, ruling)
        name = name or f"{entry.type}.{_PARTICIPLES[entry.verdict]}"
        batch.insert(entry)
        extras = {
            "flags": entry.flags,
            "sub_agent": entry.sub_agent,
            "handoff": entry.handoff_id,
            "gate": entry.gate_id,
            "other_gates": entry.other_gates,
            "owes": entry.owes,
            "granted_by": entry.person if entry.code == "granted" else None,
        }
        data: dict[str, Any] = {field: value for field, value in extras.items() if value}
        data["digest"], content = salted_hash(entry.salt, entry.request or ""), None
        entry.coined = bool(entry.subject) and entry.subject not in self.spec.names
        if entry.coined:
            data["name_digest"] = salted_hash(entry.salt, entry.subject)
            # A handoff shows the name already, and erasing it would not reach this copy.
            content = None if entry.handoff_id else {"name": entry.subject}
        _audit(batch, name, entry, self.actor, data, content)
        return name

    def equal_to(self, *parts: Any, hash: Callable[[Any], str] = jsontext.value_fingerprint) -> str:
        """Equal for this agent's equal requests in this role and run."""
        return hash([self.actor.id, self.role, self.run_id, self.entry.type, *parts])


def _meant(call: Entry) -> str:
    return jsontext.fingerprint(request_of(call, ToolCall).model_dump(exclude_defaults=True))


def _repeated(id: UUID) -> Entry:
    return _unerased(Entry.objects.get(id=id))


def _unerased(entry: Entry) -> Entry:
    """Once a request is erased, nothing shows that a repeat asks for the same thing."""
    if entry.request is None:
        message = "The request that used this key has been erased. Use a new key."
        raise Invalid.one("Idempotency-Key", message, code="idempotency_key_reused")
    return entry


def deny_while_held(draft: Draft) -> Entry:
    """After a restore, the spec and the keys may be out of date. It takes no idempotency key."""
    with in_run(draft.entry.workflow, draft.run_id) as work:
        return work.add(draft, HELD)


def add_result(entry: Entry, result: Any) -> str:
    """Stores what an agent reports of an entry, and returns its hash for the audit log."""
    entry.salt = entry.salt or new_salt()
    entry.result = jsontext.dumps(result)
    return salted_hash(entry.salt, entry.result)
