"""A run's provenance: each step, tool call, delegation and handoff, and who answers for it."""

from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Case, Q, When

from handoffs.domain import jsontext, run_ids
from handoffs.domain.callers import AgentCaller, Caller
from handoffs.domain.errors import Invalid, NotFound
from handoffs.domain.kinds import REVIEW
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.models import Handoff, Kind, Run, Workflow
from handoffs.queries.handoffs import can_see, visible
from handoffs.queries.pauses import covered_by_any
from roles_app.gate.rulings import ALLOW
from roles_app.gate.steps import INVENTED
from roles_app.models import Delegation, Entry
from roles_app.queries.allowed_calls import as_entries, calls_of
from roles_app.queries.checks import sent
from roles_app.queries.history import history_of
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import applied, current_spec, spec_of

PAGE_SIZE = 200


class Provenance(NamedTuple):
    records: list[dict[str, Any]]  # oldest first
    next: str | None


def only_entry(run: Run, type: str) -> Entry | None:
    """Its task, or its completion."""
    own = Entry.objects.filter(workflow=run.workflow, run_id=run.key)
    return own.filter(type=type, verdict=ALLOW).first()


def get_run(caller: Caller, run_id: str, workflow: str | None = None) -> Run:
    """For those who have a part in it, and for the managers."""
    if isinstance(caller, AgentCaller):
        names = [caller.workflow] if workflow in (None, caller.workflow) else []
    else:
        names = [workflow] if workflow else list(Workflow.objects.values_list("name", flat=True))
    ids = [run_id, *(run_ids.erased(name, run_id) for name in names)]
    found = Run.objects.filter(workflow__in=names, key__in=ids).order_by("id")
    # An erased run is found by its old id, until that is used again.
    runs = list({run.workflow: run for run in found if _sees(caller, run)}.values())
    if runs[1:]:
        raise Invalid.one("workflow", "Several workflows have a run with this id. Name one.")
    if not runs:
        raise NotFound("run")
    return runs[0]


def _sees(caller: Caller, run: Run) -> bool:
    own = Q(workflow=run.workflow, run_id=run.key)
    if not isinstance(caller, AgentCaller):
        return caller.is_manager or visible(caller).filter(own).exists()
    roles = live_roles(caller)
    return bool(roles) and (
        spec_of(caller.version_id).completion_owner in roles
        or Entry.objects.filter(own, agent=caller.id, role__in=roles).exists()
        or calls_of(run).filter(agent=caller.id, role__in=roles).exists()
        or Delegation.objects.filter(own, to__in=roles, entry__verdict=ALLOW).exists()
        or visible(caller).filter(own).exists()
    )


def run_document(
    run: Run, caller: Caller, *, after: UUID | None = None, limit: int = PAGE_SIZE
) -> dict[str, Any]:
    debts = history_of(run.workflow, run.key).debts(current_spec(run.workflow))
    page = provenance(run, caller, after=after, limit=limit)
    return {
        "run_id": run.key,
        "workflow": run.workflow,
        "status": "completed" if run.completed_at else "open",
        "started_at": run.started_at,
        "completed_at": run.completed_at,
        "task": _written(run, caller, Entry.Type.TASK, "task"),
        "result": _written(run, caller, Entry.Type.COMPLETION, "result"),
        "owes": list(dict.fromkeys(debt.kind for debt in debts)),
        "records": page.records,
        "next": page.next,
    }


def _written(run: Run, caller: Caller, type: str, field: str) -> Any:
    """Any agent can get a part in a run by naming it, so that alone shows it no content."""
    if (entry := only_entry(run, type)) is None:
        return None
    if isinstance(caller, AgentCaller):
        spec = spec_of(caller.version_id)
        may_read = caller.id == entry.agent_id or any(
            role == spec.completion_owner or entry.role in spec.roles[role].reads
            for role in live_roles(caller)
        )
    else:
        may_read = caller.is_manager
    return sent(entry).get(field) if may_read else None


