"""Holds, questions, undo windows and corrections. No row is rewritten: each column may be null."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models

TEXTS = ("clock", "rejection", "questions", "correction")
INSTANTS = ("final_at", "held_until", "withdrawn_at", "corrected_at")
TOPICS = ("arrival", "assignment", "answer", "warning", "breach", "escalation", "alert")


def having(column: str) -> models.Q:
    return models.Q(**{f"{column}__isnull": False})


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0016_barred")]

    operations = [
        *(migrations.AddField("handoff", name, models.TextField(null=True)) for name in TEXTS),
        *(migrations.AddField("handoff", n, models.DateTimeField(null=True)) for n in INSTANTS),
        migrations.AddField("handoff", "answers_questions", models.BooleanField(null=True)),
        migrations.AddField("handoff", "answer_count", models.SmallIntegerField(null=True)),
        migrations.AddField("handoff", "answer_files", ArrayField(models.UUIDField(), null=True)),
        migrations.AddField("handoff", "held_seconds", models.FloatField(null=True)),
        *(
            migrations.AddIndex("handoff", models.Index(key, condition=having(column), name=name))
            for key, column, name in (
                ("ended_at", "held_seconds", "handoff_held"),
                ("withdrawn_at", "withdrawn_at", "handoff_withdrawn"),
                ("corrected_at", "corrected_at", "handoff_corrected"),
            )
        ),
        migrations.AddIndex(
            "handoff",
            GinIndex(
                fields=["answer_files"],
                condition=having("answer_files"),
                name="handoff_answer_files",
            ),
        ),
        migrations.AlterField(
            "notice", "topic", models.TextField(choices=[(t, t.title()) for t in TOPICS])
        ),
    ]
