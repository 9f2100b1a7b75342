from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from handoffs.domain import jsontext, masking, paths
from handoffs.domain.errors import NotFound
from handoffs.domain.grants import GrantTerms, split
from handoffs.domain.kinds import REVIEW, humanize
from handoffs.domain.states import EARNED, GRANTED
from handoffs.models import Handoff
from handoffs.pages.access import PageRequest, managers_only
from handoffs.pages.paging import paged
from handoffs.queries.decisions import summaries
from handoffs.queries.handoffs import approved_payload, content_of, with_content
from handoffs.queries.kinds import rules_by_id
from handoffs.wording.grants import leeway
from handoffs.wording.names import Names
from roles_app.actions.grants import revoke_grant
from roles_app.actions.plans import reset_plan
from roles_app.models import Entry, PlannedHandoff, PlanState
from roles_app.queries import attention, autonomy
from roles_app.queries.attention import Proposal, Spent
from roles_app.queries.autonomy import Standing
from roles_app.queries.checks import sent
from roles_app.spec import Spec
from roles_app.spec.autonomy import obstacle, plan_id
from roles_app.spec.model.autonomy import chance, percent

_ROWS = 50
_CARDS = 20
_LONGEST_SHOWN = 200


@require_safe
@managers_only
def overview(request: PageRequest) -> HttpResponse:
    specs = {spec.workflow: spec for spec in autonomy.current_specs()}
    decisions, names = attention.recent_decisions(), Names(request.person)
    spent = attention.time_spent(decisions)
    found = (p for spec in specs.values() for p in attention.proposals(spec, decisions, own=False))
    proposals = sorted(found, key=lambda proposal: -proposal.trial.seconds_saved)
    live = list(autonomy.standings(request.person))
    stopped = autonomy.stopped_plans(live)
    tables = {
        "spent": paged(request, "spent", spent, _ROWS),
        "live": paged(request, "live", live, _CARDS),
        "stopped": paged(request, "stopped", stopped, _ROWS),
        "proposed": paged(request, "proposed", proposals, _CARDS),
    }
    context = {
        "pages": tables,
        "days": attention.DAYS,
        "quick_seconds": attention.QUICK_SECONDS,
        "decisions": len(decisions),
        "is_cut": len(decisions) == attention.MOST_DECISIONS,
        "seconds": sum(row.seconds for row in spent),
        "could_save": round(sum(proposal.trial.saved for proposal in proposals)),
        "unreviewed": sum(state.unreviewed for state in (*(each.state for each in live), *stopped)),
        "grants": autonomy.live_grants(request.person).count(),
        "spent": [_spent_row(row, specs[row.workflow], names) for row in tables["spent"].page],
        "live": [_plan_card(each, spent) for each in tables["live"].page],
        "stopped": [(state, humanize(plan_id(state.kind))) for state in tables["stopped"].page],
        "proposals": [_proposal_card(each, spent) for each in tables["proposed"].page],
    }
    return render(request, "autonomy/overview.html", context)


def _of_kind(spent: list[Spent], workflow: str, kind: str) -> list[Spent]:
    return [row for row in spent if (row.workflow, row.kind) == (workflow, kind)]


def _spent_row(row: Spent, spec: Spec, names: Names) -> dict[str, Any]:
    kind = next((kind for kind in spec.kinds if kind.id == row.kind), None)
    rule = "human-approval rule" if row.kind.startswith("tool:") else "rule"
    why = obstacle(spec, kind) if kind else f"no {rule} names it exactly"
    return {
        "row": row,
        "name": kind.name if kind else humanize(plan_id(row.kind)),
        "workflow": spec.name,
        "team": names.team(row.team),
        "obstacle": why,
    }


def _plan_card(standing: Standing, spent: list[Spent]) -> dict[str, Any]:
    spec, plan, state, _ = standing
    own = _of_kind(spent, spec.workflow, state.kind)
    each = sum(row.seconds for row in own) / max(sum(row.total for row in own), 1)
    return standing._asdict() | {
        "kind": spec.kind(state.role, state.kind),
        "is_sampling": standing.is_sampling,
        "earned_for": _earned_for(standing),
        "to_go": plan.after - state.streak,
        "sample": percent(plan.sample),
        "seconds_saved": each * state.unreviewed,
        "has_reviews": spec.kind(state.role, REVIEW + plan_id(state.kind)) is not None,
        "cause": autonomy.CAUSES.get(state.restart_cause),
        "is_hurried": bool(state.reviewed) and any(row.is_hurried for row in own),
    }


