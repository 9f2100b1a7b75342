from django.db import models
from django.db.models import Q
from django.db.models.fields.json import KeyTextTransform

# Changes to the site and sign-ins, which are few among the events of agents' work.
ADMINISTRATIVE = Q(subject__regex=r"^(site|user|team|agent|endpoint|workflow)(:|$)")
RECORD_ID = KeyTextTransform("id", "data")  # of the call or step that an event is about


class Event(models.Model):
    """The audit log. Nothing changes it and only retention deletes from it: it has no content."""

    at = models.DateTimeField()
    type = models.TextField()
    actor = models.TextField()
    handoff = models.ForeignKey(
        "Handoff",
        models.PROTECT,
        null=True,
        related_name="events",
        db_constraint=False,
        db_index=False,
    )
    subject = models.TextField(null=True)  # what it is about, if not a handoff: `user:EMAIL`
    data = models.JSONField()
    content_hash = models.TextField(null=True)
    mark = models.TextField()  # shows that Handrail wrote it: see handoffs.audit_keys

    class Meta:
        indexes = [
            models.Index("handoff", condition=Q(handoff__isnull=False), name="event_handoff"),
            models.Index("subject", "id", condition=Q(subject__isnull=False), name="event_subject"),
            models.Index("id", condition=ADMINISTRATIVE, name="event_administrative"),
            models.Index(RECORD_ID, condition=Q(type="tool.result"), name="event_result"),
        ]


class LogEvent(models.Model):
    """The whole log, as a view: each Event, and the events that the app above keeps in less space.

    Those are of allowed tool calls. No index finds them by `subject`, so filter them by `run`.
    """

    at = models.DateTimeField()
    type = models.TextField()
    actor = models.TextField()
    handoff = models.ForeignKey("Handoff", models.DO_NOTHING, null=True, related_name="+")
    subject = models.TextField(null=True)
    data = models.JSONField()
    content_hash = models.TextField(null=True)
    mark = models.TextField()
    # Null for an Event
    run = models.ForeignKey("Run", models.DO_NOTHING, null=True, related_name="+")
    content = models.TextField(null=True)  # JSON

    class Meta:
        managed = False
        db_table = "handoffs_log"


class EventContent(models.Model):
    """What an event's hash stands for, such as a rationale or a comment. It can be erased."""

    hash = models.TextField(primary_key=True)  # sha256(salt + text)
    salt = models.TextField()
    text = models.TextField()  # a JSON object


class Alert(models.Model):
    """Something that the managers should look at."""

    SURGE = "surge"  # A type whose key ends in an agent's id. The queue's order depends on it.

    key = models.TextField()
    type = models.TextField()
    message = models.TextField()  # leaves the app in notices, so it holds no payload value
    link = models.TextField(blank=True)
    raised_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)
    dismissed = models.BooleanField(db_default=False)  # closed by a manager, mended or not

    class Meta:
        constraints = [
            # A trouble that goes on, or repeats, is one alert.
            models.UniqueConstraint("key", condition=Q(resolved_at=None), name="one_open_alert")
        ]
