import django.db.models.deletion
from django.db import migrations, models

import handoffs.clock


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0018_reviewer_files")]

    operations = [
        migrations.AddField("handoff", "has_callbacks", models.BooleanField(null=True)),
        migrations.AddField("webhook", "callback_id", models.UUIDField(null=True)),
        migrations.AddField(
            "endpoint", "is_prefix", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddConstraint(
            "endpoint",
            models.UniqueConstraint(
                models.F("agent"), condition=models.Q(is_prefix=True), name="one_prefix_an_agent"
            ),
        ),
        migrations.CreateModel(
            "Callback",
            [
                (
                    "id",
                    models.UUIDField(
                        default=handoffs.clock.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("url", models.TextField()),
                (
                    "handoff",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="handoffs.handoff",
                    ),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="callbacks",
                        to="handoffs.endpoint",
                    ),
                ),
            ],
        ),
    ]
