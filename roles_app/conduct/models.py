"""The tables of behaviors and metrics. They hold no logic."""

from django.db import models
from django.db.models import Q

from handoffs.accounts.models import Agent
from roles_app.models import InboxItem


def _number(*, null: bool = False) -> models.DecimalField:
    return models.DecimalField(max_digits=50, decimal_places=18, null=null)


class Announcement(models.Model):
    """An event. Erasure removes `name`, `facts` and `skipped`."""

    id = models.UUIDField(primary_key=True)
    workflow = models.TextField()
    run_id = models.TextField(null=True)
    agent = models.ForeignKey(  # null for one of Handrail's own
        Agent, models.PROTECT, null=True, related_name="+", db_constraint=False, db_index=False
    )
    name = models.TextField(null=True)
    facts = models.TextField(null=True)  # JSON
    skipped = models.TextField(null=True)  # JSON: the behaviors that it did not set off, and why
    context = models.TextField(null=True)
    at = models.DateTimeField()  # when it happens, which may be yet to come
    announced_at = models.DateTimeField()
    needed_until = models.DateTimeField()  # when the last behavior that counts from it is due

    class Meta:
        indexes = [
            models.Index(
                "run_id", "workflow", condition=Q(run_id__isnull=False), name="announcement_run"
            ),
            models.Index(
                "needed_until", condition=Q(facts__isnull=False), name="announcement_unerased"
            ),
        ]


class Firing(models.Model):
    """One time that a behavior was, or will be, set off. It holds nothing that an agent wrote."""

    class Status(models.TextChoices):
        SCHEDULED = "scheduled"
        FIRED = "fired"
        SKIPPED = "skipped"
        CANCELLED = "cancelled"

    id = models.UUIDField(primary_key=True)
    workflow = models.TextField()
    role = models.TextField()
    behavior = models.TextField()
    trigger = models.TextField()
    run_id = models.TextField(null=True)
    announcement = models.ForeignKey(
        Announcement, models.PROTECT, null=True, related_name="firings", db_constraint=False
    )
    by = models.TextField()
    once = models.TextField(null=True)  # names a cron occurrence, or a press of a button
    due_at = models.DateTimeField()
    status = models.TextField(choices=Status)
    reason = models.TextField(default="")  # why it was skipped
    item = models.ForeignKey(
        InboxItem, models.PROTECT, null=True, related_name="+", db_constraint=False, db_index=False
    )

    class Meta:
        indexes = [
            models.Index("due_at", condition=Q(status="scheduled"), name="firing_due"),
            models.Index("workflow", "role", "due_at", name="firing_role"),
            models.Index(
                "run_id", "workflow", "due_at", condition=Q(run_id__isnull=False), name="firing_run"
            ),
        ]
        constraints = [
            # Whatever the code does, one occurrence or one press fires once.
            models.UniqueConstraint("once", condition=Q(once__isnull=False), name="firing_once")
        ]


class Plan(models.Model):
    """The spec and the site's time zone that a workflow's timers were last set from."""

    workflow = models.TextField(primary_key=True)
    version_id = models.BigIntegerField()
    time_zone = models.TextField()


class Timer(models.Model):
    """The next occurrence of a behavior's cron schedule."""

    workflow = models.TextField()
    role = models.TextField()
    behavior = models.TextField()
    cron = models.TextField()
    time_zone = models.TextField()
    next_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("workflow", "role", "behavior", name="one_timer_a_behavior")
        ]


class Setting(models.Model):
    """The context that an event last put a role in."""

    pk = models.CompositePrimaryKey("workflow", "role")
    workflow = models.TextField()
    role = models.TextField()
    context = models.TextField()
    until = models.DateTimeField()


class Sample(models.Model):
    """One recorded value. Every one is kept, so percentiles are exact. Erasure removes `labels`."""

    id = models.UUIDField(primary_key=True)
    workflow = models.TextField()
    role = models.TextField()
    metric = models.TextField()
    run_id = models.TextField(null=True)
    at = models.DateTimeField()
    value = _number()
    labels = models.TextField(null=True)  # JSON, in the order of the keys

    class Meta:
        indexes = [
            models.Index("workflow", "role", "metric", "at", include=["value"], name="sample_time"),
            models.Index(
                "run_id", "workflow", condition=Q(labels__isnull=False), name="sample_run"
            ),
            models.Index("at", condition=Q(labels__isnull=False), name="sample_unerased"),
        ]


class Standing(models.Model):
    """A metric's running total, and how it stood when it was last judged."""

    workflow = models.TextField()
    role = models.TextField()
    metric = models.TextField()
    total = _number()
    first_at = models.DateTimeField()
    judge_at = models.DateTimeField(null=True)
    rests_until = models.DateTimeField(null=True)  # after a judging that read many samples
    value = _number(null=True)
    status = models.TextField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("workflow", "role", "metric", name="one_standing_a_metric")
        ]