def provenance(
    run: Run,
    reader: Caller,
    *,
    after: UUID | None = None,
    limit: int = PAGE_SIZE,
    entries: Q | None = None,
    handoffs: Q | None = None,
    calls: Q | None = None,
) -> Provenance:
    """It holds no arguments, facts, briefs or payloads. Ids sort by age, in all three tables."""
    later = Q(id__gt=after) if after else Q()
    own = Q(workflow=run.workflow, run_id=run.key) & later
    allowed = calls_of(run).filter(later, calls or Q()).order_by("id")[: limit + 1]
    done = Entry.objects.filter(own, entries or Q()).select_related("handoff", "delegation")
    # A call's arguments may be a megabyte, and only a step's request is read here.
    steps = Case(When(type=Entry.Type.STEP, then="request"))
    done = done.defer("request").annotate(step_request=steps)
    hidden = Q(kind__startswith=REVIEW) if isinstance(reader, AgentCaller) else Q()
    asked = list(
        Handoff.objects.filter(own, handoffs or Q()).exclude(hidden).order_by("id")[: limit + 1]
    )
    kinds = Kind.objects.filter(id__in={handoff.definition_id for handoff in asked})
    versions = dict(kinds.values_list("id", "version"))
    records = [
        *(_entry_record(e, e.step_request, reader) for e in done.order_by("id")[: limit + 1]),
        *(_entry_record(call, None, reader) for call in as_entries(allowed, requests=False)),
        *(_handoff_record(handoff, versions[handoff.definition_id]) for handoff in asked),
    ]
    if isinstance(reader, AgentCaller):
        _hold_back(run, records)
    records.sort(key=lambda record: record["id"])
    return Provenance(records[:limit], records[limit - 1]["id"].hex if records[limit:] else None)


def _hold_back(run: Run, records: list[dict[str, Any]]) -> None:
    """To an agent, an unused acceptance under a pause reads as pending."""
    accepted = [record for record in records if record["status"] == ACCEPTED]
    if accepted and (paused := covered_by_any(run.workflow)):
        unused = Handoff.objects.filter(
            paused, id__in=[r["handoff"] for r in accepted], awaited=True
        )
        ids = set(unused.values_list("id", flat=True))
        for record in accepted:
            if record["handoff"] in ids:
                record.update(status=PENDING, ended_at=None)


def _accountable(version_id: int, role: str) -> str:
    found = spec_of(version_id).roles.get(role)
    return found.attribution if found else "agent"


def _entry_record(entry: Entry, step_request: str | None, reader: Caller) -> dict[str, Any]:
    """A reviewer is shown what was done and who answers for it, and not what agents wrote."""
    trusted = isinstance(reader, AgentCaller) or reader.is_manager
    # An invented step's name is its anomaly's payload.
    named = trusted or entry.code != INVENTED or (entry.handoff and can_see(reader, entry.handoff))
    asked = jsontext.loads(step_request) if step_request and trusted else {}
    handoff = None if entry.is_anomaly else entry.handoff
    delegation = getattr(entry, "delegation", None) if entry.type == Entry.Type.DELEGATION else None
    decided = handoff is not None and handoff.outcome is not None
    status = delegation.status if delegation else handoff.status if handoff else None
    result = jsontext.loads(entry.result) if entry.result else {}
    origin = handoff.origin if handoff and decided else None
    return {
        "id": entry.id,
        "type": entry.type,
        "at": entry.at,
        "name": entry.subject if named else "",
        "role": entry.sub_agent or entry.role,
        "spawned_by": entry.role if entry.sub_agent else None,
        "agent": entry.agent_name,
        "spec_version": applied(entry.version_id).number,
        "verdict": entry.verdict,
        "code": entry.code,
        "status": status,
        "flags": entry.flags,
        "decision_origin": origin or entry.origin,
        **({"granted_by": entry.person} if entry.origin == "granted" else {}),
        "accountable": "human"
        if entry.person and entry.origin != "granted"
        else _accountable(entry.version_id, entry.role),
        "by": handoff.voters if handoff and decided else [],
        "handoff": entry.handoff_id,
        "gate": entry.gate_id,
        "other_gates": entry.other_gates or [],
        "about": delegation.parent_id if delegation else entry.about,
        "branch": entry.branch,
        "owes": entry.owes,
        "inputs_ref": asked.get("inputs_ref"),
        "outputs_ref": result.get("outputs_ref") if trusted else None,
        "ok": handoff.result_ok if handoff else result.get("ok"),
        "ended_at": delegation.ended_at if delegation else entry.finished_at,
    }


def _handoff_record(handoff: Handoff, version_id: int) -> dict[str, Any]:
    anomaly = handoff.hooked and handoff.kind == "anomaly"
    attribution = _accountable(version_id, handoff.role)
    return {
        "id": handoff.id,
        "type": "handoff",
        "at": handoff.opened_at,
        "name": handoff.kind,
        "role": handoff.role,
        "spawned_by": None,
        "agent": handoff.agent_name,
        "spec_version": handoff.spec_version,
        "verdict": None,
        "code": handoff.outcome,
        "status": handoff.status,
        "flags": [],
        "decision_origin": "escalation" if anomaly else handoff.origin or "agent",
        "accountable": "human" if handoff.decided_by else attribution,
        "by": handoff.voters if handoff.outcome else [],
        "handoff": handoff.id,
        "gate": None,
        "other_gates": [],
        "about": handoff.revises_id,
        "branch": handoff.branch,
        "owes": [],
        "inputs_ref": None,
        "outputs_ref": None,
        "ok": handoff.result_ok,
        "ended_at": handoff.ended_at,
    }
