from django.db import migrations, models

TRIGGER = """
    DROP TRIGGER append_only ON audit_seal;
    CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_seal
    FOR EACH STATEMENT WHEN (current_setting('handrail.rewriting', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION audit_refuse()"""
# A new database has no events yet, and so gets no row.
UPGRADE = """
    INSERT INTO audit_upgrade (at, last_event, last_run)
    SELECT now(), max(id), (SELECT coalesce(max(id), 0) FROM handoffs_run)
    FROM handoffs_event HAVING max(id) IS NOT NULL"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_key_fingerprints"), ("handoffs", "0014_log_view")]

    operations = [
        migrations.AddField("seal", "follows", models.BigIntegerField(null=True)),
        migrations.AddField("seal", "pruned", models.TextField(null=True)),
        migrations.AddIndex("seal", models.Index(models.F("last_event"), name="seal_last_event")),
        migrations.AddIndex(
            "seal",
            models.Index(models.F("number"), condition=models.Q(links=b""), name="seal_empty"),
        ),
        migrations.CreateModel(
            name="Upgrade",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("last_event", models.BigIntegerField()),
                ("last_run", models.BigIntegerField()),
            ],
        ),
        migrations.RunSQL([TRIGGER, UPGRADE], migrations.RunSQL.noop),
    ]
