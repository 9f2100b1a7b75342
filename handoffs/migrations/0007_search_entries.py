"""Search gets tables of its own, which a worker fills. No row is rewritten here."""

import django.db.models.deletion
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
                ("segment", models.IntegerField(null=True)),
                ("slot", models.SmallIntegerField(null=True)),
            ],
        ),
        migrations.AddIndex(
            "searchentry",
            models.Index("handoff", condition=models.Q(segment=None), name="search_unsegmented"),
        ),
        # An entry that fits in a page stays there, uncompressed: a search reads many of them.
        migrations.RunSQL(
            "ALTER TABLE handoffs_searchentry SET (toast_tuple_target = 8160)",
            migrations.RunSQL.noop,
        ),
        migrations.CreateModel(
            "SearchSegment",
            [
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("oldest", models.UUIDField()),
                ("newest", models.UUIDField()),
                ("handoffs", models.BinaryField()),
            ],
        ),
        # Uncompressed, so that a search can read a part of it.
        migrations.RunSQL(
            "ALTER TABLE handoffs_searchsegment ALTER handoffs SET STORAGE EXTERNAL",
            migrations.RunSQL.noop,
        ),
        migrations.CreateModel(
            "SearchPosting",
            [
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "segment",
                        "term",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("segment", models.IntegerField()),
                ("term", models.TextField(db_collation="C")),
                ("lowest", models.SmallIntegerField()),
                ("bits", models.BinaryField()),
            ],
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
