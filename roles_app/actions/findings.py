"""A finding: a role needs more than it may do, and says so upwards."""

from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Invalid
from handoffs.domain.states import Priority
from roles_app.actions.asking import ask_a_person
from roles_app.actions.inbox import post_item
from roles_app.actions.ledger import Draft, Work, in_run
from roles_app.gate.requests import Finding
from roles_app.gate.rulings import ALLOW, Ruling, listed
from roles_app.models import Entry, InboxItem
from roles_app.queries.delegations import working_on

_PRIORITIES: dict[str | None, Priority] = {"critical": "urgent", "high": "high", "low": "low"}


def send_finding(
    finding: Finding, *, actor: AgentCaller, key: str | None = None
) -> tuple[Entry, bool]:
    """The entry, whose subject is the role that it went to or else blank, and whether it is new."""
    draft = Draft(Entry.Type.FINDING, "", finding, actor=actor, key=key)
    entry = draft.entry
    with in_run(actor.workflow, draft.run_id) as work:
        if earlier := draft.begin():
            return earlier, False
        draft.require_standing(work)
        said = finding.model_dump(exclude_none=True, exclude={"role", "run_id", "to"})
        to = _named(draft, finding.to) if finding.to else _orchestrator(work, draft)
        if to and not draft.spec.roles[to].human:
            entry.subject, reason = to, f"Sent to the role '{to}'."
            post_item(
                work.batch,
                workflow=actor.workflow,
                role=to,
                type=InboxItem.Type.FINDING,
                run_id=draft.run_id,
                ref=entry.id,
                body={"from": draft.role, **said},
            )
        else:
            reason = "There is no orchestrator above this role, so it was sent to a person."
            if to:
                said["to"], reason = to, f"'{to}' is a person's role, so it was sent to oversight."
            priority = _PRIORITIES.get(finding.severity, "normal")
            try:
                ask_a_person(draft.spec.finding_kind, entry, said, actor=actor, priority=priority)
            except Conflict as refusal:
                draft.refuse(refusal)
        return work.add(draft, Ruling(ALLOW, "sent", reason), "finding.sent"), True


def _named(draft: Draft, to: str) -> str:
    """A finding only goes up. Otherwise it would be a way to give work with no edge."""
    above = [
        role.id
        for role in draft.spec.roles.values()
        if role.id != draft.role
        and (role.human or role.tier == "orchestrator" or draft.role in role.targets)
    ]
    if to not in above:
        message = f"A finding goes to a role above yours: {listed(above)}. Or leave `to` out."
        raise Invalid.one("to", message)
    return to


def _orchestrator(work: Work, draft: Draft) -> str | None:
    """The nearest one that this role's work came from, or else one that could give it work."""
    roles = draft.spec.roles
    above = [id for id, role in roles.items() if role.tier == "orchestrator" and not role.human]
    delegation = working_on(work.run.workflow, work.run.key, draft.role, work.now)
    while delegation:
        if delegation.role in above and delegation.role != draft.role:
            return delegation.role
        delegation = delegation.parent
    if draft.role in above:
        return None
    return min(above, key=lambda id: draft.role not in roles[id].targets, default=None)
