"""This app's part in erasure, retention, restores and `audit verify`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from uuid import UUID

from django.db.models import BinaryField, Case, F, Func, Q, QuerySet, TextField, Value, When

from handoffs import db
from handoffs.actions.audit import record
from handoffs.audit.erasure import RETENTION, erase_attachments, forget_requests
from handoffs.domain.callers import SYSTEM
from handoffs.domain.errors import Conflict
from handoffs.domain.states import PENDING
from handoffs.hooks import RecordsHook
from handoffs.models import Alert, Attachment, Handoff, Run
from handoffs.queries.kinds import rules_of
from roles_app.actions import grants, plans
from roles_app.actions.delegating import run_link
from roles_app.models import AllowedCall, Anomaly, Delegation, Entry, InboxItem, Restore
from roles_app.models.allowed_calls import DAY
from roles_app.queries.delegations import ACTIVE
from roles_app.queries.history import owes_handoff
from roles_app.queries.integrity import entry_faults


class RolesRecords(RecordsHook):
    def erase_handoffs(self, ids: Sequence[UUID]) -> None:
        asked = list(Entry.objects.filter(handoff__in=ids).values_list("id", flat=True))
        # Where only a glob matched a tool, the agent's own name for it is in the handoff's kind.
        coined = Entry.objects.filter(id__in=asked, type=Entry.Type.TOOL, coined=True)
        for handoff in Handoff.objects.filter(id__in=coined.values("handoff"), hooked=True):
            Handoff.objects.filter(id=handoff.id).update(kind=rules_of(handoff).id)
        _blank(Entry.objects.filter(Q(id__in=asked) | Q(about__in=asked)))
        corrected = Entry.objects.filter(id__in=asked).exclude(about=None)
        refs = [*asked, *corrected.values_list("about", flat=True)]
        InboxItem.objects.filter(ref__in=refs).update(body=None)
        grants.erase(ids)
        Anomaly.objects.filter(handoff__in=ids).update(step=None)

    def erase_run(self, workflow: str, run_id: str) -> Sequence[str]:
        own = {"workflow": workflow, "run_id": run_id}
        delegations = Delegation.objects.filter(**own)
        unconfirmed = Entry.objects.filter(**own, expires_at__isnull=False)
        if delegations.filter(status__in=ACTIVE).exists() or unconfirmed.exists():
            detail = (
                "This run has an open delegation or confirmation. Erase it once that has ended."
            )
            raise Conflict("still_pending", detail)
        _blank(Entry.objects.filter(**own))
        _blank_calls(AllowedCall.objects.filter(run__workflow=workflow, run__key=run_id))
        InboxItem.objects.filter(**own).update(body=None)
        return ()

    def owes_handoff(self, workflow: str, run_id: str) -> bool:
        return owes_handoff(workflow, run_id)

    def rename_run(self, workflow: str, old: str, new: str) -> None:
        for model in (Entry, Delegation, InboxItem):
            model.objects.filter(workflow=workflow, run_id=old).update(run_id=new)
        # If the same id was erased before, that run's row is about to be deleted.
        run = Run.objects.get(workflow=workflow, key=old)
        earlier = Run.objects.filter(workflow=workflow, key=new).select_for_update().first()
        if earlier:
            db.allow_rewriting()
            AllowedCall.objects.filter(run=earlier).update(run=run)
        Alert.objects.filter(link=run_link(workflow, old)).update(link=run_link(workflow, new))

    def run_ids(self, records: Sequence[str]) -> dict[str, str]:
        found = Entry.objects.filter(id__in=records).values_list("id", "run_id")
        calls = AllowedCall.objects.filter(id__in=records).values_list("id", "run__key")
        return {str(id): run_id for id, run_id in (*found, *calls)}

    def erase_before(self, cutoff: datetime) -> None:
        active = Delegation.objects.filter(status__in=ACTIVE).values("entry")
        old = Entry.objects.filter(at__lt=cutoff, expires_at=None).exclude(id__in=active)
        old = old.exclude(handoff__status=PENDING).exclude(handoff__awaited=True)
        calls = AllowedCall.objects.alias(day=DAY).filter(
            day__lte=cutoff.astimezone(UTC).date(), at__lt=cutoff
        )
        if count := _blank(old.exclude(about__in=active)) + _blank_calls(calls):
            data = {"before": cutoff, "records": count}
            record("records.erased", actor=SYSTEM, subject=RETENTION, data=data)
        InboxItem.objects.filter(done_at__lt=cutoff, body__isnull=False).update(body=None)

    def lists_attachment(self, id: UUID) -> bool:
        listing = Delegation.objects.exclude(attachments=[]).filter(attachments__contains=[id])
        return listing.exists()

    def faults(self) -> Iterator[str]:
        return entry_faults()

    def restored(self, at: datetime) -> None:
        Restore.objects.create(at=at, limits_used_up=True)
        plans.restart_all()
        grants.revoke_all()
        InboxItem.objects.filter(done_at=None).update(restored=True)


def _blank_calls(calls: QuerySet[AllowedCall]) -> int:
    db.allow_rewriting()
    sealed = ("salt", "request", "tool", "digest")
    return calls.filter(salt__isnull=False).update(
        digest=Func(*sealed, function="handrail_call_digest", output_field=BinaryField()),
        tool=Case(When(coined=True, then=Value("", TextField())), default=F("tool")),
        salt=None,
        request=None,
        result=None,
        advice=None,
    )


def _blank(entries: QuerySet[Entry]) -> int:
    entries = entries.exclude(salt="")
    if not entries.exists():
        return 0
    forget_requests(entries.values("id"))
    Delegation.objects.filter(entry__in=entries.filter(coined=True)).update(to="")
    # Work whose last attempt timed out has no latest entry, and may still list earlier files.
    over = Q(latest__in=entries) | Q(latest=None, entry__in=entries)
    with_files = Delegation.objects.exclude(attachments=[]).filter(over)
    files = [id for listed in with_files.values_list("attachments", flat=True) for id in listed]
    with_files.update(attachments=[])
    count = entries.update(
        subject=Case(When(coined=True, then=Value("", TextField())), default=F("subject")),
        salt="",
        request=None,
        result=None,
        fingerprint=None,
        resume_key=None,
        reason="",
        warnings=[],
    )
    erase_attachments(Attachment.objects.filter(id__in=files))
    return count
