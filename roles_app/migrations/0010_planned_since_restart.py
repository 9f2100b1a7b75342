from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("roles_app", "0009_autonomy")]

    operations = [
        migrations.RemoveField(model_name="planstate", name="counts_from"),
        migrations.AddIndex(
            model_name="plannedhandoff",
            index=models.Index(fields=["state", "restarts"], name="planned_since_restart"),
        ),
    ]
