"""Erases what people and agents wrote. Events keep only its salted hash, so the chain still holds.

Who decided what, and when, stays: so do the figures in reports.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from msgspec import UNSET

from handoffs import clock, db, hooks
from handoffs.actions import indexing
from handoffs.actions.audit import record
from handoffs.actions.locking import lock_run
from handoffs.domain import jsontext, run_ids, votes
from handoffs.domain.errors import Conflict, NotFound
from handoffs.domain.states import PENDING
from handoffs.models import (
    Attachment,
    Content,
    Event,
    EventContent,
    Handoff,
    IdempotencyRecord,
    Run,
    Webhook,
)
from handoffs.queries.kinds import rules_of

HANDOFF_ERASED = "handoff.erased"
SUBJECT_ERASED = "content.erased"
RETENTION = "retention"
BATCH = 500

_ERASED_FIELDS = (
    "title",
    "resume_key",
    "fingerprint",
    "edited_to",
    "decision",
    "edited_fields",
    "result",
    "correction",
    "questions",
    "rejection",
    "answer_files",
    "awaited",
    "next_at",
)


@transaction.atomic
def erase_handoffs(ids: Sequence[UUID], *, actor: object, reason: str) -> int:
    """Returns how many were not erased already. `reason` stays on the record for ever."""
    count = _erase(ids, actor, reason)
    forget_requests(ids)
    return count


def forget_requests(records: Iterable[Any]) -> None:
    """The hash in an idempotency record would give a small payload away."""
    IdempotencyRecord.objects.filter(record_id__in=records).exclude(request_hash="").update(
        request_hash=""
    )


@transaction.atomic
def _erase(ids: Sequence[UUID], actor: object, reason: str) -> int:
    rows = Handoff.objects.filter(id__in=ids).order_by("id")
    handoffs = list(rows.select_for_update(no_key=True))
    if missing := set(ids) - {handoff.id for handoff in handoffs}:
        raise NotFound(f"handoff ({missing.pop()})")
    for handoff in handoffs:
        if handoff.status == PENDING:
            detail = f"The handoff {handoff.id} is pending. Decide or cancel it, then erase it."
            raise Conflict("still_pending", detail)

    contents = Content.objects.filter(handoff__in=ids)
    files = dict(contents.values_list("handoff", "attachments"))
    batch = db.Batch()
    for handoff in handoffs:
        if handoff.id in files:
            files[handoff.id] += handoff.answer_files or []
            _blank(handoff)
            batch.update(handoff, _ERASED_FIELDS)
            data = {"reason": reason}
            record(HANDOFF_ERASED, actor=actor, handoff_id=handoff.id, data=data, batch=batch)
    batch.save()
    db.delete(contents)
    indexing.forget(ids)
    _erase_said(Event.objects.filter(handoff__in=ids))
    attachments = [id for listed in files.values() for id in listed]
    erase_attachments(Attachment.objects.filter(Q(id__in=attachments) | Q(handoff_id__in=ids)))
    Webhook.objects.filter(handoff__in=ids).update(body="", next_at=None)
    for hook in hooks.records:
        hook.erase_handoffs(ids)
    return len(files)


def _blank(handoff: Handoff) -> None:
    handoff.title, handoff.fingerprint, handoff.result = rules_of(handoff).name, "", None
    handoff.awaited, handoff.next_at, handoff.resume_key = False, None, None
    # Below a field's own name, a key can itself be data, such as an address.
    handoff.edited_fields = sorted({path.partition(".")[0] for path in handoff.edited_fields})
    handoff.questions = handoff.rejection = handoff.answer_files = handoff.edited_to = None
    if handoff.correction:
        handoff.correction = jsontext.dumps(jsontext.loads(handoff.correction) | {"reason": None})
    if handoff.decision:
        decision = votes.read_decision(handoff.decision)
        decision.rationale, decision.candidate = None, None
        decision.answers, decision.edits, decision.attachments = {}, {}, UNSET
        handoff.decision = jsontext.dumps(decision)


def _erase_said(events: QuerySet[Event]) -> int:
    return EventContent.objects.filter(hash__in=events.values("content_hash")).delete()[0]


def erase_attachments(attachments: QuerySet[Attachment]) -> None:
    """Those that nothing lists any more."""
    kept = Content.objects.filter(handoff=OuterRef("handoff_id"))  # for a reviewer's file
    for id in attachments.filter(~Exists(kept)).values_list("id", flat=True):
        listing = Content.objects.exclude(attachments=[]).filter(attachments__contains=[id])
        answers = Handoff.objects.filter(answer_files__isnull=False, answer_files__contains=[id])
        is_listed = listing.exists() or answers.exists()
        if not (is_listed or any(hook.lists_attachment(id) for hook in hooks.records)):
            Attachment.objects.filter(id=id).only("id").delete()
            IdempotencyRecord.objects.filter(record_id=id).delete()


@transaction.atomic
def erase_run(workflow: str, run_id: str, *, actor: object, reason: str) -> int:
    """Its handoffs, and all else that it holds. Returns how many handoffs were erased."""
    if not Run.objects.filter(workflow=workflow, key=run_id).exists():
        run_id = run_ids.erased(workflow, run_id)
    if not Run.objects.filter(workflow=workflow, key=run_id).exists():
        raise NotFound("run")
    run = lock_run(workflow, run_id)
    ids = Handoff.objects.filter(workflow=workflow, run_id=run_id).values_list("id", flat=True)
    count = erase_handoffs(list(ids), actor=actor, reason=reason)
    subjects = [each for hook in hooks.records for each in hook.erase_run(workflow, run_id)]
    current, released = run_ids.subjects(workflow, run_id)
    if Event.objects.filter(subject=released).exists():
        subjects.append(released)
    for subject in dict.fromkeys([current, *subjects]):
        _erase_said(Event.objects.filter(subject=subject, handoff=None))
        record(SUBJECT_ERASED, actor=actor, subject=subject, data={"reason": reason})
    _erase_id(run)
    return count


def _erase_id(run: Run) -> None:
    """The old id then names a fresh run, unless that would undo a completion or a debt."""
    workflow, old, new = run.workflow, run.key, run_ids.erased(run.workflow, run.key)
    if new == old:
        return
    if not run.completed_at and any(hook.owes_handoff(workflow, old) for hook in hooks.records):
        run.completed_at = clock.now()
    Handoff.objects.filter(workflow=workflow, run_id=old).update(run_id=new)
    for hook in hooks.records:
        hook.rename_run(workflow, old, new)
    Run.objects.filter(workflow=workflow, key=new).delete()  # the same id was erased before
    run.key = new
    run.save()


def ended_before(cutoff: datetime) -> QuerySet[Handoff]:
    """An approval that its agent has yet to collect is unfinished work, however old."""
    return Handoff.objects.filter(ended_at__lt=cutoff, awaited=False).exclude(fingerprint="")


def erase_before(cutoff: datetime, *, actor: object, reason: str) -> int:
    """Returns how many handoffs were erased. Each batch commits by itself."""
    count, due = 0, ended_before(cutoff).order_by("ended_at")
    if due.exists():
        # First too, since a later call would not come back to batches that were erased already.
        forget_requests(due.values("id"))
    rest = due
    while rows := list(rest.values_list("id", "ended_at")[:BATCH]):
        count += _erase([id for id, _ in rows], actor, reason)
        rest = due.filter(ended_at__gte=rows[-1][1])
    with transaction.atomic():
        if count:
            forget_requests(Handoff.objects.filter(fingerprint="").values("id"))
        for hook in hooks.records:
            hook.erase_before(cutoff)
        erase_attachments(Attachment.objects.filter(created_at__lt=cutoff))
        others = Event.objects.filter(handoff=None, subject__isnull=False, at__lt=cutoff)
        if _erase_said(others) or count:
            data = {"before": cutoff, "handoffs": count, "reason": reason}
            record("retention.applied", actor=actor, subject=RETENTION, data=data)
    return count


def last_cutoff() -> datetime | None:
    """Before this, the content of events that belong to no handoff has been erased."""
    cutoffs = Event.objects.filter(subject=RETENTION).values_list("data__before", flat=True)
    return max(map(datetime.fromisoformat, filter(None, cutoffs)), default=None)
