"""The first page: a hold to release, the way to a first handoff, and what needs attention."""

from collections.abc import Iterator
from typing import NamedTuple

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from handoffs.account_actions.people import change_rights
from handoffs.accounts import queries
from handoffs.accounts.models import Agent, User
from handoffs.audit.restoring import release_hold
from handoffs.domain.states import PENDING
from handoffs.models import Endpoint, Handoff, SiteHours
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import page
from handoffs.queries.site import site_state
from roles_app.actions.agents import workflow_names
from roles_app.actions.applying import empty_teams
from roles_app.actions.rate_limits import reset_limits
from roles_app.pages.admin.buttons import done, pressed
from roles_app.pages.admin.endpoints import described
from roles_app.pages.admin.first_handoff import example_call
from roles_app.pages.admin.history import recent_changes
from roles_app.queries.specs import current_spec

# Any site on which one of the first few handoffs was decided by a person is past its first run.
_FIRST_FEW = 200
_MOST_TEAMS_NAMED = 3


class Advice(NamedTuple):
    text: str
    label: str = ""
    link: str = ""
    urgent: bool = False


def overview(request: PageRequest) -> HttpResponse:
    if pressed(request) == "join":
        change_rights(request.user.email, join=request.POST.getlist("team"), actor=request.person)
        return done(request, "You are in the team, so its handoffs reach your queue.")
    workflows, names = workflow_names(), queries.team_names()
    empty = {slug for name in workflows for slug in empty_teams(current_spec(name))}
    agents = Agent.objects.filter(is_active=True)
    first = list(Handoff.objects.order_by("id").values("id", "status", "decided_by")[:_FIRST_FEW])
    guiding = len(first) < _FIRST_FEW and not any(row["decided_by"] for row in first)
    agent = agents.order_by("-id").first()
    unstaffed = [(slug, names.get(slug, slug)) for slug in sorted(empty)]
    return page(
        request,
        "admin/overview.html",
        held_since=site_state().held_since,
        guiding=guiding,
        workflows=workflows,
        empty_teams=unstaffed,
        agent=agent,
        call=example_call(agent) if guiding and agent else None,
        pending=next((row["id"] for row in first if row["status"] == PENDING), None),
        people=User.objects.filter(is_active=True).count(),
        teams=len(names),
        agents=agents.count(),
        advice=list(_advice(request.user, [] if guiding else unstaffed)),
        history=recent_changes(),
    )


def _advice(user: User, unstaffed: list[tuple[str, str]]) -> Iterator[Advice]:
    if len(unstaffed) > _MOST_TEAMS_NAMED:
        text = f"{len(unstaffed)} teams have nobody in them, so their handoffs would wait."
        yield Advice(text, "See the teams", reverse("admin:teams"), urgent=True)
    else:
        for slug, name in unstaffed:
            text = f"Nobody is in {name}, so its handoffs would wait."
            yield Advice(text, "Add people", reverse("admin:team", args=[slug]), urgent=True)
    for endpoint, label, breaker in described(Endpoint.objects.filter(agent__is_active=True)):
        if breaker:
            link = reverse("admin:endpoint", args=[endpoint.id])
            yield Advice(f"Webhooks to {label} are failing.", "See attempts", link, urgent=True)
    if not SiteHours.objects.exists():
        text = "Working hours are still 09:00 to 17:00 UTC, Monday to Friday."
        yield Advice(text, "Set working hours", reverse("admin:hours"))
    if user.has_password and not queries.has_second_factor(user):
        text = "Your own account has no second factor."
        yield Advice(text, "Set one up", reverse("mfa_activate_totp"))
    if not settings.MAIL_CONFIGURED:
        yield Advice("No mail is sent, notices included, until HANDRAIL_SMTP_HOST is set.")


@require_POST
def release(request: PageRequest) -> HttpResponse:
    release_hold(actor=request.person)
    if request.POST.get("reset_limits"):
        reset_limits(actor=request.person)
    messages.success(request, "The hold is released: the gate, deliveries and expiry are running.")
    return redirect("admin:overview")
