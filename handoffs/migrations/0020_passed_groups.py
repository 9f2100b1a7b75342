"""Lets the teams of earlier stages list a handoff. Only handoffs with such teams are indexed."""

from django.db import migrations, models
from django.db.models.functions import Coalesce


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0019_callbacks")]

    operations = [
        migrations.AddIndex(
            "handoff",
            models.Index(
                *("status", "workflow", "kind", "team", "escalated_to", "rank", "warned"),
                *("earlier_teams", Coalesce("ended_at", "due_at"), "id"),
                condition=models.Q(earlier_teams__isnull=False),
                name="handoff_passed_groups",
            ),
        ),
    ]
