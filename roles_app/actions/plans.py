"""The counts behind spot checks. They are read and changed only under the role's lock.

An agent gains nothing by dodging a pick. While one waits, every later call is picked. One that ends
with no person's decision costs as many reviewed calls as earning the plan did, which is what keeps
a dodging agent within `Plan.worst_limit`. The draw is a hot call, so it is raw SQL.
"""

from random import SystemRandom
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from handoffs import clock, db
from handoffs.accounts.models import Agent
from handoffs.actions.audit import record
from handoffs.domain import jsontext
from handoffs.domain.callers import SYSTEM, AgentCaller, Person
from handoffs.domain.errors import Forbidden, NotFound
from handoffs.domain.states import ACCEPTED, BY_PERSON, PENDING
from handoffs.models import Handoff
from roles_app.actions import grants
from roles_app.actions.ledger import lock_role
from roles_app.models import PlannedHandoff, PlanState
from roles_app.queries.autonomy import Standing, current_specs, standings, unrevoked_grants
from roles_app.spec import Spec
from roles_app.spec.autonomy import plan_id, streak_name

_STATE = f"""
    SELECT {db.columns(PlanState, "s")}, (
        SELECT (SELECT status FROM handoffs_handoff WHERE id = p.handoff_id)
        FROM roles_app_plannedhandoff p WHERE p.state_id = s.id AND picked AND NOT counted LIMIT 1)
    FROM roles_app_planstate s WHERE agent_id = %s AND role = %s AND kind = %s"""
_random = SystemRandom()


def is_drawn(share: float) -> bool:
    return _random.random() < share


def state_query(actor: AgentCaller, role: str, kind: str) -> db.Call:
    return _STATE, [actor.id, role, kind]


class Draw:
    """Whether one call needs a person. Commit what follows from it.

    `rows` are those of `state_query`, read with the role locked. `advice` is the `streak_name`
    of a declared handoff's recommendation.
    """

    def __init__(
        self,
        spec: Spec,
        role: str,
        kind: str,
        actor: AgentCaller,
        agent_version: str | None,
        rows: db.Rows,
        advice: str | None = None,
    ) -> None:
        self.plan, digest = spec.plans[role, kind], spec.rule_digests[role, kind]
        version = jsontext.fingerprint([actor.id, agent_version])[:32]
        if rows:
            self.state, pick_status = db.build(PlanState, rows[0][:-1]), rows[0][-1]
        else:
            names = {"workflow": spec.workflow, "role": role, "kind": kind, "agent_id": actor.id}
            self.state = PlanState.objects.create(
                **names, rule_digest=digest, agent_version=version
            )
            pick_status = None
        state = self.state
        if (state.rule_digest, state.agent_version) != (digest, version):
            cause = "rule_changed" if state.rule_digest != digest else "agent_version"
            state.rule_digest, state.agent_version = digest, version
            restart(state, cause)
        if pick_status not in (None, PENDING):  # it was ended in bulk, without an event of its own
            picks = PlannedHandoff.objects.filter(state=state, picked=True, counted=False)
            picks.exclude(handoff__status=PENDING).update(counted=True)
            fall_behind(state, self.plan.after)
        streak = jsontext.loads(state.outcome_streaks).get(advice, 0) if advice else state.streak
        self.is_sampling = streak >= self.plan.after
        is_behind = pick_status is not None or state.to_catch_up > 0
        self.is_earned = self.is_sampling and not is_behind and not is_drawn(self.plan.sample)

    def count_unreviewed(self, batch: db.Batch) -> None:
        self.state.unreviewed += 1
        batch.update(self.state, ("unreviewed",))

    def follow(self, handoff_id: object, batch: db.Batch) -> None:
        batch.insert(
            db.new(
                PlannedHandoff,
                handoff_id=handoff_id,
                state_id=self.state.id,
                restarts=self.state.restarts,
                picked=self.is_sampling and not self.is_earned,
                earned=self.is_earned,
                counted=self.is_earned,
            )
        )


def count_approval(state: PlanState, after: int, handoff: Handoff) -> None:
    if handoff.hooked:
        streak = state.streak = state.streak + 1
    else:
        streaks = jsontext.loads(state.outcome_streaks)
        advice = streak_name(jsontext.loads(handoff.content.evidence)["recommendation"])
        streak = streaks[advice] = streaks.get(advice, 0) + 1
        state.streak, state.outcome_streaks = max(streaks.values()), jsontext.dumps(streaks)
    state.to_catch_up = max(state.to_catch_up - 1, 0)
    state.save()
    if streak == after:
        _pick_those_passed_over(state, handoff.id)
        _record("autonomy.earned", state, SYSTEM, after=after)


