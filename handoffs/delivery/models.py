from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from handoffs import clock
from handoffs.models import Notice, Webhook

MAIL = "mail"  # the destination of all mail


def all_topics() -> list[str]:
    return list(Notice.Topic.values)


def endpoint_destination(id: int) -> str:
    return f"webhook:{id}"


def channel_destination(id: int) -> str:
    return f"chat:{id}"


class Message(models.Model):
    """A mail or a chat message in the outbox. It is retried by the same columns as a Webhook."""

    id = models.UUIDField(primary_key=True, default=clock.new_id)
    destination = models.TextField(db_column="lane")
    to = models.TextField()  # an email; for chat, the destination again
    created_at = models.DateTimeField(default=clock.now)
    next_at = models.DateTimeField(null=True)  # null once delivered or given up
    tries = models.IntegerField(default=0)
    delivered_at = models.DateTimeField(null=True)

    # Either finished words, whose text and html are encrypted, and blanked afterwards: they may
    # hold a one-time link.
    subject = models.TextField(blank=True)
    text = models.TextField(blank=True)
    html = models.TextField(blank=True)

    # Or notices, which are put into words as they are sent. So no title is ever stored here.
    digest = models.TextField(blank=True)  # a list of notices.groups.Group, as JSON
    pace = models.TextField(blank=True)
    send_at = models.DateTimeField(null=True)  # the first `next_at`: the next digest counts from it

    class Meta:
        indexes = [
            models.Index(
                "destination", "next_at", condition=Q(next_at__isnull=False), name="message_due"
            ),
            models.Index("to", "pace", "send_at", name="message_latest"),
            models.Index("destination", "id", name="message_lane"),
        ]


class Attempt(models.Model):
    """One try at sending a webhook or a message."""

    webhook = models.ForeignKey(
        Webhook,
        models.DO_NOTHING,
        null=True,
        related_name="attempts",
        db_constraint=False,
        db_index=False,
    )
    message = models.ForeignKey(
        Message,
        models.DO_NOTHING,
        null=True,
        related_name="attempts",
        db_constraint=False,
        db_index=False,
    )
    at = models.DateTimeField()
    seconds = models.FloatField()
    ok = models.BooleanField()
    status = models.SmallIntegerField(null=True)  # the HTTP or SMTP code, if there was an answer
    detail = models.TextField()  # in our own words
    response = models.TextField()  # the start of a refusal; it may echo a payload, so it is erased

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index("webhook", condition=Q(webhook__isnull=False), name="attempt_webhook"),
            models.Index("message", condition=Q(message__isnull=False), name="attempt_message"),
        ]


class CircuitBreaker(models.Model):
    """A destination whose last attempt failed. A success deletes the row."""

    destination = models.TextField(primary_key=True, db_column="lane")
    since = models.DateTimeField()
    detail = models.TextField()
    outages = models.IntegerField(default=0)  # attempts in a row that found it down or overloaded
    paused_until = models.DateTimeField(null=True)

    class Meta:
        db_table = "delivery_trouble"


class FeedItem(models.Model):
    """A group of notices as the app shows it, once for each team or person that it is for."""

    audience = models.TextField()  # a team's slug, or `person:EMAIL`
    topic = models.TextField(choices=Notice.Topic)
    number = models.BigIntegerField()  # grows in the order of commits; the same for each audience
    key = models.TextField()  # notices with the same key join this group
    at = models.DateTimeField()
    group = models.TextField()  # notices.groups.Group, as JSON

    class Meta:
        db_table = "delivery_bulletin"
        indexes = [
            models.Index("audience", "topic", "number", name="bulletin_feed"),
            models.Index("key", name="bulletin_key"),
        ]


class Preferences(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    mail = models.JSONField(default=dict)  # topic: yes or no. The others follow the team
    hidden = ArrayField(models.TextField(), default=list)  # topics that the app does not show
    read_to = models.BigIntegerField(default=0)  # a feed item's number


class TeamPreferences(models.Model):
    team = models.TextField(primary_key=True)  # a slug: the managers' team has no row of its own
    mail = ArrayField(models.TextField(), default=all_topics)
    send_titles = models.BooleanField(default=False)


class Channel(models.Model):
    """Where a team's chat notices go."""

    team = models.TextField()
    name = models.TextField()
    service = models.TextField()
    address = models.TextField()  # an Apprise URL, encrypted. No page or event shows it
    topics = ArrayField(models.TextField(), default=all_topics)

    class Meta:
        constraints = [models.UniqueConstraint("team", "name", name="one_channel_a_name")]

    @property
    def destination(self) -> str:
        return channel_destination(self.id)


class Rota(models.Model):
    """A team's iCalendar file or feed, and the shifts that were last read from it."""

    team = models.TextField(unique=True)
    url = models.TextField(blank=True)  # encrypted; blank for a file
    file = models.BinaryField(default=b"")
    shifts = models.TextField(default="[]")  # JSON: a list of domain.ical.Event
    error = models.TextField(blank=True)  # why the last reading failed
    read_at = models.DateTimeField(null=True)
    next_at = models.DateTimeField()
