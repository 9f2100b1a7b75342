"""Whether a backup has been restored, which puts all that was unfinished in doubt.

It uses raw SQL, because each call under a limit reads it.
"""

from datetime import datetime

from handoffs import db
from roles_app.models import Restore

LIMITS_USED_UP = "SELECT max(at) FROM roles_app_restore WHERE limits_used_up"


def restored_since(instant: datetime | None) -> bool:
    return Restore.objects.filter(at__gt=instant).exists()


def limits_used_up_at() -> datetime | None:
    """When a restore last lost the counts of limits and budgets, unless they have been reset."""
    at: datetime | None = db.query(LIMITS_USED_UP)[0][0]
    return at
