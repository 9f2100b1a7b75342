"""The journal also takes the results of a handoff's earlier stages."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

BEFORE = (
    *("workflow", "kind", "team", "band", "status", "origin", "opened_at", "ended_at"),
    *("escalate_at", "escalation_level", "escalated_to", "voters", "awaited", "result_ok"),
    *("sla_result", "sla_at", "sla_team", "claim_seconds", "decide_seconds"),
    *("agreement", "edited_fields"),
)


def journal_function(*columns: str) -> str:
    old, new = (", ".join(f"{row}.{name}" for name in columns) for row in ("OLD", "NEW"))
    insert = f"INSERT INTO reports_journalentry (weight, {', '.join(columns)}) VALUES"
    return f"""
        CREATE OR REPLACE FUNCTION handrail_journal() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP = 'INSERT' THEN
                {insert} (1, {new});
            ELSIF TG_OP = 'DELETE' THEN
                {insert} (-1, {old});
            ELSIF ({old}) IS DISTINCT FROM ({new}) THEN
                {insert} (-1, {old}), (1, {new});
            END IF;
            RETURN NULL;
        END $$"""


class Migration(migrations.Migration):
    dependencies = [("reports", "0003_plain_names"), ("handoffs", "0011_stages")]

    operations = [
        migrations.AddField("journalentry", "stage_began_at", models.DateTimeField(null=True)),
        migrations.AddField(
            "journalentry", "stage_results", ArrayField(models.TextField(), null=True)
        ),
        migrations.RunSQL(
            journal_function(*BEFORE, "stage_began_at", "stage_results"), journal_function(*BEFORE)
        ),
    ]
