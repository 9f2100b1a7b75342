"""One-time links: the first administrator's, invitations and password resets."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.urls import reverse

from handoffs import clock
from handoffs.accounts import cleaning, queries
from handoffs.accounts.actions.rights import Actor, accounts_locked, as_admin
from handoffs.accounts.keys import hash_of
from handoffs.accounts.models import Link, User
from handoffs.actions.audit import record
from handoffs.domain.callers import SYSTEM
from handoffs.domain.errors import Conflict

LIFETIMES: dict[str, timedelta] = {
    Link.Purpose.FIRST_RUN: timedelta(days=1),
    Link.Purpose.INVITATION: timedelta(days=7),
    Link.Purpose.RESET: timedelta(hours=2),
}


def first_run_link() -> str | None:
    """A link that creates the administrator, in place of any earlier one; None once one exists."""
    with accounts_locked():
        Link.objects.filter(purpose=Link.Purpose.FIRST_RUN).delete()
        if queries.administrators().exists():
            return None
        record("site.first_run_link_made", actor=SYSTEM, subject="site")
        return give_secret(_new_link(Link.Purpose.FIRST_RUN, None))


def password_link(email: str, *, actor: Actor, mail: bool = False) -> str:
    """A link with which this person sets a password. Their earlier links stop working."""
    with as_admin(actor):
        user = queries.person(email)
        if not user.is_active:
            raise Conflict("deactivated", f"{user.email} is deactivated. Reactivate them first.")
        user.links.all().delete()
        purpose = Link.Purpose.RESET if user.has_password else Link.Purpose.INVITATION
        if mail:
            _new_link(purpose, user, mail=True).save()
        data = {"purpose": purpose, "mailed": mail}
        record("user.link_made", actor=actor, subject=f"user:{user.email}", data=data)
        return give_secret(_new_link(purpose, user))


def use_link(secret: str, *, password: str, name: str | None = None, email: str = "") -> User:
    """Sets the password, which ends the person's sessions. Only a first run reads `email`."""
    with accounts_locked():
        link = queries.live_link(secret)
        if link is None:
            raise Conflict("link_used", "This link has been used or has expired.")
        user = link.user or _first_administrator(cleaning.email(email))
        if name is not None:
            user.name = cleaning.line(name, "name")
        user.set_password(cleaning.password(password, user))
        user.save()
        link.delete()
        user.links.all().delete()
        type = "user.password_set" if link.user else "user.first_administrator"
        record(type, actor=user.email, subject=f"user:{user.email}", data={"by": link.purpose})
        return user


def _first_administrator(email: str) -> User:
    user = User.objects.filter(email=email).first() or User(email=email)
    user.is_active = user.is_admin = user.is_manager = True
    return user


def _new_link(purpose: str, user: User | None, *, mail: bool = False) -> Link:
    now = clock.now()
    expires_at = now + LIFETIMES[purpose]
    return Link(purpose=purpose, user=user, expires_at=expires_at, mail_at=now if mail else None)


def give_secret(link: Link) -> str:
    """Stores the link under a new secret, and returns its address."""
    secret = secrets.token_urlsafe(32)
    link.hash = hash_of(secret)
    link.save()
    return settings.BASE_URL + reverse("accounts:link", args=[secret])
