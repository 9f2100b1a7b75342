from django.db import migrations


class Migration(migrations.Migration):
    """Only the names in Python change. Tables and columns keep theirs."""

    dependencies = [("reports", "0002_journal_trigger")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Tally", "Rollup"),
                migrations.AlterModelTable("Rollup", "reports_tally"),
            ]
        )
    ]
