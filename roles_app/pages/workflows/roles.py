"""A role's page, and its behaviors' buttons."""

from typing import Any
from uuid import uuid4

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from handoffs import clock
from handoffs.accounts.models import Agent
from handoffs.domain.errors import NotFound
from handoffs.pages.access import PageRequest
from handoffs.pages.paging import paged
from roles_app.conduct import holdings, wording
from roles_app.conduct.access import find_role
from roles_app.conduct.cards import active_behaviors
from roles_app.conduct.contexts import context_of
from roles_app.conduct.firing import find_behavior, fire_by_hand, may_press
from roles_app.conduct.models import Firing, Sample, Timer
from roles_app.conduct.prompt import system_prompt
from roles_app.models import InboxItem
from roles_app.pages.workflows import charts, maps, registers
from roles_app.pages.workflows.versions import viewed_version
from roles_app.queries.delegations import spending_of
from roles_app.spec import Role, Spec

TABLE_ROWS = 100
MOST_FIRINGS = 10
MOST_COUNTED = 1000
MOST_SAMPLES = 10_000


@require_safe
def role_page(request: PageRequest, workflow: str, role: str) -> HttpResponse:
    viewed = viewed_version(request, workflow)
    spec = viewed.applied.spec
    if (found := spec.roles.get(role)) is None:
        raise NotFound("role")
    within = context_of(workflow, role)
    context = viewed.context() | _rules(spec, found) | {"within": within}
    for name in ("gates", "tools"):
        context[name] = paged(request, name, context[name], TABLE_ROWS)
    context["prompt"] = system_prompt(spec, found, active_behaviors(found, within))
    if viewed.is_current:
        context |= _live(request, spec, found, context["behaviors"])
    return render(request, "roles/role.html", context)


def _rules(spec: Spec, role: Role) -> dict[str, Any]:
    card = role.card
    free_form = {"Persona": card.persona, "Memory": card.memory, "Metadata": card.metadata}
    return {
        "role": role,
        "card": card,
        "free_form": [(label, value) for label, value in free_form.items() if value],
        "tools": [
            (rule, wording.tool_terms(rule))
            for rule in (*holdings.held_tools(role), *holdings.blocked_tools(role))
        ],
        "policies": [
            {
                "policy": policy,
                "force": registers.policy_force(role, policy),
                "rules": [(wording.policy_rule(policy, r), r.reason) for r in policy.rules],
            }
            for policy in role.policies
        ],
        "gates": list(registers.gates_of(spec, role)),
        "permissions": maps.permissions_of(spec, role),
        "budget": wording.budget_terms(role.delegation.budget),
        "behaviors": [
            {
                "behavior": behavior,
                "trigger": wording.behavior_trigger(behavior),
                "actions": list(map(wording.behavior_action, behavior.actions)),
            }
            for behavior in role.behaviors
        ],
        "targets": [(each, wording.metric_target(each)) for each in role.metrics.values()],
        "shown": registers.SHOWN,
    }


def _live(
    request: PageRequest, spec: Spec, role: Role, behaviors: list[dict[str, Any]]
) -> dict[str, Any]:
    person, own = request.person, {"workflow": spec.workflow, "role": role.id}
    if (chosen := request.GET.get("range", charts.USUAL_RANGE)) not in charts.RANGES:
        raise NotFound("range")
    timers = dict(Timer.objects.filter(**own).values_list("behavior", "next_at"))
    for row in behaviors:
        row["next_at"] = timers.get(row["behavior"].id)
    now, firings = clock.now(), Firing.objects.filter(**own).select_related("item")
    coming = firings.filter(due_at__gt=now, status=Firing.Status.SCHEDULED).order_by("due_at")
    past = firings.filter(due_at__lte=now).order_by("-due_at")
    waiting = InboxItem.objects.filter(**own, done_at=None)[: MOST_COUNTED + 1].count()
    agents = Agent.objects.filter(workflow=spec.workflow, roles__contains=[role.id], is_active=True)
    budget = role.delegation.budget
    spent = spending_of(spec.workflow, role.id, budget, now)
    return {
        "agents": list(agents.order_by("name").values_list("name", flat=True)),
        "waiting": f"Over {MOST_COUNTED:,}" if waiting > MOST_COUNTED else f"{waiting:,}",
        "may_press": may_press(person, spec, role.id) and not role.human,
        "press": uuid4().hex,
        "firings": [*reversed(coming[:MOST_FIRINGS]), *past[:MOST_FIRINGS]],
        "ranges": charts.RANGES,
        "chosen": chosen,
        "panels": _panels(request, spec, role, charts.RANGES[chosen]),
        "spending": [
            (label, charts.figure(used), charts.figure(most), used >= most)
            for label, used, most in (
                ("Under way", spent.concurrent, budget.max_concurrent),
                ("In 24 hours", spent.daily, budget.max_daily),
                ("Tokens in 24 hours", spent.tokens, budget.max_tokens),
                (f"{budget.currency or 'Cost'} in 24 hours", spent.cost, budget.max_cost),
            )
            if most is not None
        ],
    }


def _panels(
    request: PageRequest, spec: Spec, role: Role, chosen: charts.Range
) -> list[dict[str, Any]]:
    """Empty for a busy role until they are asked for, so that its page need not wait for them."""
    samples = Sample.objects.filter(workflow=spec.workflow, role=role.id)
    if "figures" not in request.GET and samples[MOST_SAMPLES:].exists():
        return []
    labelled = request.person.is_manager
    return [
        charts.metric_panel(spec.workflow, role.id, metric, chosen, labelled=labelled)
        for metric in role.metrics.values()
    ]


@require_POST
def press(request: PageRequest, workflow: str, role: str, behavior: str) -> HttpResponse:
    """Each drawing of the page has a key of its own, so that a double click fires once."""
    spec = find_role(request.person, role, workflow)[0].spec
    if (found := find_behavior(spec, role, behavior)) is None:
        raise NotFound("behavior")
    key = request.POST.get("press") and f"{request.POST['press']}/{role}/{behavior}"
    fire_by_hand(spec, role, behavior, actor=request.person, key=key)
    messages.success(request, f"“{found.name}” is in the inbox of {spec.roles[role].name}.")
    return redirect("roles:role", workflow, role)
