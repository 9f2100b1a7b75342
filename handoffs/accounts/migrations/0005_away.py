from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_deploy_tokens")]

    operations = [
        migrations.AddField("user", "away_until", models.DateTimeField(null=True)),
        migrations.AddField("user", "cover", models.TextField(null=True)),
    ]
