from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_agent_reactivated_at"),
    ]

    operations = [
        migrations.CreateModel(
            name="DeployToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hash", models.TextField(unique=True)),
                ("hint", models.TextField()),
                ("label", models.TextField(blank=True)),
                ("workflow", models.TextField()),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
            ],
        ),
    ]
