"""The log as JSON lines, for a records request."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, TextField, When
from django.db.models.functions import Cast, Coalesce

from handoffs import hooks
from handoffs.domain import jsontext, run_ids
from handoffs.domain.errors import Invalid
from handoffs.domain.jsontext import Raw
from handoffs.models import Content, EventContent, Handoff, LogEvent, Run, Workflow

_BATCH = 200
# An annotation cannot take the name of a field.
_RENAMED = {"details": "data", "said": "content", "run_key": "run_id"}


def select_events(
    *,
    start: datetime | None = None,
    end: datetime | None = None,
    handoff: UUID | None = None,
    workflow: str | None = None,
    run_id: str | None = None,
    actor: str | None = None,
) -> QuerySet[LogEvent]:
    # A mistyped name must not answer a records request with "there is nothing".
    if workflow is not None and not Workflow.objects.filter(name=workflow).exists():
        raise Invalid.one("--workflow", f"There is no workflow '{workflow}'.")
    if handoff is not None and not Handoff.objects.filter(id=handoff).exists():
        raise Invalid.one("--handoff", f"There is no handoff {handoff}.")
    filters = {
        "at__gte": start,
        "at__lt": end,
        "handoff": handoff,
        "actor__iexact": actor,
    }
    events = LogEvent.objects.filter(**{name: v for name, v in filters.items() if v is not None})
    if run_id is not None:
        return events.filter(_of_run(run_id, workflow))
    if workflow is not None:
        own = Q(handoff__workflow=workflow) | Q(subject__startswith=f"run:{workflow}/")
        return events.filter(own)
    return events


def _of_run(run_id: str, workflow: str | None) -> Q:
    """Its handoffs, calls, steps and delegations, erased or not, in each workflow that has it."""
    handoffs: list[UUID] = []
    subjects: list[str] = []
    runs: list[int] = []
    for name in [workflow] if workflow else Workflow.objects.values_list("name", flat=True):
        ids = [run_id, run_ids.erased(name, run_id)]
        if found := Run.objects.filter(workflow=name, key__in=ids).values_list("id", flat=True):
            runs += found
            own = Handoff.objects.filter(workflow=name, run_id__in=ids)
            handoffs += own.values_list("id", flat=True)
            subjects += run_ids.subjects(name, run_id)
    if not subjects:
        raise Invalid.one("--run", f"There is no run '{run_id}'.")
    return Q(handoff__in=handoffs) | Q(run__in=runs) | Q(run=None, subject__in=subjects)


def lines(events: QuerySet[LogEvent], *, content: bool = True) -> Iterator[bytes]:
    """Inside a transaction. An opening carries what the agent sent, apart from its own `state`."""
    said = EventContent.objects.filter(hash=OuterRef("content_hash"))
    sent = Content.objects.filter(handoff=OuterRef("handoff_id"))
    handoff = Handoff.objects.filter(id=OuterRef("handoff_id"))

    def on_opening(rows: QuerySet[Content] | QuerySet[Handoff], name: str) -> Case:
        return Case(When(type="handoff.opened", then=Subquery(rows.values(name))))

    plain = {name: on_opening(handoff, name) for name in ("workflow", "kind")}
    plain["run_key"] = on_opening(handoff, "run_id")
    texts: dict[str, Cast | Case | Coalesce] = {"details": Cast("data", TextField())}
    if content:
        texts["said"] = Coalesce(Subquery(said.values("text")), "content")
        texts |= {name: on_opening(sent, name) for name in ("payload", "evidence")}
        plain["attachments"] = on_opening(sent, "attachments")
    names = ("id", "at", "type", "actor", "handoff", "subject", "content_hash")
    for row in _with_runs(events.order_by("id").values(*names, **plain, **texts).iterator(_BATCH)):
        line = {
            _RENAMED.get(name, name): Raw(value) if name in texts else value
            for name, value in row.items()
            if value is not None
        }
        yield jsontext.encode(line) + b"\n"


def _with_runs(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A subject has only a hash of its run's id, so the id is read from the event's record."""
    while batch := list(islice(rows, _BATCH)):
        in_runs = [row for row in batch if (row["subject"] or "").startswith("run:")]
        records = [jsontext.loads(row["details"]).get("id") for row in in_runs]
        asked = list(filter(None, records))
        runs = {id: run for hook in hooks.records for id, run in hook.run_ids(asked).items()}
        for row, id in zip(in_runs, records, strict=True):
            row["workflow"] = row["subject"].removeprefix("run:").partition("/")[0]
            row["run_key"] = runs.get(id)
        yield from batch
