"""Each version keeps its compiled spec. `handrail migrate` fills the table after this has run."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0005_plain_names")]

    operations = [
        migrations.AddField("kind", "format", models.IntegerField(db_default=1)),
        migrations.CreateModel(
            name="CompiledSpec",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("format", models.IntegerField()),
                ("spec", models.TextField()),
                (
                    "version",
                    models.ForeignKey(
                        "handoffs.version", models.PROTECT, related_name="compiled", db_index=False
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("version"), models.F("format"), name="one_spec_a_format"
                    )
                ]
            },
        ),
        migrations.RunSQL(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE"
            " ON handoffs_compiledspec"
            " FOR EACH STATEMENT EXECUTE FUNCTION handrail_refuse_change()",
            "DROP TRIGGER append_only ON handoffs_compiledspec",
        ),
    ]
