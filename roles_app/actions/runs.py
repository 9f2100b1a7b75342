"""Starting a run, and ending it."""

from collections.abc import Iterator

from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import MOST_ERRORS, Conflict, FieldError, Forbidden, NotFound
from handoffs.domain.kinds import REVIEW
from handoffs.domain.states import PENDING
from handoffs.models import Handoff, Run
from roles_app.actions.ledger import Draft, Work, in_run
from roles_app.gate.requests import Completion, RunStart
from roles_app.models import Entry
from roles_app.queries.checks import sent
from roles_app.queries.delegations import under_way
from roles_app.queries.history import history_of
from roles_app.queries.roles import live_roles
from roles_app.queries.runs import only_entry
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec


def start_run(request: RunStart, *, actor: AgentCaller, key: str | None = None) -> tuple[Run, bool]:
    """The run, and whether this call gave it its task."""
    role = _likely_role(actor)
    draft = Draft(Entry.Type.TASK, "", request, actor=actor, key=key, role=role)
    with in_run(actor.workflow, draft.run_id) as work:
        if draft.begin(lambda: _equal(work, draft, "task", request.task)):
            return work.run, False
        draft.require_standing(work)
        if only_entry(work.run, Entry.Type.TASK):
            raise Conflict("already_started", "This run has been started. Use a new run_id.")
        work.add(draft, name="run.started")
        return work.run, True


def _likely_role(actor: AgentCaller) -> str:
    """A run is the whole team's, so a key with several roles need not name one."""
    spec, roles = spec_of(actor.version_id), live_roles(actor) or list(actor.roles)
    return min(
        roles, key=lambda r: (r != spec.completion_owner, r != spec.default_role), default=""
    )


def _equal(work: Work, draft: Draft, field: str, value: object) -> Entry | None:
    entry = only_entry(work.run, draft.entry.type)
    if entry is None or entry.agent_id != draft.actor.id or entry.request is None:
        return None
    return entry if jsontext.same(sent(entry).get(field), value) else None


def complete_run(
    run_id: str, request: Completion, *, actor: AgentCaller, key: str | None = None
) -> Run:
    if not Run.objects.filter(workflow=actor.workflow, key=run_id).exists():
        raise NotFound("run")
    role = _likely_role(actor)
    draft = Draft(
        Entry.Type.COMPLETION, "", request, actor=actor, key=key, role=role, run_id=run_id
    )
    owner = draft.spec.completion_owner
    with in_run(actor.workflow, run_id) as work:
        if draft.begin(lambda: _equal(work, draft, "result", request.result)):
            return work.run
        if owner not in (None, draft.role):
            detail = f"Only the role '{owner}' decides that a run is complete."
            draft.refuse(Forbidden("not_completion_owner", detail))
        draft.require_standing(work)
        if errors := list(_open_work(work, draft.spec))[:MOST_ERRORS]:
            detail = " ".join(["This run has open work.", *(e.message for e in errors[:5])])
            draft.refuse(Conflict("work_open", detail, errors))
        work.run.completed_at = work.now
        work.run.save(update_fields=["completed_at"])
        work.add(draft, name="run.completed")
        return work.run


def _open_work(work: Work, spec: Spec) -> Iterator[FieldError]:
    own = {"workflow": work.run.workflow, "run_id": work.run.key}
    # An anomaly is a question about the spec, and many runs share it.
    pending = Handoff.objects.filter(**own, status=PENDING).exclude(hooked=True, kind="anomaly")
    pending = pending.exclude(kind__startswith=REVIEW)
    for id, kind in pending.values_list("id", "kind")[:MOST_ERRORS]:
        yield FieldError("handoffs", f"The handoff {id} ({kind}) is pending: wait, or cancel it.")
    delegations = under_way(work.now).filter(**own).values_list("entry", "role", "to")
    for id, role, to in delegations[:MOST_ERRORS]:
        message = f"The delegation {id} to '{to}' is open: wait, or '{role}' may cancel it."
        yield FieldError("delegations", message)
    unconfirmed = Entry.objects.filter(**own, expires_at__gt=work.now)
    for id in unconfirmed.values_list("id", flat=True)[:MOST_ERRORS]:
        yield FieldError("tool_calls", f"The tool call {id} awaits its confirmation.")
    history = history_of(work.run.workflow, work.run.key)
    for kind in dict.fromkeys(debt.kind for debt in history.debts(spec, or_refused=True)):
        yield FieldError("owes", f"It owes the handoff '{kind}': a person must answer it.")
    for step in history.unreported(spec, or_refused=True):
        yield FieldError("steps", f"The step '{step}' has yet to report its result.")
