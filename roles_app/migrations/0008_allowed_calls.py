"""Allowed tool calls in a table of their own, and as events in the audit log's view."""

import django.db.models.deletion
from django.db import migrations, models

DIGEST = """
    CREATE FUNCTION handrail_call_digest(salt bytea, request text, tool text, erased bytea)
    RETURNS bytea LANGUAGE sql STABLE AS $$
        SELECT CASE WHEN request IS NULL THEN erased
            ELSE sha256(convert_to(encode(salt, 'hex') || request || tool, 'UTF8')) END $$"""
# Seals hold the hashes of what this gives, so it can never change for a row that exists.
# It has subqueries and no joins, so that PostgreSQL can merge the two tables in the order of ids.
VIEW = """
    CREATE OR REPLACE VIEW handoffs_log AS
    SELECT id, at, type, actor, handoff_id, subject, data, content_hash, mark,
        null::bigint AS run_id, null::text AS content
    FROM handoffs_event
    UNION ALL
    SELECT event_id, at, 'tool.allowed',
        (SELECT 'agent:' || name FROM accounts_agent a WHERE a.id = c.agent_id),
        null::uuid,
        (SELECT 'run:' || workflow || '/' || CASE
            WHEN starts_with(r.key, 'erased-') AND length(r.key) = 39 THEN right(r.key, 32)
            ELSE left(encode(sha256(convert_to(workflow || '/' || r.key, 'UTF8')), 'hex'), 32) END
         FROM handoffs_run r WHERE r.id = c.run_id),
        jsonb_strip_nulls(jsonb_build_object(
            'id', id, 'role', role, 'name', CASE WHEN coined THEN '' ELSE tool END,
            'code', coalesce(code, 'allowed'), 'flags', flags, 'sub_agent', sub_agent,
            'digest', encode(handrail_call_digest(salt, request, tool, digest), 'hex'))),
        null::text, encode(mark, 'hex'), run_id,
        CASE WHEN coined AND tool <> '' THEN '{"name":' || to_json(tool) || '}' END
    FROM roles_app_allowedcall c"""
TRIGGER = """
    CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE OR UPDATE OF
        event_id, at, run_id, version_id, agent_id, id, key, names_run, coined, role, tool, mark,
        request, digest, sub_agent, code, flags, advice
    ON roles_app_allowedcall
    FOR EACH STATEMENT WHEN (current_setting('handrail.rewriting', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION handrail_refuse_change()"""


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_agent_reactivated_at"),
        ("handoffs", "0014_log_view"),
        ("roles_app", "0007_owing_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="AllowedCall",
            fields=[
                ("event_id", models.BigIntegerField(unique=True)),
                ("at", models.DateTimeField()),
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
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="handoffs.run",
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
                ("finished_at", models.DateTimeField(null=True)),
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("key", models.UUIDField(null=True)),
                ("names_run", models.BooleanField()),
                ("coined", models.BooleanField()),
                ("role", models.TextField()),
                ("tool", models.TextField()),
                ("mark", models.BinaryField()),
                ("salt", models.BinaryField(null=True)),
                ("request", models.TextField(null=True)),
                ("result", models.TextField(null=True)),
                ("digest", models.BinaryField(null=True)),
                ("sub_agent", models.TextField(null=True)),
                ("code", models.TextField(null=True)),
                ("flags", models.JSONField(null=True)),
                ("advice", models.TextField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(models.F("run"), models.F("id"), name="allowed_call_run"),
                    models.Index(
                        models.Func(
                            "at",
                            output_field=models.DateField(),
                            template="(%(expressions)s AT TIME ZONE 'UTC')::date",
                        ),
                        models.F("version"),
                        condition=models.Q(("salt__isnull", False)),
                        name="allowed_call_unerased",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("key"),
                        condition=models.Q(("key__isnull", False)),
                        name="one_call_a_key",
                    )
                ],
            },
        ),
        migrations.RunSQL([DIGEST, VIEW, TRIGGER]),
    ]
