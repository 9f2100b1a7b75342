from django.db import models
from django.db.models import Q

from handoffs import clock


class Installation(models.Model):
    """The site's one Slack app. The row outlives its tokens, so that new ones find its messages."""

    bot_token = models.TextField(blank=True)  # encrypted; both are blank once disconnected
    app_token = models.TextField(blank=True)
    workspace_id = models.TextField()
    workspace_name = models.TextField()
    bot_id = models.TextField()
    accepts_sign_in = models.BooleanField(default=False)  # in place of a required second factor
    # Written by the process
    connected_at = models.DateTimeField(null=True)  # when it last had an open socket
    problem = models.TextField(blank=True)


class OptIn(models.Model):
    """A team whose requests go to Slack."""

    team = models.TextField(primary_key=True)  # a slug: the managers' team has no row of its own


class Member(models.Model):
    """What Slack last said of a person's email."""

    email = models.TextField(primary_key=True)
    user_id = models.TextField(blank=True)
    channel = models.TextField(blank=True)  # their direct messages with the app
    time_zone = models.TextField(blank=True)
    problem = models.TextField(blank=True)  # why they get nothing
    checked_at = models.DateTimeField()


class Post(models.Model):
    """A direct message, sent or still to be sent. Its words are never stored."""

    id = models.UUIDField(primary_key=True, default=clock.new_id)
    email = models.TextField()
    # No foreign key: the message must still be blanked after retention has deleted its handoff.
    handoff_id = models.UUIDField(null=True)  # null for a digest
    digest = models.TextField(blank=True)  # a list of notices.groups.Group, as JSON
    urgent = models.BooleanField(default=False)
    send_at = models.DateTimeField()  # the first `next_at`
    next_at = models.DateTimeField(null=True)  # null while Slack shows what it should
    tries = models.IntegerField(default=0)  # failures in a row

    channel = models.TextField(blank=True)  # set just before the first attempt to send it
    ts = models.TextField(blank=True)  # Slack's id for it, once it is known to have been sent
    fingerprint = models.TextField(blank=True)  # of what it shows
    last_event = models.BigIntegerField(default=0)  # the handoff's newest, when it was last drawn
    is_live = models.BooleanField(default=False)  # its handoff can still change
    was_refused = models.BooleanField(default=False)  # the whole request failed, so it is a link

    class Meta:
        indexes = [
            models.Index("next_at", condition=Q(next_at__isnull=False), name="slack_post_due"),
            models.Index("id", condition=Q(is_live=True), name="slack_post_live"),
            models.Index("handoff_id", name="slack_post_handoff"),
            models.Index("send_at", name="slack_post_recent"),
        ]


class Click(models.Model):
    """An interaction that has been taken, so that a repeat of it does nothing."""

    id = models.TextField(primary_key=True)  # a hash of Slack's id for it
    at = models.DateTimeField(default=clock.now, db_index=True)
