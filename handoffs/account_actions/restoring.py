"""What a restore does to sessions and one-time links."""

from datetime import datetime

from django.contrib.sessions.models import Session

from handoffs.accounts.models import Link
from handoffs.hooks import RecordsHook


class SignInRecords(RecordsHook):
    def restored(self, at: datetime) -> None:
        """A link may have been used since the backup, and a session ended."""
        Link.objects.all().delete()
        Session.objects.all().delete()