def take_back_saving(planned: PlannedHandoff) -> None:
    """It was accepted at once, and has gone to a person after all."""
    planned.earned = planned.counted = False
    planned.save(update_fields=["earned", "counted"])
    planned.state.unreviewed -= 1
    planned.state.save(update_fields=["unreviewed"])


def _pick_those_passed_over(state: PlanState, latest: UUID) -> None:
    """Reviewers leave doubtful calls for last, so a streak with gaps waits for those too."""
    calls = PlannedHandoff.objects.filter(state=state, restarts=state.restarts)
    approved = calls.filter(counted=True, handoff__status=ACCEPTED, handoff__origin=BY_PERSON)
    ids = [latest, *approved.values_list("handoff_id", flat=True)]  # `latest` is not saved yet
    waiting = calls.filter(counted=False, handoff__status=PENDING)
    waiting.filter(handoff__gt=min(ids), handoff__lt=max(ids)).update(picked=True)


def fall_behind(state: PlanState, after: int) -> None:
    """A pick has ended with no person's decision."""
    if state.streak >= after:
        if not state.to_catch_up:
            _record("autonomy.pick_missed", state, SYSTEM)
        state.to_catch_up = after
        state.save()


def restart(state: PlanState, cause: str, actor: object = SYSTEM) -> None:
    """Calls that are already waiting add nothing to the new count.

    Otherwise a reviewer who rejects a backlog's bad calls first would leave a flawless streak.
    """
    if state.streak or cause == "reset":
        _record("autonomy.restarted", state, actor, cause=cause, streak=state.streak)
    state.streak = state.to_catch_up = 0
    state.outcome_streaks = "{}"
    state.restarts += 1
    state.restarted_at, state.restart_cause = clock.now(), cause
    state.save()


def restart_each(states: QuerySet[PlanState], cause: str, actor: object = SYSTEM) -> None:
    for state in states.order_by("workflow", "role"):
        with transaction.atomic():
            lock_role(state.workflow, state.role)
            state.refresh_from_db()
            restart(state, cause, actor)


def restart_all() -> None:
    """After a restore, which may have lost a mistake."""
    restart_each(PlanState.objects.all(), "restored")


def restart_changed(spec: Spec) -> None:
    """The next call would see the change too, unless a later version had undone it by then."""
    for state in PlanState.objects.filter(workflow=spec.workflow):
        if state.rule_digest != (digest := spec.rule_digests.get((state.role, state.kind), "")):
            with transaction.atomic():
                lock_role(state.workflow, state.role)
                state.refresh_from_db()
                if state.rule_digest != digest:
                    state.rule_digest = digest
                    restart(state, "rule_changed")


def reset_plan(id: str, *, actor: Person, **narrowed: str | None) -> list[Standing]:
    """Back to full review, so standing approvals of the same calls end too.

    `narrowed` may name a `workflow`, a `role` and an `agent`. It reaches an agent that is
    deactivated or has lost the role, which would otherwise come back on spot checks.
    """
    if not actor.is_manager:
        raise Forbidden("managers_only", "Only a manager can reset a plan.")

    def is_meant(workflow: str, role: str, kind: str, agent: str) -> bool:
        own = {"workflow": workflow, "role": role, "agent": agent}
        named = id in (kind, plan_id(kind))
        return named and all(name in (None, own[key]) for key, name in narrowed.items())

    found = [
        {"agent": agent.id, "role": role, "kind": kind}
        for spec in current_specs()
        for agent in Agent.objects.filter(workflow=spec.workflow)
        for role, kind in spec.plans
        if is_meant(spec.workflow, role, kind, agent.name)
    ]
    if not found:
        raise NotFound("plan")
    for whose in found:
        restart_each(PlanState.objects.filter(**whose), "reset", actor)
        given = unrevoked_grants().filter(**{f"handoff__{key}": to for key, to in whose.items()})
        grants.revoke_each(given, "reset", actor)
    return [
        each
        for each in standings(actor)
        if is_meant(each.spec.workflow, each.state.role, each.state.kind, each.state.agent.name)
    ]


def _record(type: str, state: PlanState, actor: object, **data: object) -> None:
    names = {"agent": state.agent.name, "role": state.role, "kind": state.kind}
    record(type, actor=actor, subject=f"workflow:{state.workflow}", data=names | data)
