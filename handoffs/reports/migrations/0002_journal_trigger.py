"""Every change to a handoff's report columns is journalled, whatever code makes it."""

from django.db import migrations

COLUMNS = (
    *("workflow", "kind", "team", "band", "status", "origin", "opened_at", "ended_at"),
    *("escalate_at", "escalation_level", "escalated_to", "voters", "awaited", "result_ok"),
    *("sla_result", "sla_at", "sla_team", "claim_seconds", "decide_seconds"),
    *("agreement", "edited_fields"),
)
OLD, NEW = (", ".join(f"{row}.{name}" for name in COLUMNS) for row in ("OLD", "NEW"))
INSERT = f"INSERT INTO reports_journalentry (weight, {', '.join(COLUMNS)}) VALUES"


class Migration(migrations.Migration):
    dependencies = [("reports", "0001_initial"), ("handoffs", "0001_initial")]

    operations = [
        # The comparison is in the function, whose plan is kept: a WHEN clause is prepared again
        # for each statement.
        migrations.RunSQL(
            f"""
            CREATE FUNCTION handrail_journal() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                IF TG_OP = 'INSERT' THEN
                    {INSERT} (1, {NEW});
                ELSIF TG_OP = 'DELETE' THEN
                    {INSERT} (-1, {OLD});
                ELSIF ({OLD}) IS DISTINCT FROM ({NEW}) THEN
                    {INSERT} (-1, {OLD}), (1, {NEW});
                END IF;
                RETURN NULL;
            END $$
            """,
            "DROP FUNCTION handrail_journal",
        ),
        migrations.RunSQL(
            "CREATE TRIGGER journal AFTER INSERT OR UPDATE OR DELETE ON handoffs_handoff"
            " FOR EACH ROW EXECUTE FUNCTION handrail_journal()",
            "DROP TRIGGER journal ON handoffs_handoff",
        ),
    ]
