"""The log as JSON lines, for a records request."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from django.db.models import Case, OuterRef, QuerySet, Subquery, TextField, When
from django.db.models.functions import Cast

from handoffs.domain import jsontext
from handoffs.domain.errors import Invalid
from handoffs.domain.jsontext import Raw
from handoffs.models import Content, Event, EventContent, Handoff, Workflow


def select_events(
    *,
    start: datetime | None = None,
    end: datetime | None = None,
    handoff: UUID | None = None,
    workflow: str | None = None,
    run_id: str | None = None,
    actor: str | None = None,
) -> QuerySet[Event]:
    # A mistyped name must not answer a records request with "there is nothing".
    if workflow is not None and not Workflow.objects.filter(name=workflow).exists():
        raise Invalid.one("--workflow", f"There is no workflow '{workflow}'.")
    if handoff is not None and not Handoff.objects.filter(id=handoff).exists():
        raise Invalid.one("--handoff", f"There is no handoff {handoff}.")
    filters = {
        "at__gte": start,
        "at__lt": end,
        "handoff": handoff,
        "handoff__workflow": workflow,
        "handoff__run_id": run_id,
        "actor__iexact": actor,
    }
    return Event.objects.filter(**{name: v for name, v in filters.items() if v is not None})


def lines(events: QuerySet[Event], *, content: bool = True) -> Iterator[bytes]:
    """Inside a transaction. An opening carries what the agent sent, apart from its own `state`."""
    said = EventContent.objects.filter(hash=OuterRef("content_hash"))
    sent = Content.objects.filter(handoff=OuterRef("handoff_id"))
    handoff = Handoff.objects.filter(id=OuterRef("handoff_id"))

    def on_opening(rows: QuerySet[Content] | QuerySet[Handoff], name: str) -> Case:
        return Case(When(type="handoff.opened", then=Subquery(rows.values(name))))

    plain = {name: on_opening(handoff, name) for name in ("workflow", "run_id", "kind")}
    texts: dict[str, Cast | Case | Subquery] = {"details": Cast("data", TextField())}
    if content:
        texts["content"] = Subquery(said.values("text"))
        texts |= {name: on_opening(sent, name) for name in ("payload", "evidence")}
        plain["attachments"] = on_opening(sent, "attachments")
    names = ("id", "at", "type", "actor", "handoff", "subject", "content_hash")
    for row in events.order_by("id").values(*names, **plain, **texts).iterator(200):
        line = {
            "data" if name == "details" else name: Raw(value) if name in texts else value
            for name, value in row.items()
            if value is not None
        }
        yield jsontext.encode(line) + b"\n"
