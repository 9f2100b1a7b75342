import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("handoffs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("workflow", models.TextField()),
                ("run_id", models.TextField()),
                ("agent_name", models.TextField()),
                ("role", models.TextField()),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("task", "Task"),
                            ("tool", "Tool"),
                            ("confirmation", "Confirmation"),
                            ("step", "Step"),
                            ("branch", "Branch"),
                            ("delegation", "Delegation"),
                            ("deliverable", "Deliverable"),
                            ("return", "Return"),
                            ("failure", "Failure"),
                            ("cancellation", "Cancellation"),
                            ("finding", "Finding"),
                            ("completion", "Completion"),
                        ]
                    ),
                ),
                ("subject", models.TextField()),
                ("coined", models.BooleanField(default=False)),
                ("about", models.UUIDField(null=True)),
                ("salt", models.TextField()),
                ("request", models.TextField(null=True)),
                ("fingerprint", models.TextField(null=True)),
                ("verdict", models.TextField()),
                ("code", models.TextField()),
                ("reason", models.TextField()),
                (
                    "warnings",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                (
                    "flags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("supervisor", models.TextField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("shared", models.BooleanField(default=False)),
                ("collected_at", models.DateTimeField(null=True)),
                ("resume_key", models.TextField(null=True)),
                (
                    "other_gates",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), null=True, size=None
                    ),
                ),
                ("finished_at", models.DateTimeField(null=True)),
                ("person", models.TextField(null=True)),
                ("branch", models.TextField(null=True)),
                (
                    "owes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("result", models.TextField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.agent",
                    ),
                ),
                (
                    "gate",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="handoffs.handoff",
                    ),
                ),
                (
                    "handoff",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="handoffs.handoff",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="handoffs.version",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Restore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="InboxItem",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                ("role", models.TextField()),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("brief", "Brief"),
                            ("confirmation", "Confirmation"),
                            ("finding", "Finding"),
                            ("behavior", "Behavior"),
                        ]
                    ),
                ),
                ("run_id", models.TextField(null=True)),
                ("ref", models.UUIDField(null=True)),
                ("body", models.TextField(null=True)),
                ("not_for", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField()),
                ("available_at", models.DateTimeField()),
                ("announced", models.BooleanField()),
                ("lease", models.UUIDField(null=True)),
                ("leased_by", models.BigIntegerField(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("restored", models.BooleanField(default=False)),
                ("done_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("workflow"),
                        models.F("role"),
                        models.F("available_at"),
                        condition=models.Q(("done_at", None)),
                        name="inbox_open",
                    ),
                    models.Index(
                        models.F("available_at"),
                        condition=models.Q(("announced", False), ("done_at", None)),
                        name="inbox_due",
                    ),
                    models.Index(
                        models.F("workflow"), models.F("role"), models.F("id"), name="inbox_role"
                    ),
                    models.Index(
                        models.F("done_at"),
                        condition=models.Q(("body__isnull", False)),
                        name="inbox_unerased",
                    ),
                    models.Index(
                        models.F("ref"),
                        condition=models.Q(("ref__isnull", False)),
                        name="inbox_ref",
                    ),
                    models.Index(
                        models.F("run_id"),
                        models.F("workflow"),
                        condition=models.Q(("run_id__isnull", False)),
                        name="inbox_run",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Use",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("meter", models.TextField()),
                ("number", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                (
                    "entry",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="roles_app.entry",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Anomaly",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.TextField()),
                ("step", models.TextField(null=True)),
                ("count", models.BigIntegerField()),
                ("last_at", models.DateTimeField()),
                (
                    "handoff",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="handoffs.handoff",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="handoffs.version",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(models.F("workflow"), models.F("step"), name="anomaly_step")
                ],
            },
        ),
        migrations.CreateModel(
            name="Delegation",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="roles_app.entry",
                    ),
                ),
                ("workflow", models.TextField()),
                ("run_id", models.TextField()),
                ("role", models.TextField()),
                ("to", models.TextField()),
                ("depth", models.IntegerField()),
                ("created_at", models.DateTimeField()),
                ("timeout", models.BigIntegerField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("denied", "Denied"),
                            ("pending", "Pending"),
                            ("rejected", "Rejected"),
                            ("open", "Open"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                ("attempt", models.IntegerField(default=1)),
                ("retries_left", models.IntegerField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "attachments",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), default=list, size=None
                    ),
                ),
                ("tokens", models.BigIntegerField(default=0)),
                ("cost", models.DecimalField(decimal_places=12, default=0, max_digits=40)),
                ("spent_at", models.DateTimeField(null=True)),
                (
                    "latest",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="roles_app.entry",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="roles_app.delegation",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("run_id"), models.F("workflow"), models.F("id"), name="entry_run"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                models.F("subject"),
                models.Func("owes", 0, function="hash_array_extended"),
                models.F("at"),
                models.F("id"),
                condition=models.Q(("type", "step"), ("verdict", "allow")),
                name="entry_taken",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                condition=models.Q(("type__in", ["task", "completion"])),
                name="entry_ends",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                condition=models.Q(("other_gates__isnull", False)),
                name="entry_cosigned",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(models.F("workflow"), models.F("id"), name="entry_workflow"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("workflow"), models.F("role"), models.F("id"), name="entry_role"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("handoff"),
                condition=models.Q(("handoff__isnull", False)),
                name="entry_handoff",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("about"), condition=models.Q(("about__isnull", False)), name="entry_about"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("fingerprint"),
                condition=models.Q(("fingerprint__isnull", False)),
                name="entry_rejoinable",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("expires_at"),
                condition=models.Q(("expires_at__isnull", False)),
                name="entry_due",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                models.F("at"),
                condition=models.Q(("salt", ""), _negated=True),
                name="entry_unerased",
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(
                models.F("gate"), condition=models.Q(("gate__isnull", False)), name="one_use_a_gate"
            ),
        ),
        migrations.AddIndex(
            model_name="use",
            index=models.Index(models.F("meter"), models.F("number"), name="use_meter"),
        ),
        migrations.AddIndex(
            model_name="use",
            index=models.Index(
                models.F("until"), condition=models.Q(("until__isnull", False)), name="use_until"
            ),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                models.F("to"),
                models.F("status"),
                name="delegation_run",
            ),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=models.Index(models.F("workflow"), models.F("entry"), name="delegation_workflow"),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=models.Index(
                models.F("workflow"),
                models.F("role"),
                condition=models.Q(("status__in", ["pending", "open"])),
                name="delegation_active",
            ),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=models.Index(
                models.F("workflow"),
                models.F("role"),
                models.F("created_at"),
                condition=models.Q(("status__in", ["denied", "rejected"]), _negated=True),
                name="delegation_daily",
            ),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=models.Index(
                models.F("workflow"),
                models.F("role"),
                models.F("spent_at"),
                condition=models.Q(("spent_at__isnull", False)),
                name="delegation_spent",
            ),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=models.Index(
                models.F("expires_at"),
                condition=models.Q(("expires_at__isnull", False)),
                name="delegation_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delegation",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("attachments", []), _negated=True),
                fields=["attachments"],
                name="delegation_files",
            ),
        ),
    ]
