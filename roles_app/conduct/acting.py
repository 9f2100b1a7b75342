"""What announcing an event and recording a metric share."""

from collections.abc import Sequence

from handoffs.actions.locking import lock_run
from handoffs.domain import run_ids
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Forbidden
from roles_app.gate.rulings import judge_role
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import spec_of


def roles_meant(actor: AgentCaller, named: str | None) -> Sequence[str]:
    """The role that the request names, or else all that the key may act in."""
    if named and named not in actor.roles:
        raise Forbidden("role_not_held", f"This key does not hold the role '{named}'.")
    roles = [named] if named else live_roles(actor) or actor.roles
    if denial := judge_role(spec_of(actor.version_id), roles[0] if roles else ""):
        raise Forbidden(denial.code, denial.reason)
    return roles


def join_run(workflow: str, run_id: str | None, *, otherwise: str) -> str:
    """Locks the run, if there is one, and gives the subject by which erasure finds its events."""
    if run_id is None:
        return otherwise
    lock_run(workflow, run_id)
    return run_ids.subject(workflow, run_id)
