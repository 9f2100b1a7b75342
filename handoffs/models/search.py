from django.contrib.postgres.search import SearchVectorField
from django.db import models


class SearchEntry(models.Model):
    """What a handoff can be found by. `actions.indexing` writes it, a moment after the handoff."""

    handoff = models.OneToOneField(
        "Handoff", models.PROTECT, primary_key=True, related_name="+", db_constraint=False
    )
    terms = SearchVectorField()  # from domain.search_terms
    # Both are null until enough entries have gathered to make a segment. Then they never change.
    segment = models.IntegerField(null=True)
    slot = models.SmallIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index("handoff", condition=models.Q(segment=None), name="search_unsegmented")
        ]


class SearchSegment(models.Model):
    """A few thousand entries that are indexed together. Their slots are in order of id."""

    id = models.AutoField(primary_key=True)
    oldest = models.UUIDField()
    newest = models.UUIDField()
    handoffs = models.BinaryField()  # the id in each slot, 16 bytes each


class SearchPosting(models.Model):
    """The slots of a segment whose entries have a term, as `domain.bitmaps` packs them."""

    pk = models.CompositePrimaryKey("segment", "term")
    segment = models.IntegerField()
    term = models.TextField(db_collation="C")  # so that those with one prefix are neighbours
    lowest = models.SmallIntegerField()
    bits = models.BinaryField()


class SearchProgress(models.Model):
    """How far the indexing has come, in one row. Without the row, all is indexed again."""

    last_event = models.BigIntegerField()  # the changes up to this event are in the index
    older_than = models.UUIDField(null=True)  # handoffs before this id have yet to be indexed
