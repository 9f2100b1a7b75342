"""Pauses, and the function by which an action asks whether one stops it."""

from django.db import migrations, models

# A function, because only a statement that starts after the wait sees the pause that it waited for.
PAUSED = """
    CREATE FUNCTION handrail_paused(_workflow text, _agent bigint, _roles text[], _kind text)
    RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(hashtextextended('handrail.pause ' || _workflow, 0));
        RETURN EXISTS (
            SELECT FROM handoffs_pause p WHERE p.ended_at IS NULL AND p.workflow = _workflow
              AND (p.agent_id IS NULL OR p.agent_id = _agent)
              AND (p.role IS NULL OR p.role = ANY(_roles))
              AND (p.kinds IS NULL OR _kind ~* p.kinds));
    END $$"""


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_agent_reactivated_at"),
        ("handoffs", "0014_log_view"),
    ]

    operations = [
        migrations.CreateModel(
            "Pause",
            [
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                (
                    "agent",
                    models.ForeignKey(
                        "accounts.Agent",
                        models.PROTECT,
                        null=True,
                        related_name="+",
                        db_index=False,
                    ),
                ),
                ("role", models.TextField(null=True)),
                ("tool", models.TextField(null=True)),
                ("kinds", models.TextField(null=True)),
                ("started_at", models.DateTimeField()),
                ("started_by", models.TextField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("ended_by", models.TextField(null=True)),
                ("clearing_since", models.DateTimeField(null=True)),
                ("clearing_for", models.TextField(null=True)),
                ("cancelled", models.IntegerField(default=0)),
            ],
            options={
                "indexes": [
                    models.Index(
                        "workflow", condition=models.Q(ended_at=None), name="pause_in_force"
                    ),
                    models.Index(
                        "clearing_since",
                        condition=models.Q(clearing_since__isnull=False),
                        name="pause_clearing",
                    ),
                ]
            },
        ),
        migrations.RunSQL(PAUSED, "DROP FUNCTION handrail_paused"),
    ]
