"""Who may change accounts, and the lock under which they do."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from handoffs import db
from handoffs.accounts.keys import active_people
from handoffs.domain.callers import Person
from handoffs.domain.errors import Forbidden

Actor = Person | str

VISITOR = "visitor"  # on the record: someone who is not signed in


@contextmanager
def accounts_locked() -> Iterator[None]:
    """Changes to accounts are rare, so they take turns.

    Two administrators can then never remove each other, nor two people use one link.
    """
    with transaction.atomic():
        db.lock("handrail.accounts")
        yield


@contextmanager
def as_admin(actor: Actor, *, or_owner: str | None = None) -> Iterator[None]:
    """Takes the lock for an administrator, or for the person whose email is `or_owner`."""
    with accounts_locked():
        if not isinstance(actor, str):
            now = active_people([actor.email]).get(actor.email)
            if now is None or not (now.is_admin or now.email == or_owner):
                raise Forbidden("admins_only", "Only an administrator can change this.")
        yield


def require_another(email: str, actor: Actor) -> None:
    """Or an open session alone could replace the password and the second factor behind it."""
    if not isinstance(actor, str) and actor.email == email:
        message = "Change your own password and second factor under Security, in your account."
        raise Forbidden("own_account", message)
