from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0007_search_entries")]

    operations = [
        migrations.AddField("site", "clock_offset", models.FloatField(db_default=0, default=0)),
    ]
