"""Whose a deploy token is. It is no `Caller`, so no other endpoint can take it for one."""

from typing import NamedTuple

from django.db.models import QuerySet

from handoffs import clock
from handoffs.accounts.keys import hash_of
from handoffs.accounts.models import DeployToken

DEPLOY_PREFIX = "hrd_"


class Deployer(NamedTuple):
    id: int
    workflow: str

    def __str__(self) -> str:
        return f"deploy token {self.id}"


def live_deploy_tokens() -> QuerySet[DeployToken]:
    return DeployToken.objects.filter(expires_at__gt=clock.now(), revoked_at=None).order_by("id")


def deployer_of(secret: str) -> Deployer | None:
    token = live_deploy_tokens().filter(hash=hash_of(secret)).first()
    return Deployer(token.id, token.workflow) if token else None
