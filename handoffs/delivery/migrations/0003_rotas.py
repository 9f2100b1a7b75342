from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("delivery", "0002_plain_names")]

    operations = [
        migrations.CreateModel(
            "Rota",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("team", models.TextField(unique=True)),
                ("url", models.TextField(blank=True)),
                ("file", models.BinaryField(default=b"")),
                ("shifts", models.TextField(default="[]")),
                ("error", models.TextField(blank=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("next_at", models.DateTimeField()),
            ],
        ),
    ]
