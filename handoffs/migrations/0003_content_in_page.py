"""Content that fits in a page stays there, uncompressed: each action reads it whole."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0002_append_only")]

    operations = [
        migrations.RunSQL(
            "ALTER TABLE handoffs_content SET (toast_tuple_target = 8160)",
            "ALTER TABLE handoffs_content RESET (toast_tuple_target)",
        )
    ]
