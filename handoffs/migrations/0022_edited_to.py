from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0021_recounting")]

    operations = [
        migrations.AddField("handoff", "edited_to", ArrayField(models.TextField(), null=True)),
        migrations.AddIndex(
            "handoff",
            models.Index(
                models.F("run_id"),
                models.F("workflow"),
                condition=models.Q(edited_to__isnull=False),
                name="handoff_edited",
            ),
        ),
    ]
