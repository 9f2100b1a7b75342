"""Running totals of the handoffs, which `rollups` keeps, and the weeks that were mailed."""

from django.contrib.postgres.fields import ArrayField
from django.db import models


class JournalEntry(models.Model):
    """A state of a handoff that is yet to be added to the rollups, or taken out of them.

    A trigger writes these in the transaction that changes the handoff. The columns have the
    handoff's names, so that one definition of a measure reads both tables.
    """

    weight = models.SmallIntegerField()  # 1 for the new state, -1 for the old
    workflow = models.TextField()
    kind = models.TextField()
    team = models.TextField()
    band = models.TextField(null=True)
    status = models.TextField()
    origin = models.TextField(null=True)
    opened_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    escalate_at = ArrayField(models.DateTimeField())
    escalation_level = models.SmallIntegerField()
    escalated_to = ArrayField(models.TextField())
    voters = ArrayField(models.TextField())
    awaited = models.BooleanField()
    result_ok = models.BooleanField(null=True)
    sla_result = models.TextField(null=True)
    sla_at = models.DateTimeField(null=True)
    sla_team = models.TextField(null=True)
    stage_began_at = models.DateTimeField(null=True)
    stage_results = ArrayField(models.TextField(), null=True)
    claim_seconds = models.FloatField(null=True)
    decide_seconds = models.FloatField(null=True)
    held_seconds = models.FloatField(null=True)
    withdrawn_at = models.DateTimeField(null=True)
    corrected_at = models.DateTimeField(null=True)
    agreement = models.TextField(null=True)
    edited_fields = ArrayField(models.TextField())


class Rollup(models.Model):
    """How many handoffs a measure counts in `span` days, from the site's midnight `at`."""

    measure = models.TextField()
    span = models.SmallIntegerField()
    at = models.DateTimeField()
    workflow = models.TextField()
    kind = models.TextField()
    team = models.TextField()
    facet0 = models.TextField()
    facet1 = models.TextField()
    handoffs = models.BigIntegerField()
    milliseconds = models.BigIntegerField()  # their sum: whole numbers add and subtract exactly

    class Meta:
        db_table = "reports_tally"
        constraints = [
            models.UniqueConstraint(
                fields=["measure", "span", "at", "workflow", "kind", "team", "facet0", "facet1"],
                name="one_tally",
            )
        ]


class Edition(models.Model):
    """The time zone and definitions under which the rollups were made, in one row."""

    key = models.TextField(primary_key=True)


class Summary(models.Model):
    """A week whose summary has been queued."""

    monday = models.DateField(primary_key=True)
