"""Deploy tokens, each of which can apply the spec of one workflow and do nothing else."""

import secrets
from datetime import timedelta

from handoffs import clock
from handoffs.account_actions.rights import Actor, as_admin
from handoffs.account_actions.tokens import TOKEN_DAYS, require_lifetime
from handoffs.accounts import cleaning
from handoffs.accounts.deploy_tokens import DEPLOY_PREFIX, live_deploy_tokens
from handoffs.accounts.keys import hash_of
from handoffs.accounts.models import DeployToken
from handoffs.actions.audit import record
from handoffs.domain.errors import Invalid, NotFound
from handoffs.domain.kinds import ID


def add_deploy_token(
    workflow: str, *, actor: Actor, label: str = "", days: int = TOKEN_DAYS
) -> str:
    """Returns the token, which cannot be read again. The workflow need not exist yet."""
    require_lifetime(days)
    if not ID.fullmatch(workflow):
        raise Invalid.one("workflow", "Give the workflow's id, as its spec has it.")
    secret = DEPLOY_PREFIX + secrets.token_urlsafe(32)
    with as_admin(actor):
        token = DeployToken.objects.create(
            hash=hash_of(secret),
            hint=secret[-4:],
            label=cleaning.line(label, "label"),
            workflow=workflow,
            expires_at=clock.now() + timedelta(days=days),
        )
        _record("added", token, actor)
    return secret


def revoke_deploy_token(id: int, *, actor: Actor) -> None:
    with as_admin(actor):
        if (token := live_deploy_tokens().filter(id=id).first()) is None:
            raise NotFound("deploy token")
        token.revoked_at = clock.now()
        token.save(update_fields=["revoked_at"])
        _record("revoked", token, actor)


def _record(verb: str, token: DeployToken, actor: Actor) -> None:
    data = {"id": token.id, "expires_at": token.expires_at}
    record(f"deploy_token.{verb}", actor=actor, subject=f"workflow:{token.workflow}", data=data)
