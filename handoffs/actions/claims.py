"""Who is working on a handoff: claims, reassignment and comments."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import OperationalError, transaction
from psycopg.errors import LockNotAvailable

from handoffs import clock, db
from handoffs.accounts.keys import active_people
from handoffs.accounts.models import Team
from handoffs.actions.changes import Change
from handoffs.actions.locking import (
    as_person,
    changing,
    require_impartial,
    require_pending,
    require_reviewer,
    require_undecided,
    require_unheld,
)
from handoffs.actions.reviewer_files import share_files
from handoffs.actions.routing import reassignable_to
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, FieldError, Forbidden, Invalid, NotFound
from handoffs.domain.slas import MANAGERS
from handoffs.models import Handoff, Notice
from handoffs.queries.eligibility import already_voted, away, kept_for, needed_later, why_barred
from handoffs.queries.handoffs import content_of, may_decide
from handoffs.queries.kinds import route_of
from handoffs.queries.teams import team_names

TEXT_LENGTH = 20_000
_BUSY_AFTER = "200ms"


def claim_handoff(
    id: UUID, *, actor: Person, take_over: bool = False, shown_holder: str | None = None
) -> Handoff:
    """Claiming again renews the claim. A team that was escalated to may take over another's.

    `shown_holder` is who a page said held it, or "" for nobody. No other claim is then taken.
    """
    with as_person(id, actor) as (change, person):
        handoff, holder = change.handoff, change.handoff.claimed_by
        require_reviewer(person, handoff)
        if not (take_over and may_take_over(person, handoff) and shown_holder in (None, holder)):
            require_unheld(person, handoff)
        if holder != person.email:
            if person.email in handoff.voters:
                raise already_voted()
            if stage := needed_later(handoff, person):
                raise kept_for(stage)
            change.drop_claim()
            change.record("claimed", actor=person, taken_from=holder)
        _hold(change, person.email)
        return handoff


def may_take_over(person: Person, handoff: Handoff) -> bool:
    # The teams of a stage's `also` come first in the list, and are its equals.
    level = handoff.escalation_level
    return level > 0 and not person.teams.isdisjoint(handoff.escalated_to[-level:])


def renew_claim(id: UUID, *, actor: Person) -> Handoff:
    """Marks the holder as still at work. It never takes a claim."""
    with as_person(id, actor) as (change, person):
        if change.handoff.claimed_by == person.email:
            _hold(change, person.email)
        return change.handoff


def _hold(change: Change, email: str) -> None:
    until = change.now + timedelta(seconds=settings.CLAIM_SECONDS)
    change.handoff.claimed_by = email
    if change.handoff.claim_seconds is None:
        change.handoff.claim_seconds = change.working_seconds()
    change.handoff.claimed_until = max(until, change.handoff.claimed_until or until)


def assign(change: Change, email: str) -> None:
    """They hold it until its deadline, and at least as long as a claim."""
    change.handoff.claimed_until = change.handoff.due_at
    _hold(change, email)


def release_handoff(id: UUID, *, actor: Person) -> Handoff:
    with as_person(id, actor) as (change, person):
        handoff = change.handoff
        require_pending(handoff)
        require_unheld(person, handoff)
        if handoff.claimed_by:
            change.record("released", actor=person, holder=person.email, cause="released")
            change.drop_claim()
        return handoff


def claim_first(ids: Iterable[UUID], *, actor: Person) -> Handoff | None:
    """Claims the first of these that is still free, and that nobody is busy changing."""
    for id in ids:
        try:
            with suppress(Conflict, Forbidden, NotFound), transaction.atomic():
                db.limit_lock_wait(_BUSY_AFTER)
                return claim_handoff(id, actor=actor)
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
    return None


def is_assigned(handoff: Handoff) -> bool:
    """Whether it is held for longer than a claim lasts, as only a reassignment can arrange."""
    lapses = clock.now() + timedelta(seconds=settings.CLAIM_SECONDS)
    return handoff.claimed_until is not None and handoff.claimed_until > lapses


def release_lost_claims(email: str, *, actor: object) -> None:
    """Frees what a person holds and may no longer decide, after a change to their account."""
    for id in Handoff.objects.filter(claimed_by=email).values_list("id", flat=True):
        with changing(id) as change:
            person = active_people([email]).get(email)
            if change.handoff.claimed_by == email and not may_decide(person, change.handoff):
                change.record("released", actor=actor, holder=email, cause="ineligible")
                change.drop_claim()


def reassign_handoff(
    id: UUID,
    *,
    actor: Person,
    reason: str,
    team: str | None = None,
    person: str | None = None,
    shown_holder: str | None = None,
) -> Handoff:
    """To a team, which replaces the first one; to one of its people; or both. The SLA runs on.

    A person holds it until its deadline, and at least as long as a claim. `shown_holder` is as
    for a claim.
    """
    person = person.strip().lower() if person else None
    with as_person(id, actor) as (change, sender):
        handoff = change.handoff
        require_undecided(handoff)
        if sender.is_manager:
            require_impartial(sender, handoff)
        may_step_in = sender.is_manager or may_take_over(sender, handoff)
        if not (may_step_in and shown_holder in (None, handoff.claimed_by)):
            require_unheld(sender, handoff)
        if not (sender.is_manager or may_decide(sender, handoff)):  # an earlier stage only reads
            require_reviewer(sender, handoff)
        errors, route = _text_errors("reason", reason), route_of(handoff)
        before, handoff.team = handoff.team, team or handoff.team
        if not team and not person:
            errors.append(FieldError("team", "Choose a team or a person."))
        elif team and team != MANAGERS and not Team.objects.filter(slug=team).exists():
            errors.append(FieldError("team", "There is no such team."))
        elif team and route.is_staged and team not in (own := reassignable_to(route.current.stage)):
            errors.append(FieldError("team", f"This stage can go only to: {team_names(*own)}."))
        elif person and why_barred(handoff, person):
            errors.append(FieldError("person", "The spec bars them from deciding this one."))
        elif person and away().filter(email=person).exists():
            errors.append(FieldError("person", "They are away. Choose someone else."))
        elif person and not may_decide(active_people([person]).get(person), handoff):
            message = f"Choose an active member of {team_names(*handoff.teams)}."
            errors.append(FieldError("person", message))
        elif person in handoff.voters:
            errors.append(FieldError("person", "They have voted already. It needs someone else."))
        elif person and (stage := needed_later(handoff, active_people([person])[person])):
            later = team_names(stage.team)
            message = f"Nobody signs two stages, and the team {later} needs them for a later one."
            errors.append(FieldError("person", message))
        if errors:
            raise Invalid(errors)
        change.drop_claim()
        if person:
            assign(change, person)
        moves = {"from_team": before, "team": handoff.team, "person": person}
        change.record("reassigned", actor=sender, content={"reason": reason.strip()}, **moves)
        change.notify(
            Notice.Topic.ASSIGNMENT, teams=[] if person else [handoff.team], person=person
        )
        return handoff


def comment_on_handoff(
    id: UUID, *, actor: Person, text: str, attachments: Sequence[UUID] = ()
) -> Handoff:
    """Comments are between people: the agent is not shown them."""
    with as_person(id, actor) as (change, person):
        if (text.strip() or not attachments) and (errors := _text_errors("text", text)):
            raise Invalid(errors)
        if content_of(change.handoff) is None:
            raise Conflict("erased", "This handoff has been erased, so it takes no comments.")
        if change.handoff.claimed_by == person.email:
            _hold(change, person.email)
        files = share_files(change.handoff, attachments, person)
        said = {"text": text.strip(), "attachments": files or None}
        change.record("commented", actor=person, content=said)
        return change.handoff


def require_text(field: str, text: str) -> str:
    if errors := _text_errors(field, text):
        raise Invalid(errors)
    return text.strip()


def _text_errors(field: str, text: str) -> list[FieldError]:
    if not text.strip():
        return [FieldError(field, "Write something here.")]
    if len(text) > TEXT_LENGTH:
        return [FieldError(field, f"Use at most {TEXT_LENGTH} characters.")]
    return []
