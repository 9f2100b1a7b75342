import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0017_waiting_and_taking_back")]

    operations = [
        migrations.AlterField(
            "attachment",
            "agent",
            models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, to="accounts.agent"
            ),
        ),
        migrations.AddField("attachment", "person", models.TextField(null=True)),
        migrations.AddField("attachment", "handoff_id", models.UUIDField(null=True)),
        migrations.AddField(
            "attachment", "is_shared", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddIndex(
            "attachment",
            models.Index(
                models.F("handoff_id"),
                condition=models.Q(("handoff_id__isnull", False)),
                name="reviewer_files",
            ),
        ),
    ]
