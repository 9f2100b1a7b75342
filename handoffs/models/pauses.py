from django.db import models
from django.db.models import Q


class Pause(models.Model):
    """A stop on a workflow's agents. Each of `agent`, `role` and `tool` that is set narrows it.

    Its reason is the content of its event `pause.started`, so that retention erases it.
    """

    id = models.UUIDField(primary_key=True)
    workflow = models.TextField()
    agent = models.ForeignKey(
        "accounts.Agent", models.PROTECT, null=True, related_name="+", db_index=False
    )
    role = models.TextField(null=True)
    tool = models.TextField(null=True)  # a name or a glob
    # With `tool`: a regular expression for `tool:NAME`, and for the kinds that stand in for it.
    kinds = models.TextField(null=True)
    started_at = models.DateTimeField()
    started_by = models.TextField()
    ended_at = models.DateTimeField(null=True)
    ended_by = models.TextField(null=True)
    # Both are set while the handoffs that it covers are being cancelled.
    clearing_since = models.DateTimeField(null=True)
    clearing_for = models.TextField(null=True)  # who asked
    cancelled = models.IntegerField(default=0)

    class Meta:
        indexes = [
            models.Index("workflow", condition=Q(ended_at=None), name="pause_in_force"),
            models.Index(
                "clearing_since", condition=Q(clearing_since__isnull=False), name="pause_clearing"
            ),
        ]
