import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("handoffs", "0009_clock_offset"),
    ]

    operations = [
        migrations.CreateModel(
            name="AttachmentChunk",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "attachment_id",
                        "start",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("start", models.IntegerField()),
                ("data", models.BinaryField()),
                (
                    "attachment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="handoffs.attachment",
                    ),
                ),
            ],
        ),
    ]
