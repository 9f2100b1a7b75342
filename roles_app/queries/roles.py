"""Which roles a key may act in."""

from handoffs.domain.callers import AgentCaller
from roles_app.gate.rulings import judge_role
from roles_app.queries.specs import spec_of


def live_roles(actor: AgentCaller) -> list[str]:
    """Those of its roles that the current spec still gives to agents."""
    spec = spec_of(actor.version_id)
    return [role for role in actor.roles if judge_role(spec, role) is None]
