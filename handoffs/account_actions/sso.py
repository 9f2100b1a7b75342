"""Single sign-on: who is let in, and what their groups give them."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings

from handoffs import clock
from handoffs.account_actions import people
from handoffs.account_actions.rights import Actor, accounts_locked, as_admin
from handoffs.account_actions.tokens import revoke_keys
from handoffs.accounts import cleaning, queries
from handoffs.accounts.models import GroupRule, Identity, User
from handoffs.actions.audit import record
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound

PROVIDER = "single sign-on"  # on the record, for what a person's groups change
GROUP_LENGTH = 500
_TOO_MANY_GROUPS = (
    "You are in too many groups for the provider to list, so Handrail cannot tell which teams are"
    " yours. Nothing has changed. Ask an administrator to have it send only this app's groups."
)


class Vouched(NamedTuple):
    """What the provider says of someone whose email it has verified."""

    issuer: str
    subject: str
    email: str
    name: str
    groups: frozenset[str] | None  # None where the provider has some, and did not list them


def admit(vouched: Vouched) -> User:
    """The account to sign in, with its teams brought up to date.

    Someone gets in only where an administrator has invited them, or has named one of their groups.
    """
    with accounts_locked():
        rules = list(GroupRule.objects.all())
        if rules and vouched.groups is None:
            raise Forbidden("groups_not_listed", _TOO_MANY_GROUPS)
        given = {rule.team for rule in rules if rule.group in (vouched.groups or ())}
        user = _account(vouched, has_group=bool(given))
        until = clock.now() + timedelta(days=settings.OIDC_TOKEN_DAYS)
        User.objects.filter(id=user.id).update(groups_trusted_until=until if given else None)
        _follow(user, given, governed={rule.team for rule in rules})
        if given or not user.admitted_by_group or queries.is_last_administrator(user):
            return queries.person(user.email)
        revoke_keys(queries.live_keys().filter(user=user), actor=PROVIDER)
        people.end_sessions(user.email, actor=PROVIDER)
    # Raised after the commit, so that what they have lost stays lost.
    raise Forbidden("no_group", "You are no longer in a group that may use Handrail.")


def _account(vouched: Vouched, *, has_group: bool) -> User:
    known = Identity.objects.filter(issuer=vouched.issuer)
    identity = known.filter(subject=vouched.subject).first()
    user = identity.user if identity else User.objects.filter(email=vouched.email).first()
    if user and not user.is_active:
        raise Forbidden("deactivated", "This account is deactivated. Ask an administrator.")
    if identity:
        return identity.user
    if user is None and not has_group:
        message = f"{vouched.email} has no account here. Ask an administrator to invite you."
        raise Forbidden("not_invited", message)
    if user and known.filter(user=user).exists():
        message = f"{user.email} is linked to another account there. Ask an administrator."
        raise Forbidden("other_identity", message)
    if user is None:
        user = people.add_person(vouched.email, name=vouched.name, actor=PROVIDER)
        user.admitted_by_group = True
    user.name = user.name or vouched.name
    user.save(update_fields=["admitted_by_group", "name"])
    user.identities.create(issuer=vouched.issuer, subject=vouched.subject)
    if not user.has_password:
        user.links.all().delete()  # an invitation has done its work
    data = {"issuer": vouched.issuer}
    record("user.sso_linked", actor=PROVIDER, subject=f"user:{vouched.email}", data=data)
    return user


def _follow(user: User, given: Collection[str | None], *, governed: set[str | None]) -> None:
    """Whatever some rule names follows the provider. The rest stays as administrators set it."""
    decides_admin = None in governed and not queries.is_last_administrator(user)
    people.change_rights(
        user.email,
        join=[team for team in given if team],
        leave=[team for team in governed if team and team not in given],
        is_admin=(None in given) if decides_admin else None,
        actor=PROVIDER,
    )


def unlink(email: str, *, actor: Actor) -> None:
    """Their next sign-in links whichever account at the provider then has their email."""
    with as_admin(actor):
        user = queries.person(email)
        if not user.identities.all().delete()[0]:
            raise Conflict("not_linked", f"{user.email} has not used single sign-on.")
        # No sign-in may be left to wake their tokens, and these must not outlive the link.
        if (
            User.objects.filter(id=user.id)
            .exclude(groups_trusted_until=None)
            .update(groups_trusted_until=None)
        ):
            revoke_keys(queries.live_keys().filter(user=user), actor=actor)
        record("user.sso_unlinked", actor=actor, subject=f"user:{user.email}")
        people.end_sessions(email, actor=actor)


def add_group_rule(group: str, team: str | None, *, actor: Actor) -> None:
    """A `team` of None makes the group's members administrators."""
    # Checked, but kept as typed: it has to equal the provider's own spelling.
    cleaning.line(group, "group", required=True, length=GROUP_LENGTH)
    with as_admin(actor):
        if team is not None and team not in queries.team_names():
            raise Invalid.one("team", "There is no such team.")
        rule, is_new = GroupRule.objects.get_or_create(group=group.strip(), team=team)
        if is_new:
            _record("added", rule, actor)


def remove_group_rule(id: int, *, actor: Actor) -> None:
    with as_admin(actor):
        rule = GroupRule.objects.filter(id=id).first()
        if rule is None:
            raise NotFound("rule")
        rule.delete()
        _record("removed", rule, actor)


def _record(verb: str, rule: GroupRule, actor: Actor) -> None:
    data: dict[str, object] = {"team": rule.team} if rule.team else {"admin": True}
    data["group"] = rule.group
    record(f"site.group_rule_{verb}", actor=actor, subject="site", data=data)
