from django.db import migrations, models

APPEND_ONLY = """
CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE 'The audit chain is append-only.' USING ERRCODE = 'integrity_constraint_violation'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_seal
FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse();
"""


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Seal",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("last_event", models.BigIntegerField()),
                ("links", models.BinaryField()),
                ("key_id", models.TextField()),
                ("signature", models.TextField()),
            ],
        ),
        migrations.RunSQL([APPEND_ONLY], ["DROP FUNCTION audit_refuse CASCADE"]),
    ]
