"""Stops a round trip whose remembered row has changed: see handoffs.db.attempts."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0003_content_in_page")]

    operations = [
        migrations.RunSQL(
            """
            CREATE FUNCTION handrail_wrong_guess() RETURNS void LANGUAGE plpgsql AS $$
            BEGIN
                RAISE EXCEPTION 'A key, its rights or a setting changed; Handrail will read it again'
                    USING ERRCODE = 'HR001';
            END $$
            """,
            "DROP FUNCTION handrail_wrong_guess",
        )
    ]
