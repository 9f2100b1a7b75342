from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.db import models


class SearchEntry(models.Model):
    """What a handoff can be found by. `actions.indexing` writes it, a moment after the handoff."""

    handoff = models.OneToOneField(
        "Handoff", models.PROTECT, primary_key=True, related_name="+", db_constraint=False
    )
    terms = SearchVectorField()  # from domain.search_terms

    class Meta:
        indexes = [GinIndex(fields=["terms"], gin_pending_list_limit=32768, name="search_terms")]


class SearchProgress(models.Model):
    """How far the indexing has come, in one row. Without the row, all is indexed again."""

    last_event = models.BigIntegerField()  # the changes up to this event are in the index
    older_than = models.UUIDField(null=True)  # handoffs before this id have yet to be indexed
