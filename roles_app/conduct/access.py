"""Who may read a workflow's rules, and who may set its agents to work."""

from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.errors import Invalid, NotFound
from handoffs.models import Workflow
from roles_app.queries.roles import live_roles
from roles_app.queries.specs import Applied, applied, current
from roles_app.spec import Role, Spec


def works_in(person: Person, spec: Spec) -> bool:
    return person.is_manager or not person.teams.isdisjoint(spec.teams)


def may_read(person: Person, spec: Spec) -> bool:
    """Administrators apply specs, so they may read them. That shows them no run."""
    return person.is_admin or works_in(person, spec)


def workflows_for(caller: Caller, name: str | None = None) -> list[Applied]:
    """The current version of each workflow that the caller may read, or of the one named."""
    if isinstance(caller, AgentCaller):
        found = [applied(caller.version_id)] if name in (None, caller.workflow) else []
    elif name is None:
        ids = Workflow.objects.exclude(current=None).order_by("name").values_list("current")
        return [each for (id,) in ids if may_read(caller, (each := applied(id)).spec)]
    else:
        found = [each for each in [current(name)] if may_read(caller, each.spec)]
    if not found:
        raise NotFound("workflow")
    return found


def _knows(caller: Caller, spec: Spec, role: str) -> bool:
    """A key reads its own roles, and those that it may delegate to, for it may have to run them."""
    if not isinstance(caller, AgentCaller):
        return role in spec.roles
    return any(role == own or role in spec.roles[own].targets for own in live_roles(caller))


def find_role(caller: Caller, role: str, workflow: str | None = None) -> tuple[Applied, Role]:
    having = [each for each in workflows_for(caller, workflow) if _knows(caller, each.spec, role)]
    if not having:
        raise NotFound("role")
    if having[1:]:
        raise Invalid.one("workflow", "Several workflows have this role. Name one.")
    return having[0], having[0].spec.roles[role]
