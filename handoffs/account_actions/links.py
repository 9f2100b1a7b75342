"""One-time links: the first administrator's, invitations and password resets."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse

from handoffs import clock
from handoffs.account_actions.rights import (
    VISITOR,
    Actor,
    accounts_locked,
    as_admin,
    require_another,
)
from handoffs.account_actions.tokens import revoke_keys
from handoffs.accounts import cleaning, queries
from handoffs.accounts.keys import hash_of
from handoffs.accounts.models import Link, User
from handoffs.actions.audit import record
from handoffs.delivery.mail_queue import queue_mail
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
        return _new_link(Link.Purpose.FIRST_RUN, None)


def password_link(email: str, *, actor: Actor, mail: bool = False) -> str:
    """A link with which this person sets a password. Their earlier links stop working."""
    with as_admin(actor):
        user = queries.person(email)
        require_another(user.email, actor)
        if not user.is_active:
            raise Conflict("deactivated", f"{user.email} is deactivated. Reactivate them first.")
        user.links.all().delete()
        return _link_for(user, actor, mail=mail and settings.MAIL_CONFIGURED)


def request_reset(email: str) -> None:
    """Mails a link, and says nothing of whether there is such a person.

    Anyone can ask, so their other links stay. Someone who signs in through the provider gets no
    password this way: it would outlive their account there.
    """
    with accounts_locked():
        user = User.objects.filter(email=cleaning.email(email), is_active=True).first()
        if not (user and settings.MAIL_CONFIGURED and queries.may_use_password(user)):
            return
        if user.has_password or not user.identities.exists():
            _link_for(user, VISITOR, mail=True)


def _link_for(user: User, actor: Actor, *, mail: bool) -> str:
    resets = user.has_password or actor == VISITOR
    purpose = Link.Purpose.RESET if resets else Link.Purpose.INVITATION
    address = _new_link(purpose, user)
    if mail:
        context = {"link": address, "email": user.email, "site": settings.BASE_URL}
        context["lifetime"] = lifetime(purpose)
        subject, text = render_to_string(f"account/mail/{purpose}.txt", context).split("\n\n", 1)
        queue_mail(user.email, subject=subject, text=text)
    data = {"purpose": purpose, "mailed": mail}
    record("user.link_made", actor=actor, subject=f"user:{user.email}", data=data)
    return address


def lifetime(purpose: str) -> str:
    length = LIFETIMES[purpose]
    return f"{length.days} days" if length.days > 1 else f"{length // timedelta(hours=1)} hours"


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
        if link.purpose != Link.Purpose.INVITATION:  # whoever had the old password could make some
            revoke_keys(queries.live_keys().filter(user=user), actor=user.email)
        type = "user.password_set" if link.user else "user.first_administrator"
        record(type, actor=user.email, subject=f"user:{user.email}", data={"by": link.purpose})
        return user


def _first_administrator(email: str) -> User:
    user = User.objects.filter(email=email).first() or User(email=email)
    user.admitted_by_group = False
    user.is_active = user.is_admin = user.is_manager = True
    return user


def _new_link(purpose: str, user: User | None) -> str:
    secret, expires_at = secrets.token_urlsafe(32), clock.now() + LIFETIMES[purpose]
    Link.objects.create(purpose=purpose, user=user, hash=hash_of(secret), expires_at=expires_at)
    return settings.BASE_URL + reverse("accounts:link", args=[secret])
