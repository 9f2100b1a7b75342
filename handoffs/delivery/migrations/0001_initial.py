import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import handoffs.clock
import handoffs.delivery.models

# See handoffs.delivery.sending.bell. For each row, since a statement may insert none.
BELL = """
CREATE FUNCTION delivery_ring() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN NOTIFY handrail_webhooks; RETURN NULL; END $$;
CREATE TRIGGER ring AFTER INSERT ON handoffs_webhook
FOR EACH ROW EXECUTE FUNCTION delivery_ring();
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("handoffs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Preferences",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("mail", models.JSONField(default=dict)),
                (
                    "hidden",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("read_to", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="TeamPreferences",
            fields=[
                ("team", models.TextField(primary_key=True, serialize=False)),
                (
                    "mail",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=handoffs.delivery.models.all_topics,
                        size=None,
                    ),
                ),
                ("send_titles", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Trouble",
            fields=[
                ("lane", models.TextField(primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
                ("detail", models.TextField()),
                ("outages", models.IntegerField(default=0)),
                ("paused_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Bulletin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("audience", models.TextField()),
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
                ("number", models.BigIntegerField()),
                ("key", models.TextField()),
                ("at", models.DateTimeField()),
                ("group", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("audience"),
                        models.F("topic"),
                        models.F("number"),
                        name="bulletin_feed",
                    ),
                    models.Index(models.F("key"), name="bulletin_key"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("team", models.TextField()),
                ("name", models.TextField()),
                ("service", models.TextField()),
                ("address", models.TextField()),
                (
                    "topics",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=handoffs.delivery.models.all_topics,
                        size=None,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("team"), models.F("name"), name="one_channel_a_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=handoffs.clock.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("lane", models.TextField()),
                ("to", models.TextField()),
                ("created_at", models.DateTimeField(default=handoffs.clock.now)),
                ("next_at", models.DateTimeField(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("subject", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
                ("html", models.TextField(blank=True)),
                ("digest", models.TextField(blank=True)),
                ("pace", models.TextField(blank=True)),
                ("send_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        models.F("lane"),
                        models.F("next_at"),
                        condition=models.Q(("next_at__isnull", False)),
                        name="message_due",
                    ),
                    models.Index(
                        models.F("to"), models.F("pace"), models.F("send_at"), name="message_latest"
                    ),
                    models.Index(models.F("lane"), models.F("id"), name="message_lane"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("seconds", models.FloatField()),
                ("ok", models.BooleanField()),
                ("status", models.SmallIntegerField(null=True)),
                ("detail", models.TextField()),
                ("response", models.TextField()),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="attempts",
                        to="handoffs.webhook",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="attempts",
                        to="delivery.message",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "indexes": [
                    models.Index(
                        models.F("webhook"),
                        condition=models.Q(("webhook__isnull", False)),
                        name="attempt_webhook",
                    ),
                    models.Index(
                        models.F("message"),
                        condition=models.Q(("message__isnull", False)),
                        name="attempt_message",
                    ),
                ],
            },
        ),
        migrations.RunSQL([BELL], ["DROP FUNCTION delivery_ring CASCADE"]),
    ]