def _earned_for(standing: Standing) -> str:
    """On a declared handoff, the advice that is on spot checks."""
    spec, plan, state = standing.spec, standing.plan, standing.state
    kind, found = spec.kind(state.role, state.kind), []
    for name, streak in jsontext.loads(state.outcome_streaks).items():
        id, _, condition = name.partition(":")
        if streak >= plan.after and kind and (outcome := kind.outcome(id)):
            found.append(f"{outcome.label}: {humanize(condition)}" if condition else outcome.label)
    return "; ".join(found)


def _proposal_card(proposal: Proposal, spent: list[Spent]) -> dict[str, Any]:
    spec, kind, trial, _ = proposal
    found = Handoff.objects.filter(id__in=[call.id for call, _ in trial.let_through])
    titles = summaries(list(found))
    return proposal._asdict() | {
        "plan": trial.plan,
        "lines": proposal.lines,
        "let_through": [
            (call, titles[call.id].title, chance(share)) for call, share in trial.let_through
        ],
        "is_hurried": any(row.is_hurried for row in _of_kind(spent, spec.workflow, kind.id)),
    }


@require_POST
@managers_only
def reset(request: PageRequest) -> HttpResponse:
    narrowed = {name: request.POST.get(name, "") for name in ("workflow", "role", "agent")}
    reset_plan(request.POST.get("kind", ""), actor=request.person, **narrowed)
    messages.success(request, f"People now review each of these calls by {narrowed['agent']}.")
    return redirect("autonomy:overview")


@require_safe
@managers_only
def unreviewed(request: PageRequest, id: int) -> HttpResponse:
    state = PlanState.objects.select_related("agent").filter(id=id).first()
    if state is None:
        raise NotFound("plan")
    if state.kind.startswith("tool:"):
        own = {"workflow": state.workflow, "role": state.role, "agent": state.agent_id}
        calls: Any = Entry.objects.filter(
            **own, subject=plan_id(state.kind), code__in=[EARNED, GRANTED]
        )
        table = paged(request, "calls", calls.order_by("-id"), _ROWS)
        rows = [
            (e.at, reverse("roles:record", args=[e.workflow, e.id]), _arguments(e), e.run_id)
            for e in table.page
        ]
    else:
        earned: Any = PlannedHandoff.objects.filter(state=state, earned=True).order_by(
            "-handoff_id"
        )
        table = paged(request, "calls", earned, _ROWS)
        handoffs = with_content([planned.handoff_id for planned in table.page])
        rows = [(h.opened_at, f"/handoffs/{h.id}/", _payload(h), h.run_id) for h in handoffs]
    context = {"state": state, "name": humanize(plan_id(state.kind)), "rows": rows, "paged": table}
    return render(request, "autonomy/unreviewed.html", context)


def _arguments(entry: Entry) -> str:
    if entry.request is None:
        return "Erased"
    asked = sent(entry)
    return _listed(masking.hidden(asked.get("arguments") or {}, asked)) or "No arguments"


def _payload(handoff: Handoff) -> str:
    if (content := content_of(handoff)) is None:
        return "Erased"
    values = masking.hidden(jsontext.loads(content.payload), jsontext.loads(content.evidence))
    return _listed(values) or "No values"


def _listed(values: dict[str, Any]) -> str:
    said = ", ".join(
        f"{humanize(name)}: {value if isinstance(value, str) else jsontext.dumps(value)}"
        for name, value in values.items()
    )
    return said[:_LONGEST_SHOWN] + "…" * (len(said) > _LONGEST_SHOWN)


def _approved(handoff: Handoff, terms: GrantTerms) -> str:
    """The values that a standing approval holds later calls to."""
    values = masking.hidden(approved_payload(handoff), jsontext.loads(handoff.content.evidence))
    fixed, ceilings = split(terms, values)

    def held(value: Any, at: paths.Path, label: str) -> Iterator[tuple[str, Any]]:
        for row, (key, item) in enumerate(paths.children(value), 1):
            path, name = (*at, key), f"{label} {row if isinstance(value, list) else key}"
            if paths.join(path) in ceilings or paths.get(fixed, path) == item:
                yield name, item
            else:
                yield from held(item, path, name)

    return _listed(dict(held(values, (), "")))


@require_safe
def grants(request: PageRequest) -> HttpResponse:
    live: Any = autonomy.live_grants(request.person)
    table = paged(request, "grants", live, _ROWS)
    titles = summaries([grant.handoff for grant in table.page])
    rows = [
        (grant, titles[grant.handoff_id].title, _approved(grant.handoff, terms), leeway(terms))
        for grant in table.page
        if (terms := rules_by_id(grant.handoff.definition_id).grants)
    ]
    return render(request, "autonomy/grants.html", {"rows": rows, "paged": table})


@require_POST
def revoke(request: PageRequest, id: UUID) -> HttpResponse:
    revoke_grant(id, actor=request.person)
    messages.success(request, "It is revoked. The next such call goes to a person.")
    return redirect("autonomy:grants")
