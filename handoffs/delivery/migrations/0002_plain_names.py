from django.db import migrations, models


class Migration(migrations.Migration):
    """Only the names in Python change. Tables and columns keep theirs."""

    dependencies = [("delivery", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Trouble", "CircuitBreaker"),
                migrations.AlterModelTable("CircuitBreaker", "delivery_trouble"),
                migrations.RenameModel("Bulletin", "FeedItem"),
                migrations.AlterModelTable("FeedItem", "delivery_bulletin"),
                migrations.RenameField("CircuitBreaker", "lane", "destination"),
                migrations.AlterField(
                    "CircuitBreaker",
                    "destination",
                    models.TextField(db_column="lane", primary_key=True, serialize=False),
                ),
                migrations.RemoveIndex("Message", "message_due"),
                migrations.RemoveIndex("Message", "message_lane"),
                migrations.RenameField("Message", "lane", "destination"),
                migrations.AlterField("Message", "destination", models.TextField(db_column="lane")),
                migrations.AddIndex(
                    "Message",
                    models.Index(
                        models.F("destination"),
                        models.F("next_at"),
                        condition=models.Q(next_at__isnull=False),
                        name="message_due",
                    ),
                ),
                migrations.AddIndex(
                    "Message",
                    models.Index(models.F("destination"), models.F("id"), name="message_lane"),
                ),
            ]
        )
    ]
