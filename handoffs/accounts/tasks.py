"""Deletes expired sessions, links and counters.

It uses raw SQL, because Django's cache table has no model.
"""

from django.conf import settings
from django.contrib.sessions.models import Session

from handoffs import clock, db
from handoffs.accounts.models import Link
from handoffs.periodic import every

_EXPIRED_COUNTERS = f"DELETE FROM {settings.CACHES['default']['LOCATION']} WHERE expires < %s"


@every(300, queue="chores")
def forget_expired() -> None:
    now = clock.now()
    Session.objects.filter(expire_date__lt=now).delete()
    Link.objects.filter(expires_at__lt=now).delete()
    db.query(_EXPIRED_COUNTERS, [now])
