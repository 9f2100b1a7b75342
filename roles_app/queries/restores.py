"""Whether a backup has been restored, which puts all that was unfinished in doubt."""

from datetime import datetime

from roles_app.models import Restore


def restored_since(instant: datetime | None) -> bool:
    return Restore.objects.filter(at__gt=instant).exists()
