from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_groups_trusted_until")]

    operations = [migrations.AddField("agent", "reactivated_at", models.DateTimeField(null=True))]
