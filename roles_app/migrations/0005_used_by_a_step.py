"""An acceptance that a step has used is no longer awaited, so that no `apply` reopens it."""

from django.db import migrations

USED = """
    UPDATE handoffs_handoff h SET awaited = false
    WHERE awaited
      AND (step_at IS NOT NULL OR EXISTS (SELECT FROM roles_app_entry WHERE gate_id = h.id))"""


class Migration(migrations.Migration):
    dependencies = [("roles_app", "0004_delegation_cause"), ("handoffs", "0011_stages")]

    operations = [migrations.RunSQL(USED, migrations.RunSQL.noop)]
