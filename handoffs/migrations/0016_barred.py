"""Separation of duties. The new column may be null, so no row is rewritten."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0015_pauses")]

    operations = [
        migrations.AddField("handoff", "barred", ArrayField(models.TextField(), null=True)),
        migrations.AddIndex(
            "handoff",
            models.Index("team", condition=models.Q(barred__isnull=False), name="handoff_barred"),
        ),
    ]
