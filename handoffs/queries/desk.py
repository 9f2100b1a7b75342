"""What the reviewers' pages show beside a handoff.

It uses raw SQL, because every view of the queue loads its rows here.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import F

from handoffs import clock, db
from handoffs.accounts.keys import active_people
from handoffs.domain.callers import Person
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.requirements import SPEC_CHANGED
from handoffs.domain.states import CANCELLED, PENDING
from handoffs.models import Attachment, Event, Handoff
from handoffs.queries.handoffs import OWN_COLUMNS, can_see, from_own_row
from handoffs.queries.kinds import route_of
from handoffs.queries.timeline import Entry, entries
from handoffs.queries.votes import signed_only_by

SHORT_PAYLOAD = 16 * 1024

_BY_IDS = f"SELECT {OWN_COLUMNS} FROM handoffs_handoff h WHERE id = ANY(%s::uuid[])"
_SHORT_PAYLOADS = """
    SELECT handoff_id, payload FROM handoffs_content
    WHERE handoff_id = ANY(%s::uuid[]) AND octet_length(payload) <= %s"""
_WORKING_AGENTS = """
    SELECT a.id FROM accounts_agent a JOIN accounts_key k ON k.agent_id = a.id
    WHERE a.id = ANY(%s::int8[]) AND a.is_active
      AND k.revoked_at IS NULL AND coalesce(k.expires_at > %s, true)"""


class Standing:
    """Whether the voters and agents of some handoffs still have the rights that they had."""

    def __init__(self, handoffs: Sequence[Handoff]) -> None:
        unfinished = [h for h in handoffs if h.status == PENDING or h.awaited]
        voters = {email for handoff in unfinished for email in route_of(handoff).signers}
        self._people = active_people(voters) if voters else {}
        agents = {handoff.agent_id for handoff in unfinished}
        working = db.query(_WORKING_AGENTS, [list(agents), clock.now()]) if agents else []
        self._revoked = agents - {id for (id,) in working}

    def voters(self, handoff: Handoff) -> list[str]:
        """Those whose votes at the current stage of a pending handoff still count."""
        route = route_of(handoff)
        teams = [*handoff.teams, *(route.current.stage.teams if route.is_staged else ())]
        people = (self._people.get(email) for email in route.current.by)
        return [each.email for each in people if each and not each.teams.isdisjoint(teams)]

    def lapsed(self, handoff: Handoff) -> list[str]:
        counted = self.voters(handoff)
        return [email for email in route_of(handoff).current.by if email not in counted]

    def earlier_leavers(self, handoff: Handoff) -> list[str]:
        """Those whose votes at the other stages of a waiting handoff will not count."""
        route = route_of(handoff)
        if handoff.status != PENDING or handoff.final_at or len(route.stages) == 1:
            return []
        counted = {*route.current.by, *signed_only_by(self._people, handoff, route).signers}
        return [email for email in route.signers if email not in counted]

    def is_revoked(self, handoff: Handoff) -> bool:
        return handoff.agent_id in self._revoked


def by_ids(person: Person, ids: Sequence[UUID]) -> list[Handoff]:
    """Those that the person may see, in the order given and without their content."""
    found = {row[0]: from_own_row(row) for row in db.query(_BY_IDS, [list(ids)])}
    return [found[id] for id in ids if id in found and can_see(person, found[id])]


def short_payloads(ids: Sequence[UUID]) -> dict[UUID, str]:
    """A list reads only these, so that a page of huge payloads is as quick as any other."""
    return dict(db.query(_SHORT_PAYLOADS, [list(ids), SHORT_PAYLOAD]))


def equal_in_run(person: Person, handoff: Handoff, *, limit: int) -> list[Handoff]:
    """The same request elsewhere in its run, where it was made earlier or has been decided."""
    if not handoff.fingerprint:
        return []
    same = Handoff.objects.filter(
        run_id=handoff.run_id, workflow=handoff.workflow, fingerprint=handoff.fingerprint
    ).exclude(id=handoff.id)
    if handoff.revises_id:  # people asked for this one
        same = same.exclude(id=handoff.revises_id, outcome=NEEDS_INFO.id)
    rows = same.exclude(status=PENDING, opened_at__gte=handoff.opened_at)
    # Decided ones come first: among a looping agent's repeats, those are what matter.
    ids = rows.order_by(F("ended_at").desc(nulls_last=True)).values_list("id", flat=True)
    return by_ids(person, list(ids[:limit]))


def last_votes(handoff: Handoff) -> dict[str, Entry]:
    """By the voter's email."""
    types = ("handoff.voted", "handoff.accepted", "handoff.rejected")
    votes = Event.objects.filter(handoff=handoff, type__in=types)
    last = votes.order_by("actor", "-id").distinct("actor")
    return {entry.actor: entry for entry in entries(last)}


def cancelled_vote(handoff: Handoff) -> Entry | None:
    """The decision in whose undo window it was cancelled, if it was."""
    if handoff.status != CANCELLED or handoff.final_at is None:
        return None
    return max(last_votes(handoff).values(), key=lambda vote: vote.id, default=None)


def was_reopened_by_spec(handoff: Handoff) -> bool:
    if handoff.stage_began_at is None:  # reopening begins a stage
        return False
    reopened = Event.objects.filter(handoff=handoff, type="handoff.reopened")
    return reopened.filter(data__cause=SPEC_CHANGED).exists()


def attachments(ids: Sequence[UUID]) -> list[Attachment]:
    found = Attachment.objects.defer("data").in_bulk(ids)
    return [found[id] for id in ids if id in found]
