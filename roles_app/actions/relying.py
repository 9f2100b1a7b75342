"""The acceptances that a tool call took before it waited for people or for a supervisor.

They can be withdrawn until the call's own approval is used.
"""

from handoffs.actions.approvals import rely_on_approval
from handoffs.domain.callers import AgentCaller
from handoffs.domain.requirements import SPEC_CHANGED, Void
from handoffs.models import Handoff
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import DENY
from roles_app.gate.tools import waits_for_debts
from roles_app.models import Entry
from roles_app.queries.checks import request_of, tool_document
from roles_app.queries.owed import owed_by
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec

_TAKEN_BACK = "People have taken back an acceptance that this call relied on. Ask again."


def lock_acceptances(entry: Entry) -> list[Handoff]:
    """Before the call is judged again, so that no withdrawal comes between that and its use."""
    taken = Handoff.objects.filter(id__in=entry.other_gates or ()).order_by("id")
    return list(taken.select_for_update(no_key=True))


def require_not_taken_back(entry: Entry, acceptances: list[Handoff]) -> None:
    """A call that has since been sent to a handoff's own team no longer relies on it."""
    for each in (each for each in acceptances if each.kind not in entry.owes):
        if each.corrected_at or (each.withdrawn_at and each.withdrawn_at > entry.at):
            raise Void(SPEC_CHANGED, _TAKEN_BACK)


def rely_on_acceptances(spec: Spec, entry: Entry, call: ToolCall, *, actor: object) -> None:
    if entry.other_gates and waits_for_debts(spec, entry.role, call.tool):
        for id in owed_by(spec, entry, call).uses:
            rely_on_approval(id, actor=actor)


def use_confirmation(entry: Entry, *, actor: AgentCaller) -> None:
    """At its resume or its result. One that is void lets nothing run, and so uses nothing."""
    if entry.other_gates and tool_document(entry, actor)["verdict"] != DENY:
        spec = spec_of(actor.version_id)
        rely_on_acceptances(spec, entry, request_of(entry, ToolCall), actor=actor)
