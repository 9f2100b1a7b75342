from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Coalesce

from handoffs.domain.states import ACCEPTED, EXPIRED, PENDING, REJECTED
from handoffs.models.fields import UNCHECKED

IS_PENDING = Q(status=PENDING)
IS_ESCALATED = Q(escalation_level__gt=0)


class Handoff(models.Model):
    """People are named by email and teams by slug, so that lists and reports need no join.

    Erasure removes `title`, `fingerprint`, `edited_to`, `result`, `answer_files`, the `content`
    row, and what people wrote in `decision` and `correction`.
    """

    # Set when it opens
    id = models.UUIDField(primary_key=True)
    workflow = models.TextField()
    run_id = models.TextField()
    kind = models.TextField()
    definition = models.ForeignKey("Kind", models.PROTECT, **UNCHECKED)
    spec_version = models.IntegerField()
    role = models.TextField()
    agent = models.ForeignKey("accounts.Agent", models.PROTECT, **UNCHECKED)
    agent_name = models.TextField()
    hooked = models.BooleanField()  # of a reserved kind
    title = models.TextField()
    priority = models.SmallIntegerField()  # a position in PRIORITIES
    band = models.TextField(null=True)  # the recommendation's confidence; null without one
    fingerprint = models.TextField()  # equal for equal kinds and payloads
    revises = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="+", db_constraint=False, db_index=False
    )
    similar_to = models.UUIDField(null=True)  # what `rejoin` would have joined, but for a detail
    answers_questions = models.BooleanField(null=True)  # its agent can
    has_callbacks = models.BooleanField(null=True)  # so that no other handoff looks for any
    opened_at = models.DateTimeField()

    # The clock of its current stage
    stage_began_at = models.DateTimeField(null=True)  # null while that is the opening
    site_hours = models.ForeignKey(
        "SiteHours", models.PROTECT, null=True, db_constraint=False, db_index=False
    )
    warn_at = models.DateTimeField()
    due_at = models.DateTimeField()
    escalate_at = ArrayField(models.DateTimeField())
    clock = models.TextField(null=True)  # domain.clocks.Clock; null while its SLA says it all

    # While it is pending
    status = models.TextField(default=PENDING)
    digest = models.TextField()
    rank = models.SmallIntegerField()  # the queue's order: breached first, then by priority
    next_at = models.DateTimeField(null=True)  # when the sweep has something to do
    expires_at = models.DateTimeField(null=True)
    warned = models.BooleanField(default=False)
    breached_at = models.DateTimeField(null=True)
    escalation_level = models.SmallIntegerField(default=0)
    team = models.TextField()
    # The other teams that may decide: its stage's `also`, then one for each escalation.
    escalated_to = ArrayField(models.TextField(), default=list)
    earlier_teams = ArrayField(models.TextField(), null=True)  # of past stages, who may still read
    route = models.TextField(null=True)  # domain.stages.Route; null while its kind says it all
    claimed_by = models.TextField(null=True)
    claimed_until = models.DateTimeField(null=True)
    voters = ArrayField(models.TextField(), default=list)
    # The people whom `not_by` bars from its current stage, for the queue. Actions work it out anew.
    barred = ArrayField(models.TextField(), null=True)
    decision = models.TextField(null=True)  # domain.votes.Decision; while pending, the proposal
    edited_to = ArrayField(models.TextField(), null=True)  # `fingerprint` with each vote's edits
    final_at = models.DateTimeField(null=True)  # the end of its decision's undo window
    rejection = models.TextField(null=True)  # a Decision that does not accept, in that window
    held_until = models.DateTimeField(null=True)
    questions = models.TextField(null=True)  # the open ones: a list of domain.questions.Question
    answer_count = models.SmallIntegerField(null=True)  # null until somebody asks
    answer_files = ArrayField(models.UUIDField(), null=True)  # the answers' attachments
    restored_at = models.DateTimeField(null=True)  # it was unfinished in a restored backup

    # Once it has ended
    ended_at = models.DateTimeField(null=True)
    outcome = models.TextField(null=True)
    origin = models.TextField(null=True)
    branch = models.TextField(null=True)
    decided_by = models.TextField(null=True)  # the last voter
    void_cause = models.TextField(null=True)  # a key of domain.requirements.CAUSES
    awaited = models.BooleanField(default=False)  # accepted, and not yet used or void
    stalled = models.BooleanField(default=False)  # it was awaited for so long as to raise an alert
    collected_at = models.DateTimeField(null=True)  # the first /resume after it ended
    resume_key = models.TextField(null=True)
    step_at = models.DateTimeField(null=True)  # when the step that it unlocks was taken
    result_ok = models.BooleanField(null=True)
    result = models.TextField(null=True)
    correction = models.TextField(null=True)  # JSON: who marked it as wrong, when and why

    # For reports. Durations are working seconds from the opening.
    sla_result = models.TextField(null=True)  # met or breached
    sla_at = models.DateTimeField(null=True)
    sla_team = models.TextField(null=True)
    # For each earlier stage `sla_at|sla_result|sla_team`, then `|when|team` if it was escalated.
    stage_results = ArrayField(models.TextField(), null=True)
    claim_seconds = models.FloatField(null=True)
    decide_seconds = models.FloatField(null=True)
    held_seconds = models.FloatField(null=True)  # which the two above leave out
    withdrawn_at = models.DateTimeField(null=True)  # the latest time that a vote was taken back
    corrected_at = models.DateTimeField(null=True)
    agreement = models.TextField(null=True)  # unchanged, edited or overruled
    edited_fields = ArrayField(models.TextField(), default=list)  # with `*` for row numbers

    paused = False  # not a column: whether a pause covered it, as `queries.handoffs` read it

    class Meta:
        indexes = [
            models.Index("next_at", condition=Q(next_at__isnull=False), name="handoff_sweep"),
            models.Index(
                "claimed_by", condition=Q(claimed_by__isnull=False), name="handoff_claimed"
            ),
            models.Index("team", condition=Q(barred__isnull=False), name="handoff_barred"),
            models.Index("agent", "id", condition=IS_PENDING, name="handoff_agent_pending"),
            models.Index("agent", "id", name="handoff_agent"),
            models.Index("team", "id", name="handoff_team"),
            models.Index("run_id", "workflow", "fingerprint", "status", name="handoff_run"),
            models.Index(
                "run_id", "workflow", condition=Q(edited_to__isnull=False), name="handoff_edited"
            ),
            models.Index("agent", "ended_at", condition=Q(awaited=True), name="handoff_awaited"),
            # The check of a step reads these two, and not all of its run's handoffs.
            models.Index(
                *("run_id", "workflow", "kind", "status", "opened_at"),
                condition=Q(hooked=False, status__in=[ACCEPTED, REJECTED, EXPIRED]),
                name="handoff_answered",
            ),
            models.Index(
                *("run_id", "workflow", "kind", "branch", "id"),
                condition=Q(hooked=False, status=ACCEPTED, step_at=None),
                name="handoff_unused",
            ),
            models.Index("opened_at", name="handoff_opened"),
            models.Index("ended_at", condition=Q(ended_at__isnull=False), name="handoff_ended"),
            models.Index(
                "collected_at",
                condition=Q(hooked=True, collected_at__isnull=False),
                name="handoff_collected",
            ),
            models.Index("sla_at", condition=Q(sla_at__isnull=False), name="handoff_sla"),
            models.Index(
                "due_at",
                "id",
                include=[
                    "workflow",
                    "kind",
                    "team",
                    "opened_at",
                    "warn_at",
                    "breached_at",
                    "claimed_by",
                    "claimed_until",
                ],
                condition=IS_PENDING,
                name="handoff_backlog",
            ),
            models.Index(
                F("escalate_at__0"), condition=IS_ESCALATED, name="handoff_first_escalation"
            ),
            models.Index(
                "stage_began_at", condition=Q(stage_began_at__isnull=False), name="handoff_staged"
            ),
            models.Index("ended_at", condition=Q(result_ok=False), name="handoff_failed"),
            models.Index("ended_at", condition=Q(held_seconds__isnull=False), name="handoff_held"),
            models.Index(
                "withdrawn_at", condition=Q(withdrawn_at__isnull=False), name="handoff_withdrawn"
            ),
            models.Index(
                "corrected_at", condition=Q(corrected_at__isnull=False), name="handoff_corrected"
            ),
            GinIndex(
                fields=["answer_files"],
                condition=Q(answer_files__isnull=False),
                name="handoff_answer_files",
            ),
            # The desk's views, filters and search each read a few groups: see queries.queue.
            models.Index(
                *("status", "workflow", "kind", "team", "escalated_to", "rank", "warned"),
                *(Coalesce("ended_at", "due_at"), "id"),
                name="handoff_groups",
            ),
            models.Index(
                *("status", "workflow", "kind", "team", "escalated_to", "rank", "warned"),
                *("earlier_teams", Coalesce("ended_at", "due_at"), "id"),
                condition=Q(earlier_teams__isnull=False),
                name="handoff_passed_groups",
            ),
        ]
        constraints = [
            # Whatever the code does, only an acceptance has a branch to resume.
            models.CheckConstraint(
                condition=Q(status=ACCEPTED) | Q(branch=None), name="only_accepted_resumes"
            ),
        ]

    @property
    def clock_started_at(self) -> datetime:
        return self.stage_began_at or self.opened_at

    @property
    def teams(self) -> list[str]:
        """Those who may decide: its team, its stage's others, and each that it was escalated to."""
        return list(dict.fromkeys([self.team, *self.escalated_to]))


class Content(models.Model):
    """What the agent sent, as JSON text: jsonb would reorder keys. Never changed, only erased."""

    handoff = models.OneToOneField(Handoff, models.PROTECT, primary_key=True, db_constraint=False)
    salt = models.TextField()
    payload = models.TextField()
    evidence = models.TextField()  # domain.requests.Evidence: all else that the reviewer sees
    state = models.TextField()
    attachments = ArrayField(models.UUIDField())

    class Meta:
        indexes = [
            GinIndex(fields=["attachments"], condition=~Q(attachments=[]), name="content_files"),
        ]
