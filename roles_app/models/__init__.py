"""The tables. They hold no logic: every write goes through `roles_app.actions`."""

from roles_app.models.entries import Anomaly, Entry, Restore, Use
from roles_app.models.work import Delegation, InboxItem

__all__ = ["Anomaly", "Delegation", "Entry", "InboxItem", "Restore", "Use"]
