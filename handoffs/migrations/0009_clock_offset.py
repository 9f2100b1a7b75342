from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0008_step_checks")]

    operations = [
        migrations.AddField("site", "clock_offset", models.FloatField(db_default=0, default=0)),
    ]
