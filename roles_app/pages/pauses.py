"""The page on which managers stop agents, start them again, and clear what they left."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from handoffs.accounts.models import Agent
from handoffs.actions import clearing
from handoffs.actions.pausing import require_overseer
from handoffs.domain.errors import Invalid
from handoffs.domain.states import PENDING
from handoffs.models import Handoff
from handoffs.pages.access import PageRequest
from handoffs.queries import pauses
from handoffs.wording.pauses import NO_REASON, what_is_paused
from roles_app.actions import pausing
from roles_app.actions.agents import workflow_names
from roles_app.queries.specs import current_spec

MOST_AGENTS = 8  # that have a button of their own, in each workflow


@require_http_methods(["GET", "HEAD", "POST"])
def overview(request: PageRequest) -> HttpResponse:
    require_overseer(request.person)
    errors = []
    if request.method == "POST":
        try:
            return _pause(request)
        except Invalid as refusal:
            errors = [error._replace(field=error.field.title()) for error in refusal.errors]
    in_force = pauses.in_force()
    context = {
        "errors": errors,
        "typed": request.POST,
        "pauses": [(*listed, clearing.count_pending(listed.pause)) for listed in in_force],
        "workflows": _workflows([pause for pause, _ in in_force]),
    }
    return render(request, "pauses/overview.html", context, status=422 if errors else 200)


def _pause(request: PageRequest) -> HttpResponse:
    """A button names its workflow and agent as `WORKFLOW/AGENT`. The longer form has fields."""
    posted = {name: text.strip() for name, text in request.POST.dict().items()}
    workflow, _, agent = posted.get("what", "").partition("/")
    pause, _ = pausing.pause_work(
        workflow,
        reason=posted.get("reason") or NO_REASON,
        agent=agent or posted.get("agent") or None,
        role=posted.get("role") or None,
        tool=posted.get("tool") or None,
        actor=request.person,
    )
    messages.success(request, f"You paused {what_is_paused(pause)}.")
    return redirect("pauses")


def _workflows(in_force: list[pauses.Pause]) -> list[dict[str, Any]]:
    """The workflow and the agent with the most pending come first: that is the likely runaway."""
    counted = Handoff.objects.filter(status=PENDING).values_list("agent").annotate(n=Count("*"))
    pending, whole = dict(counted), [p for p in in_force if not (p.role or p.tool)]
    stopped = {(pause.workflow, pause.agent_id) for pause in whole}
    agents: dict[str, list[dict[str, Any]]] = {name: [] for name in workflow_names()}
    for agent in Agent.objects.filter(workflow__in=agents).order_by("name"):
        if agent.is_active or agent.id in pending:
            is_paused = not stopped.isdisjoint({(agent.workflow, None), (agent.workflow, agent.id)})
            row = {"name": agent.name, "pending": pending.get(agent.id, 0), "paused": is_paused}
            agents[agent.workflow].append(row)
    found = [
        {
            "name": name,
            "paused": (name, None) in stopped,
            "pending": sum(agent["pending"] for agent in own),
            "agents": own,
            "busiest": sorted(own, key=lambda agent: -agent["pending"])[:MOST_AGENTS],
            "roles": current_spec(name).agent_roles,
        }
        for name, own in agents.items()
    ]
    return sorted(found, key=lambda workflow: -workflow["pending"])


@require_POST
def lift(request: PageRequest, id: UUID) -> HttpResponse:
    pause = pausing.lift_pause(id, actor=request.person)
    messages.success(request, f"You lifted the pause of {what_is_paused(pause)}.")
    return redirect("pauses")


@require_POST
def cancel_pending(request: PageRequest, id: UUID) -> HttpResponse:
    pause = clearing.cancel_pending(id, actor=request.person)
    if pause.clearing_since:
        messages.info(request, f"Cancelled {pause.cancelled:,} so far. The rest are following.")
    else:
        messages.success(request, f"Nothing is left pending: {pause.cancelled:,} cancelled.")
    return redirect("pauses")


urlpatterns = [
    path("", overview, name="pauses"),
    path("<uuid:id>/lift/", lift, name="lift-pause"),
    path("<uuid:id>/cancel-pending/", cancel_pending, name="cancel-pending"),
]
