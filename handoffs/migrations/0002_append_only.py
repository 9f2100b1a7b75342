"""The database itself refuses to change the audit log, or a spec once it is applied."""

from django.db import migrations

TABLES = ("handoffs_event", "handoffs_version", "handoffs_kind")


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0001_initial")]

    operations = [
        migrations.RunSQL(
            """
            CREATE FUNCTION handrail_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                RAISE EXCEPTION '% is append-only', TG_TABLE_NAME
                    USING ERRCODE = 'integrity_constraint_violation';
            END $$
            """,
            "DROP FUNCTION handrail_refuse_change",
        ),
        *(
            migrations.RunSQL(
                f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
                " FOR EACH STATEMENT EXECUTE FUNCTION handrail_refuse_change()",
                f"DROP TRIGGER append_only ON {table}",
            )
            for table in TABLES
        ),
    ]
