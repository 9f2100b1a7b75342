"""Which roles a key may act in."""

from handoffs.domain.callers import AgentCaller
from roles_app.gate.rulings import judge_role
from roles_app.models import Delegation
from roles_app.queries.specs import spec_of


def live_roles(actor: AgentCaller) -> list[str]:
    """Those of its roles that the current spec still gives to agents."""
    spec = spec_of(actor.version_id)
    return [role for role in actor.roles if judge_role(spec, role) is None]


def holds(actor: AgentCaller, role: str, run_id: str) -> bool:
    """A built-in role has no key: whoever spawned it acts for it, while that work is open."""
    if role in actor.roles:
        return True
    found = spec_of(actor.version_id).roles.get(role)
    if found is None or not found.built_in:
        return False
    return Delegation.objects.filter(
        workflow=actor.workflow,
        run_id=run_id,
        to=role,
        status=Delegation.Status.OPEN,
        role__in=live_roles(actor),
        entry__agent=actor.id,
    ).exists()
