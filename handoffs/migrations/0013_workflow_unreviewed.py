from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0012_dismissed_alerts")]

    operations = [
        migrations.AddField(
            "workflow", "unreviewed", models.BooleanField(default=False, db_default=False)
        )
    ]
