"""A topic for answers to reviewers' questions. Teams that are mailed about assignments get it."""

from django.db import migrations, models

TOPICS = ("arrival", "assignment", "answer", "warning", "breach", "escalation", "alert")


class Migration(migrations.Migration):
    dependencies = [("delivery", "0003_rotas")]

    operations = [
        migrations.AlterField(
            "feeditem", "topic", models.TextField(choices=[(t, t.title()) for t in TOPICS])
        ),
        migrations.RunPython(
            lambda apps, _: (
                apps.get_model("delivery", "TeamPreferences")
                .objects.filter(mail__contains=["assignment"])
                .update(mail=models.Func("mail", models.Value("answer"), function="array_append"))
            ),
            migrations.RunPython.noop,
        ),
    ]
