"""Agents and their keys. A role is only a name here: the caller checks it against the spec."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from handoffs import clock
from handoffs.account_actions.rights import Actor, as_admin
from handoffs.account_actions.tokens import issue_key, record_key, revoke_keys
from handoffs.accounts import cleaning, queries
from handoffs.accounts.models import Agent
from handoffs.actions.approvals import review_unused
from handoffs.actions.audit import record
from handoffs.domain.errors import Conflict, Invalid, NotFound

MOST_OVERLAP_HOURS = 30 * 24


def add_agent(name: str, *, workflow: str, roles: Sequence[str], actor: Actor) -> tuple[Agent, str]:
    """Returns the agent and its key, which cannot be read again."""
    name = cleaning.line(name, "name", required=True)
    with as_admin(actor):
        if Agent.objects.filter(workflow=workflow, name__iexact=name).exists():
            message = f"{workflow} has an agent called {name}. Rotate its key, or use another name."
            raise Invalid.one("name", message, code="exists")
        agent = Agent.objects.create(name=name, workflow=workflow, roles=list(roles))
        record("agent.added", actor=actor, subject=agent.subject, data={"roles": agent.roles})
        return agent, issue_key(agent, actor=actor)


@contextmanager
def changing_agent(id: int, actor: Actor) -> Iterator[Agent]:
    with as_admin(actor):
        agent = Agent.objects.filter(id=id).first()
        if agent is None:
            raise NotFound("agent")
        yield agent


def set_roles(id: int, roles: Sequence[str], *, actor: Actor) -> None:
    with changing_agent(id, actor) as agent:
        if set(roles) != set(agent.roles):
            data = {"from": agent.roles, "roles": list(roles)}
            agent.roles = list(roles)
            agent.save(update_fields=["roles"])
            record("agent.roles_changed", actor=actor, subject=agent.subject, data=data)


def rotate_key(id: int, *, actor: Actor, overlap_hours: int = 0) -> str:
    """Returns a new key. The old ones work for `overlap_hours` more, to give time to deploy it."""
    if not 0 <= overlap_hours <= MOST_OVERLAP_HOURS:
        raise Invalid.one("overlap_hours", f"Choose from 0 to {MOST_OVERLAP_HOURS} hours.")
    with changing_agent(id, actor) as agent:
        if not agent.is_active:
            raise Conflict("deactivated", f"{agent.name} is deactivated. Reactivate it first.")
        until = clock.now() + timedelta(hours=overlap_hours)
        for key in queries.live_keys().filter(agent=agent):
            if not overlap_hours:
                revoke_keys([key], actor=actor)
            elif key.expires_at is None or key.expires_at > until:
                key.expires_at = until
                key.save(update_fields=["expires_at"])
                record_key("expiry_set", key, actor)
        return issue_key(agent, actor=actor)


def revoke_key(id: int, key_id: int, *, actor: Actor) -> None:
    with changing_agent(id, actor) as agent:
        key = agent.keys.filter(id=key_id).first()
        if key is None:
            raise NotFound("key")
        revoke_keys([key], actor=actor)


def deactivate_agent(id: int, *, actor: Actor) -> None:
    """Revokes its keys, ends its pending handoffs and voids its unused approvals."""
    with changing_agent(id, actor) as agent:
        if agent.is_active:
            agent.is_active = False
            agent.save(update_fields=["is_active"])
            record("agent.deactivated", actor=actor, subject=agent.subject)
            revoke_keys(queries.live_keys().filter(agent=agent), actor=actor)
    # After the commit, so that a long backlog does not delay the revocation.
    review_unused(agent=id, actor=actor)


def reactivate_agent(id: int, *, actor: Actor) -> str:
    """Returns a new key. It must ask again for whatever it had asked before."""
    with changing_agent(id, actor) as agent:
        if agent.is_active:
            raise Conflict("active", f"{agent.name} is active already. Rotate its key instead.")
        agent.is_active, agent.reactivated_at = True, clock.now()
        agent.save(update_fields=["is_active", "reactivated_at"])
        record("agent.reactivated", actor=actor, subject=agent.subject)
        key = issue_key(agent, actor=actor)
    review_unused(agent=id, actor=actor)
    return key
