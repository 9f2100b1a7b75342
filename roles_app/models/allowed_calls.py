from django.db import models
from django.db.models import Q

from handoffs.models.fields import UNCHECKED

# Many rows share a day, and an index stores equal keys once.
DAY = models.Func(
    "at", template="(%(expressions)s AT TIME ZONE 'UTC')::date", output_field=models.DateField()
)


class AllowedCall(models.Model):
    """A tool call that was allowed at once. These far outnumber all else, so they are kept small.

    One row does the work of an entry, an audit event and an idempotency record. The view behind
    `LogEvent` presents it as its event, and `queries.allowed_calls` as its entry. The database
    refuses any change but a result, outside erasure and retention.
    """

    # Wide columns come first, so that none needs padding.
    event_id = models.BigIntegerField(unique=True)  # from the sequence of the other events
    at = models.DateTimeField()
    run = models.ForeignKey("handoffs.Run", models.DO_NOTHING, related_name="+", **UNCHECKED)
    version = models.ForeignKey("handoffs.Version", models.PROTECT, related_name="+", **UNCHECKED)
    agent = models.ForeignKey("accounts.Agent", models.PROTECT, related_name="+", **UNCHECKED)
    finished_at = models.DateTimeField(null=True)
    id = models.UUIDField(primary_key=True)
    key = models.UUIDField(null=True)  # the hash of its Idempotency-Key
    names_run = models.BooleanField()  # the request had a `run_id`
    coined = models.BooleanField()  # `tool` is the agent's word, not the spec's, so it is erased
    role = models.TextField()
    tool = models.TextField()
    mark = models.BinaryField()
    salt = models.BinaryField(null=True)
    request = models.TextField(null=True)  # JSON, without `tool` and `run_id`
    result = models.TextField(null=True)  # JSON
    digest = models.BinaryField(null=True)  # the salted hash of the request, once that is erased

    # Null for the usual call
    sub_agent = models.TextField(null=True)
    code = models.TextField(null=True)
    flags = models.JSONField(null=True)
    advice = models.TextField(null=True)  # JSON: the reason and the warnings

    class Meta:
        indexes = [
            models.Index("run", "id", name="allowed_call_run"),
            models.Index(
                DAY, "version", condition=Q(salt__isnull=False), name="allowed_call_unerased"
            ),
        ]
        constraints = [
            models.UniqueConstraint("key", condition=Q(key__isnull=False), name="one_call_a_key")
        ]
