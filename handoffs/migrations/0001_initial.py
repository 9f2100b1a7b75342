import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.db.models.deletion
import django.db.models.functions.comparison
from django.db import migrations, models

import handoffs.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="EventContent",
            fields=[
                ("hash", models.TextField(primary_key=True, serialize=False)),
                ("salt", models.TextField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Kind",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rules", models.TextField()),
                ("approvals", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SiteHours",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("calendar", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("source", models.TextField()),
                ("digest", models.TextField()),
                ("applied_at", models.DateTimeField()),
                ("applied_by", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("type", models.TextField()),
                ("message", models.TextField()),
                ("link", models.TextField(blank=True)),
                ("raised_at", models.DateTimeField()),
                ("resolved_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("key"),
                        condition=models.Q(("resolved_at", None)),
                        name="one_open_alert",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
                ("content_type", models.TextField()),
                ("size", models.IntegerField()),
                ("sha256", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("data", models.BinaryField()),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="accounts.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField()),
                ("secret", models.TextField()),
                ("created_at", models.DateTimeField(default=handoffs.clock.now)),
                ("disabled_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="endpoints",
                        to="accounts.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Handoff",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                ("run_id", models.TextField()),
                ("kind", models.TextField()),
                ("spec_version", models.IntegerField()),
                ("role", models.TextField()),
                ("agent_name", models.TextField()),
                ("hooked", models.BooleanField()),
                ("title", models.TextField()),
                ("priority", models.SmallIntegerField()),
                ("band", models.TextField(null=True)),
                ("fingerprint", models.TextField()),
                ("opened_at", models.DateTimeField()),
                ("warn_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                (
                    "escalate_at",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateTimeField(), size=None
                    ),
                ),
                ("status", models.TextField(default="pending")),
                ("digest", models.TextField()),
                ("rank", models.SmallIntegerField()),
                ("next_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("warned", models.BooleanField(default=False)),
                ("breached_at", models.DateTimeField(null=True)),
                ("escalation_level", models.SmallIntegerField(default=0)),
                ("team", models.TextField()),
                (
                    "escalated_to",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("claimed_by", models.TextField(null=True)),
                ("claimed_until", models.DateTimeField(null=True)),
                (
                    "voters",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("decision", models.TextField(null=True)),
                ("restored_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("outcome", models.TextField(null=True)),
                ("origin", models.TextField(null=True)),
                ("branch", models.TextField(null=True)),
                ("decided_by", models.TextField(null=True)),
                ("awaited", models.BooleanField(default=False)),
                ("stalled", models.BooleanField(default=False)),
                ("collected_at", models.DateTimeField(null=True)),
                ("resume_key", models.TextField(null=True)),
                ("result_ok", models.BooleanField(null=True)),
                ("result", models.TextField(null=True)),
                ("sla_result", models.TextField(null=True)),
                ("sla_at", models.DateTimeField(null=True)),
                ("sla_team", models.TextField(null=True)),
                ("claim_seconds", models.FloatField(null=True)),
                ("decide_seconds", models.FloatField(null=True)),
                ("agreement", models.TextField(null=True)),
                (
                    "edited_fields",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="accounts.agent",
                    ),
                ),
                (
                    "revises",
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
                    "definition",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="handoffs.kind",
                    ),
                ),
                (
                    "site_hours",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="handoffs.sitehours",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "agent_id",
                        "what",
                        "key",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("what", models.TextField()),
                ("key", models.TextField()),
                ("record_id", models.UUIDField()),
                ("request_hash", models.TextField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="accounts.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.TextField()),
                ("key", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(models.F("workflow"), models.F("id"), name="run_workflow")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("workflow"), models.F("key"), name="one_run_a_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("swept_at", models.DateTimeField(null=True)),
                ("recovered_at", models.DateTimeField(null=True)),
                ("held_since", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(condition=models.Q(("id", 1)), name="one_site")
                ],
            },
        ),
        migrations.AddField(
            model_name="kind",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="kinds",
                to="handoffs.version",
            ),
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=handoffs.clock.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("type", models.TextField()),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("next_at", models.DateTimeField(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("delivered_at", models.DateTimeField(null=True)),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="webhooks",
                        to="handoffs.endpoint",
                    ),
                ),
                (
                    "handoff",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="webhooks",
                        to="handoffs.handoff",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                (
                    "current",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="handoffs.version",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="version",
            name="workflow",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="versions",
                to="handoffs.workflow",
            ),
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "handoff",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="handoffs.handoff",
                    ),
                ),
                ("salt", models.TextField()),
                ("payload", models.TextField()),
                ("evidence", models.TextField()),
                ("state", models.TextField()),
                (
                    "attachments",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), size=None
                    ),
                ),
                ("words", django.contrib.postgres.search.SearchVectorField()),
            ],
            options={
                "base_manager_name": "objects",
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        fields=["words"], gin_pending_list_limit=8192, name="content_words"
                    ),
                    django.contrib.postgres.indexes.GinIndex(
                        condition=models.Q(("attachments", []), _negated=True),
                        fields=["attachments"],
                        name="content_files",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("type", models.TextField()),
                ("actor", models.TextField()),
                ("subject", models.TextField(null=True)),
                ("data", models.JSONField()),
                ("content_hash", models.TextField(null=True)),
                ("mark", models.TextField()),
                (
                    "handoff",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="handoffs.handoff",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("handoff"),
                        condition=models.Q(("handoff__isnull", False)),
                        name="event_handoff",
                    ),
                    models.Index(
                        models.F("subject"),
                        models.F("id"),
                        condition=models.Q(("subject__isnull", False)),
                        name="event_subject",
                    ),
                    models.Index(
                        models.F("id"),
                        condition=models.Q(
                            ("subject__regex", "^(site|user|team|agent|endpoint|workflow)(:|$)")
                        ),
                        name="event_administrative",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "topic",
                    models.TextField(
                        choices=[
                            ("arrival", "Arrival"),
                            ("assignment", "Assignment"),
                            ("warning", "Warning"),
                            ("breach", "Breach"),
                            ("escalation", "Escalation"),
                            ("alert", "Alert"),
                        ]
                    ),
                ),
                (
                    "teams",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("person", models.TextField(null=True)),
                ("dispatched", models.BooleanField(default=False)),
                (
                    "alert",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="handoffs.alert",
                    ),
                ),
                (
                    "handoff",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="handoffs.handoff",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("id"),
                        condition=models.Q(("dispatched", False)),
                        name="notice_undispatched",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("next_at"),
                condition=models.Q(("next_at__isnull", False)),
                name="handoff_sweep",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("claimed_by"),
                condition=models.Q(("claimed_by__isnull", False)),
                name="handoff_claimed",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("agent"),
                models.F("id"),
                condition=models.Q(("status", "pending")),
                name="handoff_agent_pending",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(models.F("agent"), models.F("id"), name="handoff_agent"),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(models.F("team"), models.F("id"), name="handoff_team"),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("run_id"),
                models.F("workflow"),
                models.F("fingerprint"),
                models.F("status"),
                name="handoff_run",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("agent"),
                models.F("ended_at"),
                condition=models.Q(("awaited", True)),
                name="handoff_awaited",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(models.F("opened_at"), name="handoff_opened"),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("ended_at"),
                condition=models.Q(("ended_at__isnull", False)),
                name="handoff_ended",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("sla_at"),
                condition=models.Q(("sla_at__isnull", False)),
                name="handoff_sla",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("due_at"),
                models.F("id"),
                condition=models.Q(("status", "pending")),
                include=(
                    "workflow",
                    "kind",
                    "team",
                    "opened_at",
                    "warn_at",
                    "breached_at",
                    "claimed_by",
                    "claimed_until",
                ),
                name="handoff_backlog",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("escalate_at__0"),
                condition=models.Q(("escalation_level__gt", 0)),
                name="handoff_first_escalation",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("ended_at"),
                condition=models.Q(("result_ok", False)),
                name="handoff_failed",
            ),
        ),
        migrations.AddIndex(
            model_name="handoff",
            index=models.Index(
                models.F("status"),
                models.F("workflow"),
                models.F("kind"),
                models.F("team"),
                models.F("escalated_to"),
                models.F("rank"),
                models.F("warned"),
                django.db.models.functions.comparison.Coalesce("ended_at", "due_at"),
                models.F("id"),
                name="handoff_shelf",
            ),
        ),
        migrations.AddConstraint(
            model_name="handoff",
            constraint=models.CheckConstraint(
                condition=models.Q(("status", "accepted"), ("branch", None), _connector="OR"),
                name="only_accepted_resumes",
            ),
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(
                models.F("endpoint"),
                models.F("next_at"),
                condition=models.Q(("next_at__isnull", False)),
                name="webhook_due",
            ),
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(models.F("endpoint"), models.F("id"), name="webhook_endpoint"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(
                models.F("workflow"), models.F("number"), name="one_version_a_number"
            ),
        ),
    ]
