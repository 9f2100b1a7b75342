"""Which roles an agent may be given. That takes the spec, which `handoffs` knows nothing of."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction

from handoffs.account_actions import agents
from handoffs.account_actions.endpoints import add_endpoint, set_callback_prefix
from handoffs.account_actions.rights import Actor
from handoffs.accounts.models import Agent
from handoffs.domain.errors import FieldError, Invalid
from handoffs.models import Workflow
from roles_app.queries import specs
from roles_app.spec import Spec


class Enrolled(NamedTuple):
    agent: Agent
    key: str
    webhook_secret: str | None


@transaction.atomic
def enrol_agent(
    name: str,
    *,
    workflow: str,
    roles: Sequence[str] = (),
    webhook: str = "",
    callback_prefix: str = "",
    actor: Actor,
) -> Enrolled:
    """`roles` may be left out where the workflow has one agent role."""
    roles = _allowed(current_spec(workflow), roles)
    agent, key = agents.add_agent(name, workflow=workflow, roles=roles, actor=actor)
    secret = add_endpoint(agent.id, webhook, actor=actor)[1] if webhook else None
    if callback_prefix:  # one secret signs both, so that there is only one to hand over
        secret = set_callback_prefix(agent.id, callback_prefix, actor=actor, secret=secret)
    return Enrolled(agent, key, secret)


def change_roles(agent: Agent, roles: Sequence[str], *, actor: Actor) -> None:
    agents.set_roles(agent.id, _allowed(current_spec(agent.workflow), roles), actor=actor)


def current_spec(workflow: str) -> Spec:
    known = workflow_names()
    if workflow not in known:
        advice = f"Choose from {', '.join(known)}." if known else "Apply its spec first."
        raise Invalid.one("workflow", f"There is no workflow called {workflow}. {advice}")
    return specs.current_spec(workflow)


def workflow_names() -> list[str]:
    return list(Workflow.objects.order_by("name").values_list("name", flat=True))


def _allowed(current: Spec, roles: Sequence[str]) -> list[str]:
    choices = current.agent_roles
    advice = f"Choose from {', '.join(choices)}." if choices else "It has no role for an agent."
    if not roles:
        if len(choices) != 1:
            raise Invalid.one("roles", f"Say which roles of {current.workflow} it holds. {advice}")
        return list(choices)
    errors = []
    for role in roles:
        if role not in current.roles:
            errors.append(FieldError("roles", f"{current.workflow} has no role {role}. {advice}"))
        elif current.roles[role].human:
            message = f"{role} is a person's role (attribution: human), so no key can hold it."
            errors.append(FieldError("roles", message))
    if errors:
        raise Invalid(errors)
    return list(dict.fromkeys(roles))
