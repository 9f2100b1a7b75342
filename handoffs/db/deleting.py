"""For erasure and retention, which change in bulk what nothing else may."""

from typing import Any

from django.db.models import QuerySet

from handoffs.db.statements import query


def allow_rewriting() -> None:
    """Lets this transaction past the triggers that keep the audit log append-only."""
    query("SELECT set_config('handrail.rewriting', 'on', true)")


def delete(rows: QuerySet[Any]) -> int:
    """One DELETE. `rows.delete()` would load them, and search unindexed columns for references."""
    return rows._raw_delete(rows.db) or 0
