"""Search gets a table of its own, which a worker fills. No row is rewritten here."""

import django.db.models.deletion
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("handoffs", "0006_compiled_specs")]

    operations = [
        migrations.RenameIndex("handoff", old_name="handoff_shelf", new_name="handoff_groups"),
        migrations.RemoveIndex("content", "content_words"),
        migrations.RemoveField("content", "words"),
        migrations.AlterModelOptions("content", {}),
        migrations.CreateModel(
            "SearchEntry",
            [
                (
                    "handoff",
                    models.OneToOneField(
                        "handoffs.handoff",
                        django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        related_name="+",
                        db_constraint=False,
                    ),
                ),
                ("terms", SearchVectorField()),
            ],
        ),
        migrations.AddIndex(
            "searchentry",
            GinIndex(fields=["terms"], gin_pending_list_limit=32768, name="search_terms"),
        ),
        # An entry that fits in a page stays there, uncompressed: a search reads many of them.
        migrations.RunSQL(
            "ALTER TABLE handoffs_searchentry SET (toast_tuple_target = 8160)",
            migrations.RunSQL.noop,
        ),
        migrations.CreateModel(
            "SearchProgress",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_event", models.BigIntegerField()),
                ("older_than", models.UUIDField(null=True)),
            ],
        ),
    ]
