"""Where each agent stands under each spot-check plan, and which standing approvals are live."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, QuerySet

from handoffs import clock
from handoffs.accounts.models import Agent
from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.states import ACCEPTED
from handoffs.models import Handoff, Run, Workflow
from handoffs.queries.handoffs import visible
from handoffs.queries.kinds import rules_by_id
from handoffs.queries.objections import may_fall_back
from roles_app.models import Grant, PlannedHandoff, PlanState
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec
from roles_app.spec.autonomy import plan_documents, plan_id
from roles_app.spec.model.autonomy import Plan

# Why a count started again, or a grant was revoked.
CAUSES = {
    "edited": "a reviewer changed a call",
    "rejected": "a reviewer rejected a call",
    "sent_back": "a reviewer sent a call back for more information",
    "overruled": "a reviewer chose otherwise than the agent advised",
    "withdrawn": "a decision was taken back",
    "corrected": "a decision was marked as wrong",
    "reviewed_wrong": "a review after the fact found a call wrong",
    "rule_changed": "its rule changed",
    "agent_version": "the agent's model or prompt changed",
    "restored": "Handrail was restored from a backup",
    "reset": "a manager reset it",
}


class Standing(NamedTuple):
    spec: Spec
    plan: Plan
    state: PlanState  # unsaved, for an agent that has yet to make a call
    waiting: int  # spot checks that nobody has decided yet

    @property
    def is_sampling(self) -> bool:
        return self.state.streak >= self.plan.after


def current_specs() -> list[Spec]:
    ids = Workflow.objects.exclude(current=None).order_by("name").values_list("current", flat=True)
    return [spec_of(id) for id in ids]


def standings(caller: Caller) -> Iterator[Standing]:
    """An agent's own, those of a person's teams, or for a manager all."""
    for spec in current_specs():
        if not spec.plans:
            continue
        agents = Agent.objects.filter(workflow=spec.workflow, is_active=True).order_by("name")
        if isinstance(caller, AgentCaller):
            agents = agents.filter(id=caller.id)
        stored = PlanState.objects.filter(workflow=spec.workflow)
        states = {(state.agent_id, state.role, state.kind): state for state in stored}
        for (role, id), plan in spec.plans.items():
            kind = spec.kind(role, id)
            team = kind.sla.team if kind else None
            if isinstance(caller, Person) and not (caller.is_manager or team in caller.teams):
                continue
            for agent in (agent for agent in agents if role in agent.roles):
                state = states.get((agent.id, role, id)) or PlanState(role=role, kind=id)
                state.agent = agent
                if state.rule_digest != spec.rule_digests[role, id]:
                    state.streak = state.to_catch_up = 0
                picks = PlannedHandoff.objects.filter(state=state.id, picked=True, counted=False)
                yield Standing(spec, plan, state, picks.count() if state.id else 0)


def stopped_plans(live: Iterable[Standing]) -> list[PlanState]:
    """Those not in `live` that once let calls through: the plan is gone, or its agent is."""
    used = PlanState.objects.filter(unreviewed__gt=0).exclude(
        id__in=[each.state.id for each in live if each.state.id]
    )
    return list(used.select_related("agent").order_by("workflow", "kind", "agent__name", "id"))


def standing_document(standing: Standing) -> dict[str, Any]:
    spec, state = standing.spec, standing.state
    [plan] = (p for p in plan_documents(spec) if (p["role"], p["kind"]) == (state.role, state.kind))
    return plan | {
        "workflow": spec.workflow,
        "agent": state.agent.name,
        "state": "sampling" if standing.is_sampling else "reviewing",
        "streak": state.streak,
        "reviewed": state.reviewed,
        "unreviewed": state.unreviewed,
        "waiting": standing.waiting,
        "to_catch_up": state.to_catch_up,
        "restarted_at": state.restarted_at,
        "restart_cause": state.restart_cause or None,
    }


def is_still_earned(spec: Spec, handoff: Handoff) -> bool:
    """A count that starts again after its resume does not undo it."""
    planned = PlannedHandoff.objects.filter(
        handoff=handoff.id,
        state__rule_digest=spec.rule_digests.get((handoff.role, handoff.kind), "gone"),
    )
    if handoff.collected_at is None:
        planned = planned.filter(state__restarts=F("restarts"))
    return planned.exists() and may_fall_back(handoff)


def unrevoked_grants() -> QuerySet[Grant]:
    return Grant.objects.filter(revoked_at=None, expires_at__gt=clock.now(), uses__lt=F("max_uses"))


def live_grants(caller: Caller) -> QuerySet[Grant]:
    """Those whose handoffs the caller may see, newest first."""
    completed = Run.objects.exclude(completed_at=None).filter(
        workflow=OuterRef("handoff__workflow"), key=OuterRef("handoff__run_id")
    )
    seen = visible(caller).filter(id=OuterRef("handoff"), status=ACCEPTED, agent__is_active=True)
    live = unrevoked_grants().filter(Exists(seen), ~Exists(completed))
    return live.select_related("handoff").order_by("-granted_at")


def grant_document(grant: Grant) -> dict[str, Any]:
    handoff = grant.handoff
    terms = rules_by_id(handoff.definition_id).grants
    return {
        "id": handoff.id,
        "workflow": handoff.workflow,
        "run_id": handoff.run_id,
        "agent": handoff.agent_name,
        "tool": plan_id(handoff.kind),
        "any": terms.any if terms else (),
        "at_most": terms.at_most if terms else (),
        "granted_by": grant.granted_by,
        "granted_at": grant.granted_at,
        "expires_at": grant.expires_at,
        "max_uses": grant.max_uses,
        "uses": grant.uses,
        "revoked_at": grant.revoked_at,
    }
