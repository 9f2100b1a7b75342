"""People: who they are, what they may do, and whether they may sign in."""

import secrets
from collections.abc import Collection
from functools import partial

from allauth.mfa.models import Authenticator
from django.db import transaction

from handoffs.account_actions.rights import Actor, as_admin, require_another
from handoffs.account_actions.tokens import revoke_keys
from handoffs.accounts import cleaning, queries
from handoffs.accounts.models import Team, User
from handoffs.actions.audit import record
from handoffs.actions.claims import release_lost_claims
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, Invalid
from handoffs.domain.slas import MANAGERS


def add_person(
    email: str,
    *,
    actor: Actor,
    name: str = "",
    teams: Collection[str] = (),
    is_manager: bool = False,
    is_admin: bool = False,
) -> User:
    """They have no password until they use a link. Naming the managers' team makes a manager."""
    user = User(
        email=cleaning.email(email),
        name=cleaning.line(name, "name"),
        is_manager=is_manager or MANAGERS in teams,
        is_admin=is_admin,
    )
    user.set_unusable_password()
    with as_admin(actor):
        if User.objects.filter(email=user.email).exists():
            raise Invalid.one("email", f"{user.email} has an account already.", code="exists")
        slugs = _stored_teams(teams)
        user.save()
        user.teams.set(Team.objects.filter(slug__in=slugs))
        data = {"teams": sorted(slugs), "manager": user.is_manager, "admin": is_admin}
        _record("added", user, actor, data, {"name": user.name or None})
        return user


def change_rights(
    email: str,
    *,
    actor: Actor,
    join: Collection[str] = (),
    leave: Collection[str] = (),
    is_manager: bool | None = None,
    is_admin: bool | None = None,
) -> None:
    """Takes effect on their next request. What is not named stays as it is."""
    if MANAGERS in (*join, *leave):
        is_manager = MANAGERS in join
    with as_admin(actor):
        user = queries.person(email)
        teams = set(user.teams.values_list("slug", flat=True))
        joined, left = _stored_teams(join) - teams, teams & (set(leave) - set(join))
        changed: dict[str, object] = {
            name: sorted(slugs) for name, slugs in (("joined", joined), ("left", left)) if slugs
        }
        if is_manager is not None and is_manager != user.is_manager:
            changed["manager"] = user.is_manager = is_manager
        if is_admin is not None and is_admin != user.is_admin:
            _require_another_administrator(user)
            changed["admin"] = user.is_admin = is_admin
        if changed:
            user.save(update_fields=["is_manager", "is_admin"])
            user.teams.set(Team.objects.filter(slug__in=(teams | joined) - left))
            _record("rights_changed", user, actor, changed)
            _free_claims(user, actor)


def deactivate_person(email: str, *, actor: Actor) -> None:
    """Ends their sessions, tokens and links for good, and frees what they had claimed."""
    with as_admin(actor):
        user = queries.person(email)
        if user.is_active:
            _require_another_administrator(user)
            user.is_active, user.session_salt = False, secrets.token_hex(16)
            user.save(update_fields=["is_active", "session_salt"])
            user.links.all().delete()
            _record("deactivated", user, actor)
            revoke_keys(queries.live_keys().filter(user=user), actor=actor)
            _free_claims(user, actor)


def reactivate_person(email: str, *, actor: Actor) -> None:
    with as_admin(actor):
        user = queries.person(email)
        if not user.is_active:
            user.is_active = True
            user.save(update_fields=["is_active"])
            _record("reactivated", user, actor)


def end_sessions(email: str, *, actor: Actor) -> User:
    """Signs them out everywhere."""
    with as_admin(actor, or_owner=email):
        user = queries.person(email)
        user.session_salt = secrets.token_hex(16)
        user.save(update_fields=["session_salt"])
        _record("sessions_ended", user, actor)
        return user


def remove_second_factor(email: str, *, actor: Actor) -> None:
    """For a lost phone. Whoever has it may be signed in, so their sessions end too."""
    with as_admin(actor):
        user = queries.person(email)
        require_another(user.email, actor)
        if not Authenticator.objects.filter(user=user).delete()[0]:
            raise Conflict("no_second_factor", f"{user.email} has no second factor.")
        _record("second_factor_removed", user, actor)
        end_sessions(email, actor=actor)


def change_password(email: str, password: str, *, actor: Person) -> User:
    """The caller has checked the old one. Their links and other sessions stop working."""
    with as_admin(actor, or_owner=email):
        user = queries.person(email)
        user.set_password(cleaning.password(password, user))
        user.save(update_fields=["password"])
        user.links.all().delete()
        revoke_keys(queries.live_keys().filter(user=user), actor=actor)
        _record("password_changed", user, actor)
        return user


def change_profile(email: str, *, name: str, time_zone: str, actor: Actor) -> None:
    wanted = {"name": cleaning.line(name, "name"), "time_zone": cleaning.time_zone(time_zone)}
    with as_admin(actor, or_owner=email):
        user = queries.person(email)
        if changed := {key: value for key, value in wanted.items() if getattr(user, key) != value}:
            User.objects.filter(id=user.id).update(**changed)
            _record("profile_changed", user, actor, content=changed)


def _stored_teams(slugs: Collection[str]) -> set[str]:
    wanted = {cleaning.team_id(slug, "teams") for slug in slugs} - {MANAGERS}
    known = Team.objects.filter(slug__in=wanted).values_list("slug", flat=True)
    if unknown := wanted - set(known):
        raise Invalid.one("teams", f"There is no team called {', '.join(sorted(unknown))}.")
    return wanted


def _require_another_administrator(user: User) -> None:
    if queries.is_last_administrator(user):
        raise Conflict(
            "last_administrator",
            f"{user.email} is the only administrator. Make someone else one first.",
        )


def _free_claims(user: User, actor: Actor) -> None:
    # After the commit: from then on they can claim nothing new, and no handoff's lock is taken
    # while the accounts' is held.
    transaction.on_commit(partial(release_lost_claims, user.email, actor=actor))


def _record(
    verb: str, user: User, actor: Actor, data: dict | None = None, content: dict | None = None
) -> None:
    record(f"user.{verb}", actor=actor, subject=f"user:{user.email}", data=data, content=content)
