from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.db.models import Q
from django.utils import timezone


def start_counting(apps: Any, schema_editor: Any) -> None:
    """From now, for those who have signed in through the provider and hold what a rule gives."""
    ruled = set(apps.get_model("accounts", "GroupRule").objects.values_list("team", flat=True))
    given = Q(admitted_by_group=True) | Q(teams__in=ruled - {None})
    if None in ruled:
        given |= Q(is_admin=True)
    if "managers" in ruled:
        given |= Q(is_manager=True)
    people = apps.get_model("accounts", "User").objects.filter(given, identities__isnull=False)
    people.update(groups_trusted_until=timezone.now() + timedelta(days=settings.OIDC_TOKEN_DAYS))


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]

    operations = [
        migrations.AddField("user", "groups_trusted_until", models.DateTimeField(null=True)),
        migrations.RunPython(start_counting, migrations.RunPython.noop),
    ]
