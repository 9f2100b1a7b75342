"""Timeouts that no request has come across. Each is applied under its run's lock, so once.

It uses raw SQL, because it asks every second whether anything is due.
"""

import logging
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from handoffs import clock, db, periodic
from roles_app.actions.confirmations import time_out_confirmation
from roles_app.actions.delegating import time_out_delegation
from roles_app.actions.inbox import announce_due_items
from roles_app.models import Delegation, Entry

logger = logging.getLogger(__name__)

# A tick does this many at most, so that a crowd of them cannot make a handoff's deadline late.
BATCH = 100

# Nearly every tick finds nothing, and this costs a fraction of building the ORM's queries.
_ANY_DUE = f"""
    SELECT WHERE EXISTS (SELECT FROM {Entry._meta.db_table} WHERE expires_at <= %(now)s)
        OR EXISTS (SELECT FROM {Delegation._meta.db_table} WHERE expires_at <= %(now)s)"""


def sweep_roles() -> None:
    if db.query(_ANY_DUE, {"now": clock.now()}):
        _time_out(Entry.objects.all(), time_out_confirmation)
        _time_out(Delegation.objects.all(), time_out_delegation)
    announce_due_items()


def _time_out(rows: QuerySet[Any], action: Callable[[Any], object]) -> None:
    for row in rows.filter(expires_at__lte=clock.now()).order_by("expires_at")[:BATCH]:
        attempt(action, row)


def attempt(action: Callable[..., object], *args: Any) -> None:
    """One that fails is tried again at the next tick, and holds up no other."""
    periodic.still_working()
    try:
        with transaction.atomic():
            action(*args)
    except Exception as error:
        db.raise_if_outage(error)
        logger.exception("Could not run %s for %s", action.__name__, args[0])
