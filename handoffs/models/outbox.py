"""What must leave the app. Actions write these rows, and `handoffs.delivery` sends them."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from handoffs import clock
from handoffs.models.fields import UNCHECKED


class Endpoint(models.Model):
    """Where an agent's webhooks go. Only an administrator sets one.

    A callback prefix gets none itself: it allows, and signs for, the addresses under it.
    """

    agent = models.ForeignKey("accounts.Agent", models.PROTECT, related_name="endpoints")
    url = models.TextField()
    secret = models.TextField()
    created_at = models.DateTimeField(default=clock.now)
    disabled_at = models.DateTimeField(null=True)
    is_prefix = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "agent", condition=Q(is_prefix=True), name="one_prefix_an_agent"
            )
        ]


class Callback(models.Model):
    """An address that an agent gave, to be told when one handoff ends."""

    id = models.UUIDField(primary_key=True, default=clock.new_id)
    handoff = models.ForeignKey("Handoff", models.PROTECT, db_constraint=False)
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="callbacks", **UNCHECKED)
    url = models.TextField()  # encrypted. No page, answer or event shows it


class Webhook(models.Model):
    id = models.UUIDField(primary_key=True, default=clock.new_id)
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, related_name="webhooks", **UNCHECKED)
    handoff = models.ForeignKey(
        "Handoff", models.PROTECT, null=True, related_name="webhooks", db_constraint=False
    )
    callback_id = models.UUIDField(null=True)  # it goes there, and not to its endpoint's address
    type = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField()
    next_at = models.DateTimeField(null=True)  # null once delivered or given up
    tries = models.IntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                "endpoint", "next_at", condition=Q(next_at__isnull=False), name="webhook_due"
            ),
            models.Index("endpoint", "id", name="webhook_endpoint"),
        ]


class Notice(models.Model):
    """Something that people should hear of. Delivery works out who, and by what means."""

    class Topic(models.TextChoices):
        ARRIVAL = "arrival"
        ASSIGNMENT = "assignment"
        ANSWER = "answer"
        WARNING = "warning"
        BREACH = "breach"
        ESCALATION = "escalation"
        ALERT = "alert"

    at = models.DateTimeField()
    topic = models.TextField(choices=Topic)
    handoff = models.ForeignKey(
        "Handoff", models.PROTECT, null=True, db_constraint=False, db_index=False
    )
    alert = models.ForeignKey(
        "Alert", models.PROTECT, null=True, db_constraint=False, db_index=False
    )
    teams = ArrayField(models.TextField())
    person = models.TextField(null=True)  # an email
    dispatched = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index("id", condition=Q(dispatched=False), name="notice_undispatched")]
