import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Edition",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="JournalEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("weight", models.SmallIntegerField()),
                ("workflow", models.TextField()),
                ("kind", models.TextField()),
                ("team", models.TextField()),
                ("band", models.TextField(null=True)),
                ("status", models.TextField()),
                ("origin", models.TextField(null=True)),
                ("opened_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "escalate_at",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateTimeField(), size=None
                    ),
                ),
                ("escalation_level", models.SmallIntegerField()),
                (
                    "escalated_to",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                (
                    "voters",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("awaited", models.BooleanField()),
                ("result_ok", models.BooleanField(null=True)),
                ("sla_result", models.TextField(null=True)),
                ("sla_at", models.DateTimeField(null=True)),
                ("sla_team", models.TextField(null=True)),
                ("claim_seconds", models.FloatField(null=True)),
                ("decide_seconds", models.FloatField(null=True)),
                ("agreement", models.TextField(null=True)),
                (
                    "edited_fields",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                ("monday", models.DateField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("measure", models.TextField()),
                ("span", models.SmallIntegerField()),
                ("at", models.DateTimeField()),
                ("workflow", models.TextField()),
                ("kind", models.TextField()),
                ("team", models.TextField()),
                ("facet0", models.TextField()),
                ("facet1", models.TextField()),
                ("handoffs", models.BigIntegerField()),
                ("milliseconds", models.BigIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=(
                            "measure",
                            "span",
                            "at",
                            "workflow",
                            "kind",
                            "team",
                            "facet0",
                            "facet1",
                        ),
                        name="one_tally",
                    )
                ],
            },
        ),
    ]
