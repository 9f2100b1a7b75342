from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q

from roles_app.models.entries import Entry


class Delegation(models.Model):
    """Work that one role gave another. It changes only under the run's lock."""

    class Status(models.TextChoices):
        DENIED = "denied"
        PENDING = "pending"  # a person has yet to approve it
        REJECTED = "rejected"
        OPEN = "open"
        DELIVERED = "delivered"
        FAILED = "failed"
        CANCELLED = "cancelled"

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True, db_constraint=False)
    workflow = models.TextField()
    run_id = models.TextField()
    role = models.TextField()
    to = models.TextField()
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+", db_constraint=False, db_index=False
    )
    depth = models.IntegerField()
    created_at = models.DateTimeField()
    timeout = models.BigIntegerField()  # seconds, for each attempt

    status = models.TextField(choices=Status)
    attempt = models.IntegerField(default=1)
    retries_left = models.IntegerField()
    expires_at = models.DateTimeField(null=True)  # while it is open
    ended_at = models.DateTimeField(null=True)
    # Its deliverable, or the return, failure or cancellation that came last.
    latest = models.ForeignKey(
        Entry, models.PROTECT, null=True, related_name="+", db_constraint=False, db_index=False
    )
    cause = models.TextField(null=True)  # why Handrail stopped it, in words that hold no content
    attachments = ArrayField(models.UUIDField(), default=list)  # of all its deliverables
    tokens = models.BigIntegerField(default=0)
    cost = models.DecimalField(max_digits=40, decimal_places=12, default=0)
    spent_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index("run_id", "workflow", "to", "status", name="delegation_run"),
            models.Index("workflow", "entry", name="delegation_workflow"),
            models.Index(
                "workflow",
                "role",
                condition=Q(status__in=["pending", "open"]),
                name="delegation_active",
            ),
            models.Index(
                "workflow",
                "role",
                "created_at",
                condition=~Q(status__in=["denied", "rejected"]),
                name="delegation_daily",
            ),
            models.Index(
                "workflow",
                "role",
                "spent_at",
                condition=Q(spent_at__isnull=False),
                name="delegation_spent",
            ),
            models.Index(
                "expires_at", condition=Q(expires_at__isnull=False), name="delegation_due"
            ),
            GinIndex(fields=["attachments"], condition=~Q(attachments=[]), name="delegation_files"),
        ]


class InboxItem(models.Model):
    """Work for whichever agent holds a role."""

    class Type(models.TextChoices):
        BRIEF = "brief"
        CONFIRMATION = "confirmation"
        FINDING = "finding"
        BEHAVIOR = "behavior"

    id = models.UUIDField(primary_key=True)
    workflow = models.TextField()
    role = models.TextField()
    type = models.TextField(choices=Type)
    run_id = models.TextField(null=True)
    ref = models.UUIDField(null=True)  # the delegation, tool call or finding
    body = models.TextField(null=True)  # JSON; null once erased
    not_for = models.BigIntegerField(null=True)  # an agent may not confirm its own call
    created_at = models.DateTimeField()

    available_at = models.DateTimeField()  # while it is leased, when the lease lapses
    announced = models.BooleanField()  # waiters have been woken since it became available
    lease = models.UUIDField(null=True)
    leased_by = models.BigIntegerField(null=True)
    tries = models.IntegerField(default=0)
    restored = models.BooleanField(default=False)  # it may have been done since a backup was made
    done_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                "workflow", "role", "available_at", condition=Q(done_at=None), name="inbox_open"
            ),
            models.Index(
                "available_at", condition=Q(done_at=None, announced=False), name="inbox_due"
            ),
            models.Index("workflow", "role", "id", name="inbox_role"),
            models.Index("done_at", condition=Q(body__isnull=False), name="inbox_unerased"),
            models.Index("ref", condition=Q(ref__isnull=False), name="inbox_ref"),
            models.Index("run_id", "workflow", condition=Q(run_id__isnull=False), name="inbox_run"),
        ]
