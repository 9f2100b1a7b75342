"""The journal also takes held time, withdrawals and corrections."""

from importlib import import_module

from django.db import migrations, models

previous = import_module("handoffs.reports.migrations.0004_stage_results")
BEFORE = (*previous.BEFORE, "stage_began_at", "stage_results")
AFTER = (*BEFORE, "held_seconds", "withdrawn_at", "corrected_at")


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0004_stage_results"),
        ("handoffs", "0017_waiting_and_taking_back"),
    ]

    operations = [
        migrations.AddField("journalentry", "held_seconds", models.FloatField(null=True)),
        migrations.AddField("journalentry", "withdrawn_at", models.DateTimeField(null=True)),
        migrations.AddField("journalentry", "corrected_at", models.DateTimeField(null=True)),
        migrations.RunSQL(previous.journal_function(*AFTER), previous.journal_function(*BEFORE)),
    ]
