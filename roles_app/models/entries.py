from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from handoffs.domain.states import EARNED, GRANTED
from handoffs.models.fields import UNCHECKED, ExactNumber


class Entry(models.Model):
    """One thing that a role did or tried in a run. It changes only under the run's lock.

    A tool call that is allowed at once is an `AllowedCall` instead, unless it used an acceptance
    or 0.1.0 recorded it.
    All that an agent wrote is in `request` and `result`, whose salted hashes are in the audit log.
    Erasure removes those two, `salt`, `fingerprint`, `reason`, and a `subject` that is `coined`.
    """

    class Type(models.TextChoices):
        TASK = "task"
        TOOL = "tool"
        CONFIRMATION = "confirmation"
        STEP = "step"
        BRANCH = "branch"  # a refused one; an allowed one is on its step
        DELEGATION = "delegation"
        DELIVERABLE = "deliverable"
        RETURN = "return"
        FAILURE = "failure"
        CANCELLATION = "cancellation"
        FINDING = "finding"
        COMPLETION = "completion"

    id = models.UUIDField(primary_key=True)
    at = models.DateTimeField()
    workflow = models.TextField()
    run_id = models.TextField()
    version = models.ForeignKey("handoffs.Version", models.PROTECT, related_name="+", **UNCHECKED)
    agent = models.ForeignKey("accounts.Agent", models.PROTECT, related_name="+", **UNCHECKED)
    agent_name = models.TextField()
    role = models.TextField()  # blank where the agent claimed one that does not exist
    sub_agent = models.TextField(null=True)  # the built-in role that made this call for `role`
    type = models.TextField(choices=Type)
    subject = models.TextField()  # the tool, the step, or the role that it went to
    coined = models.BooleanField(default=False)  # `subject` is the agent's word, not the spec's
    about = models.UUIDField(null=True)  # the entry that it answers
    salt = models.TextField()
    request = models.TextField(null=True)  # JSON
    fingerprint = models.TextField(null=True)  # where an equal request may rejoin it

    # Where a handoff is asked for, `verdict` stays pending and the handoff has the outcome.
    verdict = models.TextField()
    code = models.TextField()
    reason = models.TextField()
    warnings = ArrayField(models.TextField())
    flags = ArrayField(models.TextField())  # the policies that it broke, as `mode:policy:rule`
    handoff = models.ForeignKey(
        "handoffs.Handoff",
        models.PROTECT,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    supervisor = models.TextField(null=True)  # the role that was asked to confirm it
    expires_at = models.DateTimeField(null=True)  # while that role has yet to answer
    shared = models.BooleanField(default=False)  # sent with `rejoin`, so only a resume permits it
    collected_at = models.DateTimeField(null=True)  # the first resume, once it had its answer
    resume_key = models.TextField(null=True)

    gate = models.ForeignKey(  # the acceptance that a step used up
        "handoffs.Handoff",
        models.PROTECT,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    # Any more that a step used, or those that a tool call used up for its tool.
    other_gates = ArrayField(models.UUIDField(), null=True)
    finished_at = models.DateTimeField(null=True)
    awaits_result = models.BooleanField(null=True)  # a decision node whose triggers need one
    person = models.TextField(null=True)  # who did a person's step, or whose grant allowed a call
    branch = models.TextField(null=True)
    # The kinds that a step's result or denial made owed, or that a tool call had to wait for.
    owes = ArrayField(models.TextField(), default=list)
    result = models.TextField(null=True)  # JSON

    class Meta:
        indexes = [
            models.Index("run_id", "workflow", "id", name="entry_run"),
            # The latest of each of a run's steps is read at each step, however long the run.
            models.Index(
                *("run_id", "workflow", "subject"),
                # A long list of kinds would not fit in an index.
                models.Func("owes", 0, function="hash_array_extended"),
                *("at", "id"),
                condition=Q(type="step", verdict="allow"),
                name="entry_taken",
            ),
            models.Index(
                "run_id",
                "workflow",
                condition=Q(type__in=["task", "completion"]),
                name="entry_ends",
            ),
            models.Index(
                *("run_id", "workflow", "subject"),
                models.Func("owes", 0, function="hash_array_extended"),
                *("at", "id"),
                condition=Q(type="step", verdict="deny") & ~Q(owes=[]),
                name="entry_denied_owing",
            ),
            models.Index("workflow", "id", condition=~Q(owes=[]), name="entry_owing"),
            models.Index("workflow", "id", name="entry_workflow"),
            models.Index("workflow", "role", "id", name="entry_role"),
            models.Index(
                *("workflow", "role", "subject", "id"),
                condition=Q(code__in=["earned", "granted"]),
                name="entry_unreviewed",
            ),
            models.Index("handoff", condition=Q(handoff__isnull=False), name="entry_handoff"),
            models.Index("about", condition=Q(about__isnull=False), name="entry_about"),
            models.Index(
                "fingerprint", condition=Q(fingerprint__isnull=False), name="entry_rejoinable"
            ),
            models.Index("expires_at", condition=Q(expires_at__isnull=False), name="entry_due"),
            models.Index("at", condition=~Q(salt=""), name="entry_unerased"),
        ]
        constraints = [
            # Whatever the code does, one acceptance opens one gate once.
            models.UniqueConstraint("gate", condition=Q(gate__isnull=False), name="one_use_a_gate")
        ]

    @property
    def is_anomaly(self) -> bool:
        """Whether it is a step that was reported to the `oversight` team."""
        return self.code == "invented_step" or (self.code == "not_owner" and bool(self.handoff_id))

    @property
    def origin(self) -> str:
        """Its `decision_origin`, where no handoff decided it."""
        if self.type == Entry.Type.TOOL and self.code in (EARNED, GRANTED):
            return self.code
        return "escalation" if self.is_anomaly else "agent"

    @property
    def gates(self) -> list[UUID]:
        """Every acceptance that it used up."""
        return [self.gate_id, *(self.other_gates or ())] if self.gate_id else []


class Use(models.Model):
    """A call that counts towards a policy's limit.

    A meter's uses are numbered without gaps, so the Nth latest is one index probe whatever N is.
    """

    meter = models.TextField()
    number = models.BigIntegerField()  # 0 under a cap on a sum, which has `amount` instead
    amount = ExactNumber(null=True)
    amount_of = models.TextField(null=True)  # the path that held it, for a recount once erased
    at = models.DateTimeField()
    until = models.DateTimeField(null=True)  # when no window holds it any more; null for a run's
    entry = models.ForeignKey(Entry, models.PROTECT, db_constraint=False)  # or an AllowedCall

    class Meta:
        indexes = [
            models.Index("meter", "number", name="use_meter"),
            models.Index("until", condition=Q(until__isnull=False), name="use_until"),
        ]


class Anomaly(models.Model):
    """The attempts at one invented step that share a handoff."""

    version = models.ForeignKey("handoffs.Version", models.PROTECT, related_name="+", **UNCHECKED)
    workflow = models.TextField()
    # In lower case. Blank for those past the cap on open anomalies, and null once erased.
    step = models.TextField(null=True)
    handoff = models.ForeignKey("handoffs.Handoff", models.PROTECT, related_name="+")
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index("workflow", "step", name="anomaly_step")]


class Restore(models.Model):
    """An acceptance from before a restore may have been used since the backup: it opens no gate."""

    at = models.DateTimeField()
    # What limits and budgets counted after the backup is lost, so they count as used up at `at`.
    limits_used_up = models.BooleanField(default=False)
