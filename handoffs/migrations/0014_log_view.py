"""A view of the whole audit log, and what retention needs to delete from it."""

from django.db import migrations, models
from django.db.models.fields.json import KeyTextTransform

VIEW = """
    CREATE VIEW handoffs_log AS
    SELECT id, at, type, actor, handoff_id, subject, data, content_hash, mark,
        null::bigint AS run_id, null::text AS content
    FROM handoffs_event"""
TRIGGER = """
    DROP TRIGGER append_only ON handoffs_event;
    CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON handoffs_event
    FOR EACH STATEMENT WHEN (current_setting('handrail.rewriting', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION handrail_refuse_change()"""


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0013_workflow_unreviewed")]

    operations = [
        migrations.RunSQL([VIEW], ["DROP VIEW handoffs_log"]),
        migrations.RunSQL([TRIGGER], migrations.RunSQL.noop),
        migrations.CreateModel(
            name="LogEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("type", models.TextField()),
                ("actor", models.TextField()),
                ("subject", models.TextField(null=True)),
                ("data", models.JSONField()),
                ("content_hash", models.TextField(null=True)),
                ("mark", models.TextField()),
                ("content", models.TextField(null=True)),
            ],
            options={"db_table": "handoffs_log", "managed": False},
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                KeyTextTransform("id", "data"),
                condition=models.Q(type="tool.result"),
                name="event_result",
            ),
        ),
        migrations.AddIndex(
            model_name="idempotencyrecord",
            index=models.Index(models.F("record_id"), name="receipt_record"),
        ),
    ]
