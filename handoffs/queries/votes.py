"""Whose votes stand on a handoff, and who may take one back."""

from collections.abc import Mapping
from datetime import datetime
from itertools import takewhile
from uuid import UUID

from msgspec import UNSET, UnsetType

from handoffs.accounts.keys import active_people
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import Person
from handoffs.domain.stages import Route
from handoffs.domain.states import ACCEPTED, PENDING, REJECTED
from handoffs.models import Attachment, Event, Handoff
from handoffs.queries.handoffs import content_of
from handoffs.queries.kinds import route_of
from handoffs.queries.timeline import Entry, entries

_TYPES = ("handoff.voted", "handoff.accepted", "handoff.withdrawn", "handoff.reopened")


def standing_votes(handoff: Handoff) -> list[Entry]:
    """The votes behind its proposal or its acceptance, oldest first.

    Where there are edits, the first is that of the person who made them, even if it signed no
    stage.
    """
    if not handoff.decision:
        return []
    edits, signers = votes.read_decision(handoff.decision).edits, route_of(handoff).signers
    cast = _approvals(handoff)
    alike = list(takewhile(lambda vote: jsontext.same(vote.data.get("edits", {}), edits), cast))
    latest = {vote.actor: vote for vote in reversed(cast) if vote.actor in signers}
    editor = alike[-1:] if edits else []
    others = [vote for vote in latest.values() if not editor or vote.actor != editor[0].actor]
    return [*editor, *sorted(others, key=lambda vote: vote.id)]


def editors_of(handoff: Handoff) -> list[str]:
    """Those whose edits led to its present values, the latest first."""
    cast = _approvals(handoff)
    edits = [*(vote.data.get("edits", {}) for vote in cast), {}]
    return [vote.actor for n, vote in enumerate(cast) if not jsontext.same(edits[n], edits[n + 1])]


def standing_files(handoff: Handoff, proposal: votes.Decision) -> list[UUID] | UnsetType:
    """Its files, without those of anyone whose vote for it no longer counts."""
    if not proposal.attachments:
        return UNSET
    people = [*proposal.by, *(editors_of(handoff)[:1] if proposal.edits else ())]
    theirs = Attachment.objects.filter(id__in=proposal.attachments, person__in=people)
    found = set(theirs.values_list("id", flat=True))
    return [id for id in proposal.attachments if id in found] or UNSET


def without_leavers(handoff: Handoff, route: Route) -> Route:
    """Without the votes of those who have been deactivated, or have left their stage's teams."""
    return signed_only_by(active_people(route.signers) if route.signers else {}, handoff, route)


def signed_only_by(people: Mapping[str, Person], handoff: Handoff, route: Route) -> Route:
    """The same, where the active people have been read already."""
    present = route.position
    for position, progress in enumerate(route.stages):
        teams = {*progress.cover, *(progress.stage.teams if route.is_staged else ())}
        if position == present:
            teams.update(handoff.teams)
        by = [e for e in progress.by if e in people and not teams.isdisjoint(people[e].teams)]
        if len(by) < len(progress.by):
            route = route.signed(position, by)
    return route


def _approvals(handoff: Handoff) -> list[Entry]:
    """Since its proposal was last dropped, the latest first."""
    events = Event.objects.filter(handoff=handoff, type__in=_TYPES).order_by("-id")
    since = takewhile(lambda entry: not _drops_proposal(entry), entries(events))
    return [entry for entry in since if _is_approval(entry)]


def _drops_proposal(entry: Entry) -> bool:
    by_restore = entry.type == "handoff.reopened" and not entry.data.get("cause")
    return by_restore or bool(entry.data.get("proposal_dropped"))


def _is_approval(entry: Entry) -> bool:
    if entry.type == "handoff.voted":
        return not entry.data.get("rejects")
    by_person = entry.type == "handoff.accepted" and not entry.data.get("origin")
    return by_person and not entry.data.get("after_undo_window")


def voters_of(handoff: Handoff) -> list[str]:
    """Those who have a vote to take back, the latest last."""
    found = [vote.actor for vote in standing_votes(handoff)]
    return found + (votes.read_decision(handoff.rejection).by if handoff.rejection else [])


def has_voted_since(handoff: Handoff, voter: str, since: datetime) -> bool:
    events = Event.objects.filter(handoff=handoff, type__in=_TYPES, actor=voter, at__gt=since)
    return any(entry.type == "handoff.voted" or _is_approval(entry) for entry in entries(events))


def is_in_undo_window(handoff: Handoff) -> bool:
    return handoff.status == PENDING and handoff.final_at is not None


def was_acted_on(handoff: Handoff) -> bool:
    """Whether its decision is past taking back, and can only be marked as wrong."""
    if handoff.status != ACCEPTED:
        return handoff.status == REJECTED
    return not handoff.awaited and (handoff.collected_at is not None or not handoff.void_cause)


def may_correct(person: Person, handoff: Handoff) -> bool:
    is_theirs = person.is_manager or person.email in handoff.voters
    is_open = handoff.corrected_at is None and content_of(handoff) is not None
    return is_theirs and is_open and was_acted_on(handoff)
