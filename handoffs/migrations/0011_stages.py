"""Stages and void approvals. Each new column may be null, so no row is rewritten."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

# A function, because only a statement that starts after the wait sees what `apply` committed.
CURRENT_VERSION = """
    CREATE FUNCTION handrail_current_version(workflow text) RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(hashtextextended('handrail.apply ' || workflow, 0));
        RETURN (SELECT current_id FROM handoffs_workflow WHERE name = workflow);
    END $$"""


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0010_attachment_chunks")]

    operations = [
        migrations.AddField("handoff", "similar_to", models.UUIDField(null=True)),
        migrations.AddField("handoff", "stage_began_at", models.DateTimeField(null=True)),
        migrations.AddField("handoff", "earlier_teams", ArrayField(models.TextField(), null=True)),
        migrations.AddField("handoff", "route", models.TextField(null=True)),
        migrations.AddField("handoff", "void_cause", models.TextField(null=True)),
        migrations.AddField("handoff", "stage_results", ArrayField(models.TextField(), null=True)),
        migrations.AddIndex(
            "handoff",
            models.Index(
                "stage_began_at",
                condition=models.Q(stage_began_at__isnull=False),
                name="handoff_staged",
            ),
        ),
        migrations.RunSQL(CURRENT_VERSION, "DROP FUNCTION handrail_current_version"),
    ]
