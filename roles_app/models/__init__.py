"""The tables. They hold no logic: every write goes through `roles_app.actions`."""

from roles_app.models.allowed_calls import AllowedCall
from roles_app.models.autonomy import Grant, PlannedHandoff, PlanState
from roles_app.models.entries import Anomaly, Entry, Restore, Use
from roles_app.models.work import Delegation, InboxItem

__all__ = [
    "AllowedCall",
    "Anomaly",
    "Delegation",
    "Entry",
    "Grant",
    "InboxItem",
    "PlanState",
    "PlannedHandoff",
    "Restore",
    "Use",
]
