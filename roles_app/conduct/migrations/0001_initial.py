import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("roles_app", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("workflow", models.TextField(primary_key=True, serialize=False)),
                ("version_id", models.BigIntegerField()),
                ("time_zone", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Setting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "workflow",
                        "role",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("workflow", models.TextField()),
                ("role", models.TextField()),
                ("context", models.TextField()),
                ("until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                ("run_id", models.TextField(null=True)),
                ("name", models.TextField(null=True)),
                ("facts", models.TextField(null=True)),
                ("skipped", models.TextField(null=True)),
                ("context", models.TextField(null=True)),
                ("at", models.DateTimeField()),
                ("announced_at", models.DateTimeField()),
                ("needed_until", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                ("role", models.TextField()),
                ("behavior", models.TextField()),
                ("trigger", models.TextField()),
                ("run_id", models.TextField(null=True)),
                ("by", models.TextField()),
                ("once", models.TextField(null=True)),
                ("due_at", models.DateTimeField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("fired", "Fired"),
                            ("skipped", "Skipped"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                ("reason", models.TextField(default="")),
                (
                    "announcement",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="firings",
                        to="conduct.announcement",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="roles_app.inboxitem",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                ("role", models.TextField()),
                ("metric", models.TextField()),
                ("run_id", models.TextField(null=True)),
                ("at", models.DateTimeField()),
                ("value", models.DecimalField(decimal_places=18, max_digits=50)),
                ("labels", models.TextField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("workflow"),
                        models.F("role"),
                        models.F("metric"),
                        models.F("at"),
                        include=("value",),
                        name="sample_time",
                    ),
                    models.Index(
                        models.F("run_id"),
                        models.F("workflow"),
                        condition=models.Q(("labels__isnull", False)),
                        name="sample_run",
                    ),
                    models.Index(
                        models.F("at"),
                        condition=models.Q(("labels__isnull", False)),
                        name="sample_unerased",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.TextField()),
                ("role", models.TextField()),
                ("metric", models.TextField()),
                ("total", models.DecimalField(decimal_places=18, max_digits=50)),
                ("first_at", models.DateTimeField()),
                ("judge_at", models.DateTimeField(null=True)),
                ("rests_until", models.DateTimeField(null=True)),
                ("value", models.DecimalField(decimal_places=18, max_digits=50, null=True)),
                ("status", models.TextField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("workflow"),
                        models.F("role"),
                        models.F("metric"),
                        name="one_standing_a_metric",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Timer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.TextField()),
                ("role", models.TextField()),
                ("behavior", models.TextField()),
                ("cron", models.TextField()),
                ("time_zone", models.TextField()),
                ("next_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("workflow"),
                        models.F("role"),
                        models.F("behavior"),
                        name="one_timer_a_behavior",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="announcement",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                condition=models.Q(("run_id__isnull", False)),
                name="announcement_run",
            ),
        ),
        migrations.AddIndex(
            model_name="announcement",
            index=models.Index(
                models.F("needed_until"),
                condition=models.Q(("facts__isnull", False)),
                name="announcement_unerased",
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                models.F("due_at"), condition=models.Q(("status", "scheduled")), name="firing_due"
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                models.F("workflow"), models.F("role"), models.F("due_at"), name="firing_role"
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                models.F("due_at"),
                condition=models.Q(("run_id__isnull", False)),
                name="firing_run",
            ),
        ),
        migrations.AddConstraint(
            model_name="firing",
            constraint=models.UniqueConstraint(
                models.F("once"), condition=models.Q(("once__isnull", False)), name="firing_once"
            ),
        ),
    ]
