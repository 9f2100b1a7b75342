"""Keeps the search index, in the background. It follows the audit log, so an open does no work
for it. Handoffs from before the index began are added in between, the newest first.

It uses raw SQL, because it runs every second and reads every handoff that is opened.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction

from handoffs import db
from handoffs.actions import segments
from handoffs.domain import jsontext, votes
from handoffs.domain.search_terms import id_terms, kind_term, to_vector
from handoffs.models import Content, Event, SearchProgress
from handoffs.queries.events import newest_event_id, writers_finish
from handoffs.queries.search import LAST_ID

EVENTS_IN_A_BATCH = 4000
OLDER_IN_A_BATCH = 1000
_IN_MEMORY = 50  # payloads, which can each be a megabyte

_LOCK = "handrail.search"
_IS_CURRENT = """
    SELECT 1 FROM handoffs_searchprogress
    WHERE older_than IS NULL AND last_event >= (SELECT coalesce(max(id), 0) FROM handoffs_event)"""
_READ = """
    SELECT found.* FROM unnest(%s::uuid[]) AS wanted(id), LATERAL (
        SELECT h.id, workflow, kind, title, run_id, decision, payload
        FROM handoffs_handoff h JOIN handoffs_content c ON c.handoff_id = h.id
        WHERE h.id = wanted.id OFFSET 0) found"""
# Both give what `segments.amend` takes. A statement does not see its own changes.
_SAVE = """
    WITH saved AS (
        INSERT INTO handoffs_searchentry AS entry (handoff_id, terms)
        SELECT id, terms::tsvector
        FROM unnest(%s::uuid[], string_to_array(%s, chr(10))) AS made(id, terms)
        ON CONFLICT (handoff_id) DO UPDATE SET terms = excluded.terms
        WHERE entry.terms <> excluded.terms RETURNING *)
    SELECT segment, slot, (
            SELECT tsvector_to_array(terms) FROM handoffs_searchentry
            WHERE handoff_id = saved.handoff_id),
        tsvector_to_array(terms)
    FROM saved WHERE segment IS NOT NULL"""
_DELETE = """
    WITH gone AS (DELETE FROM handoffs_searchentry WHERE handoff_id = ANY(%s::uuid[]) RETURNING *)
    SELECT segment, slot, tsvector_to_array(terms), ARRAY[]::text[]
    FROM gone WHERE segment IS NOT NULL"""


def update_index() -> None:
    """Brings the index up to date, unless another process is doing so."""
    if db.query(_IS_CURRENT):
        return
    has_more = True
    while has_more:
        with transaction.atomic():
            if not db.try_lock(_LOCK):
                return
            if (progress := SearchProgress.objects.first() or _start()) is None:
                return
            has_more = _add_changed(progress) or _add_older(progress)
        while segments.add_segment():
            pass


def forget(ids: Sequence[UUID]) -> None:
    """For erasure. The lock keeps a batch that has read the content from writing it back."""
    db.lock(segments.LOCK)  # First, so that new handoffs are indexed while it waits for a segment.
    db.lock(_LOCK)
    segments.amend(db.unprepared(_DELETE, [list(ids)]))


def _start() -> SearchProgress | None:
    last_event = newest_event_id()
    if not writers_finish(patience=0.3):
        return None
    return SearchProgress.objects.create(last_event=last_event, older_than=LAST_ID)


def _add_changed(progress: SearchProgress) -> bool:
    """Returns whether more changes wait."""
    later = Event.objects.filter(id__gt=progress.last_event).order_by("id")
    cut = later.values_list("id", flat=True)[EVENTS_IN_A_BATCH - 1 :].first()
    if (horizon := cut or newest_event_id()) == progress.last_event:
        return False
    # While an earlier event may yet commit, these are indexed but will be read again.
    is_settled = writers_finish(patience=0.3)
    events = later.filter(id__lte=horizon, handoff__isnull=False)
    ids = list(events.filter(type="handoff.opened").values_list("handoff", flat=True))
    said = events.filter(content_hash__isnull=False, handoff__decision__isnull=False)
    edited = [id for id, text in said.values_list("handoff", "handoff__decision") if _entered(text)]
    if edited and not db.try_lock(segments.LOCK):
        # To wait for the segment that is being made would hold up new handoffs.
        edited, is_settled = [], False
    _add(list(dict.fromkeys(ids + edited)))
    if is_settled:
        progress.last_event = horizon
        progress.save()
    return is_settled and cut is not None


def _add_older(progress: SearchProgress) -> bool:
    if progress.older_than is None:
        return False
    older = Content.objects.filter(handoff__lt=progress.older_than).order_by("-handoff_id")
    ids = list(older.values_list("handoff", flat=True)[:OLDER_IN_A_BATCH])
    _add(ids)
    progress.older_than = ids[-1] if len(ids) == OLDER_IN_A_BATCH else None
    progress.save()
    return progress.older_than is not None


def _entered(decision: str | None) -> list[object]:
    """The values that reviewers entered."""
    read = votes.read_decision(decision) if decision else None
    return [*read.edits.values(), *read.answers.values()] if read else []


def _add(ids: list[UUID]) -> None:
    for start in range(0, len(ids), _IN_MEMORY):
        rows = db.query(_READ, [ids[start : start + _IN_MEMORY]])
        vectors = [
            to_vector(
                [title, run_id, _entered(decision), jsontext.loads(payload)],
                also=[*id_terms(id.hex), kind_term(workflow, kind)],
            )
            for id, workflow, kind, title, run_id, decision, payload in rows
        ]
        if rows:
            segments.amend(db.query(_SAVE, [[row[0] for row in rows], "\n".join(vectors)]))
