from datetime import datetime

from django.apps import AppConfig

from handoffs.audit import holders


class AccountsConfig(AppConfig):
    name = "handoffs.accounts"

    def ready(self) -> None:
        from handoffs.accounts.signin import recording

        recording.listen()
        holders.register(_WaysIn())


class _WaysIn(holders.Holder):
    def restored(self, at: datetime) -> None:
        """A link may have been used since the backup, and a session ended."""
        from django.contrib.sessions.models import Session

        from handoffs.accounts.models import Link

        Link.objects.all().delete()
        Session.objects.all().delete()
