"""The tables. They hold no logic: every write goes through `handoffs.actions`."""

from handoffs.models.attachments import Attachment, AttachmentChunk
from handoffs.models.events import ADMINISTRATIVE, Alert, Event, EventContent, LogEvent
from handoffs.models.handoffs import Content, Handoff
from handoffs.models.outbox import Callback, Endpoint, Notice, Webhook
from handoffs.models.pauses import Pause
from handoffs.models.search import SearchEntry, SearchPosting, SearchProgress, SearchSegment
from handoffs.models.site import Site, SiteHours
from handoffs.models.workflows import CompiledSpec, IdempotencyRecord, Kind, Run, Version, Workflow

__all__ = [
    "ADMINISTRATIVE",
    "Alert",
    "Attachment",
    "AttachmentChunk",
    "Callback",
    "CompiledSpec",
    "Content",
    "Endpoint",
    "Event",
    "EventContent",
    "Handoff",
    "IdempotencyRecord",
    "Kind",
    "LogEvent",
    "Notice",
    "Pause",
    "Run",
    "SearchEntry",
    "SearchPosting",
    "SearchProgress",
    "SearchSegment",
    "Site",
    "SiteHours",
    "Version",
    "Webhook",
    "Workflow",
]
