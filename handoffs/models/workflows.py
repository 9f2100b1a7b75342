from django.db import models

from handoffs.models.fields import UNCHECKED


class Workflow(models.Model):
    name = models.TextField(primary_key=True)
    current = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    # Its open handoffs have yet to be brought into line with the current version.
    unreviewed = models.BooleanField(default=False, db_default=False)


class Version(models.Model):
    """A spec as it was applied. The database refuses to change or delete it."""

    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="versions")
    number = models.IntegerField()
    source = models.TextField()
    digest = models.TextField()
    applied_at = models.DateTimeField()
    applied_by = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("workflow", "number", name="one_version_a_number")]


class CompiledSpec(models.Model):
    """What a version means in one format. The database refuses to change or delete it.

    An upgrade adds a row in the new format, and a new row for each of the version's kinds. Format 1
    has kinds and no row here.
    """

    version = models.ForeignKey(Version, models.PROTECT, related_name="compiled", db_index=False)
    format = models.IntegerField()
    spec = models.TextField()  # JSON

    class Meta:
        constraints = [models.UniqueConstraint("version", "format", name="one_spec_a_format")]


class Kind(models.Model):
    """A version's rules for one kind of handoff. The database refuses to change or delete it."""

    version = models.ForeignKey(Version, models.PROTECT, related_name="kinds")
    format = models.IntegerField(db_default=1)
    rules = models.TextField()  # domain.kinds.Rules, as JSON
    approvals = models.IntegerField()  # its stages' largest quorum, to find the kinds with one


class Run(models.Model):
    """One piece of an agent's work. Its row is the first lock that an action takes."""

    workflow = models.TextField()
    key = models.TextField()  # the API's `run_id`
    started_at = models.DateTimeField()
    completed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("workflow", "key", name="one_run_a_key")]
        indexes = [models.Index("workflow", "id", name="run_workflow")]


class IdempotencyRecord(models.Model):
    """Ties an Idempotency-Key to the record that its first request made."""

    pk = models.CompositePrimaryKey("agent_id", "what", "key")
    agent = models.ForeignKey("accounts.Agent", models.PROTECT, **UNCHECKED)
    what = models.TextField()
    key = models.TextField()
    record_id = models.UUIDField()
    request_hash = models.TextField()  # salted with the record's id; blank once erased

    class Meta:
        db_table = "handoffs_receipt"
        indexes = [models.Index("record_id", name="receipt_record")]
