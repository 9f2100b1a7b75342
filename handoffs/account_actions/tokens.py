"""People's API tokens, and what they share with agents' keys."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from handoffs import clock
from handoffs.account_actions.rights import Actor, as_admin
from handoffs.accounts import cleaning, queries
from handoffs.accounts.keys import hash_of, make_key
from handoffs.accounts.models import Agent, Key, User
from handoffs.actions.audit import record
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound

TOKEN_DAYS = 90
MOST_TOKEN_DAYS = 366
MOST_TOKENS = 100


def require_lifetime(days: int) -> None:
    if not 1 <= days <= MOST_TOKEN_DAYS:
        raise Invalid.one("days", f"A token lasts from 1 to {MOST_TOKEN_DAYS} days.")


def add_token(email: str, *, actor: Actor, label: str = "", days: int = TOKEN_DAYS) -> str:
    """Returns the token, which cannot be read again."""
    label = cleaning.line(label, "label")
    require_lifetime(days)
    with as_admin(actor, or_owner=email):
        user = queries.person(email)
        # A token decides in its holder's name, so not even an administrator makes another's.
        if not isinstance(actor, str) and actor.email != user.email:
            raise Forbidden("not_yours", "People make their own tokens.")
        if not user.is_active:
            raise Conflict("deactivated", f"{user.email} is deactivated. Reactivate them first.")
        if queries.live_keys().filter(user=user).count() >= MOST_TOKENS:
            message = f"A person can hold {MOST_TOKENS} tokens. Revoke one first."
            raise Conflict("too_many_tokens", message)
        expires_at = clock.now() + timedelta(days=days)
        return issue_key(user, label=label, expires_at=expires_at, actor=actor)


def revoke_token(email: str, id: int, *, actor: Actor) -> None:
    with as_admin(actor, or_owner=email):
        token = queries.person(email).tokens.filter(id=id).first()
        if token is None:
            raise NotFound("token")
        revoke_keys([token], actor=actor)


def issue_key(
    holder: Agent | User, *, actor: Actor, label: str = "", expires_at: datetime | None = None
) -> str:
    secret = make_key(holder, label=label, expires_at=expires_at)
    key = Key.objects.get(hash=hash_of(secret))
    record_key("added", key, actor, content={"label": label or None})
    return secret


def revoke_keys(keys: Iterable[Key], *, actor: Actor) -> None:
    for key in keys:
        if key.revoked_at is None:
            key.revoked_at = clock.now()
            key.save(update_fields=["revoked_at"])
            record_key("revoked", key, actor)


def record_key(verb: str, key: Key, actor: Actor, content: dict | None = None) -> None:
    what, subject = (
        ("token", f"user:{key.user}") if key.agent is None else ("key", key.agent.subject)
    )
    data = {"id": key.id, "expires_at": key.expires_at}
    record(f"{what}.{verb}", actor=actor, subject=subject, data=data, content=content)
