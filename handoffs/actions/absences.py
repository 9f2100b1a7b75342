"""Being away. It moves a person's work and stops their notifications, and gives nobody a right."""

from datetime import datetime, timedelta

from django.db import transaction

from handoffs import clock
from handoffs.accounts import queries as accounts
from handoffs.accounts.models import User
from handoffs.actions import routing
from handoffs.actions.audit import record
from handoffs.actions.locking import changing
from handoffs.domain.callers import Person
from handoffs.domain.errors import FieldError, Forbidden, Invalid
from handoffs.models import Handoff
from handoffs.queries.eligibility import away, can_take

LONGEST = timedelta(days=3 * 366)


def _person(email: str, actor: Person) -> User:
    if email.strip().lower() != actor.email and not actor.is_manager:
        raise Forbidden("managers_only", "Only a manager can do this for someone else.")
    return accounts.person(email)


def go_away(email: str, *, until: datetime, cover: str | None = None, actor: Person) -> User:
    """What they hold passes to `cover` where that person may decide it, and else to its team."""
    user, now, errors = _person(email, actor), clock.now(), []
    cover = cover.strip().lower() if cover else None
    if not now < until < now + LONGEST:
        errors.append(FieldError("until", "Give a time in the future, within three years."))
    if cover and (cover == user.email or not User.objects.filter(email=cover, is_active=True)):
        errors.append(FieldError("cover", "Choose another person who has an active account."))
    elif cover and away().filter(email=cover).exists():
        errors.append(FieldError("cover", "They are away too. Choose someone else."))
    if errors:
        raise Invalid(errors)
    with transaction.atomic():
        user.away_until, user.cover = until, cover
        user.save(update_fields=["away_until", "cover"])
        data = {"until": until, "cover": cover}
        record("user.away", actor=actor, subject=f"user:{user.email}", data=data)
    for id in Handoff.objects.filter(claimed_by=user.email).values_list("id", flat=True):
        with changing(id) as change:
            if change.handoff.claimed_by == user.email:
                change.record("released", actor=actor, holder=user.email, cause="away")
                change.drop_claim()
                taker = cover if cover and can_take(change.handoff, cover) else None
                routing.hand_to(change, taker, actor=actor, cause="cover")
    return user


@transaction.atomic
def come_back(email: str, *, actor: Person) -> User:
    """What has passed to others stays with them."""
    user = _person(email, actor)
    if away().filter(id=user.id).update(away_until=None, cover=None):
        record("user.back", actor=actor, subject=f"user:{user.email}")
    user.away_until = user.cover = None
    return user
