from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("roles_app", "0010_planned_since_restart")]

    operations = [
        migrations.AddField(
            model_name="planstate", name="outcome_streaks", field=models.TextField(default="{}")
        ),
    ]
