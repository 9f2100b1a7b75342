from django.db import migrations


class Migration(migrations.Migration):
    """Only the names in Python change. Tables and columns keep theirs."""

    dependencies = [("handoffs", "0004_wrong_guess")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Receipt", "IdempotencyRecord"),
                migrations.AlterModelTable("IdempotencyRecord", "handoffs_receipt"),
            ]
        )
    ]
