"""What agents have earned, and what reviewers have granted. Rows change under the role's lock."""

from django.db import models
from django.db.models import Q


class PlanState(models.Model):
    """How far one agent has got under one plan."""

    agent = models.ForeignKey(
        "accounts.Agent", models.PROTECT, related_name="+", db_constraint=False, db_index=False
    )
    workflow = models.TextField()
    role = models.TextField()
    kind = models.TextField()
    rule_digest = models.TextField()
    agent_version = models.TextField()  # a hash

    streak = models.BigIntegerField(default=0)
    # JSON. On a declared handoff each `streak_name` has its own, and `streak` is the longest.
    outcome_streaks = models.TextField(default="{}")
    # After a pick that no person decided: the decisions needed before anything is skipped again.
    to_catch_up = models.BigIntegerField(default=0)
    reviewed = models.BigIntegerField(default=0)
    unreviewed = models.BigIntegerField(default=0)

    restarts = models.BigIntegerField(default=0)  # calls from before the latest add nothing
    restarted_at = models.DateTimeField(null=True)
    restart_cause = models.TextField(default="")  # a key of queries.autonomy.CAUSES

    class Meta:
        constraints = [models.UniqueConstraint("agent", "role", "kind", name="one_state_a_plan")]


class PlannedHandoff(models.Model):
    """A handoff that a plan covers."""

    handoff = models.OneToOneField(
        "handoffs.Handoff", models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    state = models.ForeignKey(
        PlanState, models.PROTECT, related_name="+", db_constraint=False, db_index=False
    )
    restarts = models.BigIntegerField()  # its state's, when it opened
    picked = models.BooleanField()  # as a spot check, or left waiting in the middle of a streak
    earned = models.BooleanField()  # it was accepted at once, and no person has decided it since
    counted = models.BooleanField()  # it has ended once, and reopening it adds nothing more

    class Meta:
        indexes = [
            models.Index("state", condition=Q(picked=True, counted=False), name="pick_waiting"),
            models.Index("state", "handoff", condition=Q(earned=True), name="handoff_earned"),
            models.Index(fields=["state", "restarts"], name="planned_since_restart"),
        ]


class Grant(models.Model):
    """A standing approval. Erasure removes `fixed` and `ceilings`."""

    handoff = models.OneToOneField(
        "handoffs.Handoff", models.CASCADE, primary_key=True, related_name="+", db_constraint=False
    )
    entry_id = models.UUIDField()  # the call that was approved
    rule_digest = models.TextField()
    fixed = models.TextField()  # a hash of the agent, role, run, tool and fixed arguments
    ceilings = models.TextField()  # JSON
    granted_by = models.TextField()
    granted_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    max_uses = models.BigIntegerField()
    uses = models.BigIntegerField(default=0)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                "fixed", "expires_at", condition=Q(revoked_at=None), name="grant_covering"
            ),
            models.Index("expires_at", condition=Q(revoked_at=None), name="grant_live"),
        ]
