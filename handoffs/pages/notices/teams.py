"""A team's mail and chat channels. The actions say who may see and change them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from handoffs.delivery.endpoints import require_admin
from handoffs.delivery.models import (
    MAIL,
    Attempt,
    Channel,
    CircuitBreaker,
    Message,
    TeamPreferences,
    channel_destination,
)
from handoffs.delivery.notices import choices
from handoffs.delivery.slack import setup as slack
from handoffs.domain.slas import MANAGERS
from handoffs.pages.forms import errors_on, report_queued
from handoffs.pages.notices.forms import ChannelForm, TeamForm, Topic, TopicsForm, topics_for
from handoffs.pages.notices.personal import cleaned

if TYPE_CHECKING:
    from handoffs.pages.access import PageRequest

LOG_ROWS = 10


@require_safe
def teams(request: PageRequest) -> HttpResponse:
    names = choices.teams_for(request.person)
    chosen, breakers = TeamPreferences.objects.in_bulk(), CircuitBreaker.objects.in_bulk()
    channels = list(Channel.objects.defer("address").order_by("name"))
    rows = []
    for slug, name in names.items():
        preferences = chosen.get(slug, TeamPreferences())
        mail = [topic.label for topic in _offered(slug) if topic.id in preferences.mail]
        rows.append(
            {
                "slug": slug,
                "name": name,
                "mail": "Everything" if len(mail) == len(_offered(slug)) else ", ".join(mail),
                "send_titles": preferences.send_titles,
                "channels": [
                    (c.name, c.destination in breakers) for c in channels if c.team == slug
                ],
            }
        )
    context = {"rows": rows, "has_mail": settings.MAIL_CONFIGURED, "breaker": breakers.get(MAIL)}
    if request.person.is_admin:
        context["log"] = _log(MAIL)
    return render(request, "notices/teams.html", context)


@require_POST
def try_mail(request: PageRequest) -> HttpResponse:
    choices.send_test_mail(actor=request.person)
    report_queued(request, f"A test mail to {request.person.email} is", MAIL)
    return redirect("notices:teams")


@require_http_methods(["GET", "HEAD", "POST"])
def team(request: PageRequest, team: str) -> HttpResponse:
    choices.team_name(team, actor=request.person)
    if request.method != "POST":
        return _team_page(request, team, ChannelForm(offered=_offered(team), auto_id="new_%s"))
    wanted = cleaned(TeamForm(request.POST, offered=_offered(team)))
    choices.set_team_preferences(
        team, mail=wanted["topics"], send_titles=wanted["send_titles"], actor=request.person
    )
    return _done(request, team, "The team's preferences are saved.")


@require_POST
def set_slack(request: PageRequest, team: str) -> HttpResponse:
    wanted = request.POST.get("do") == "on"
    slack.set_opt_in(team, wanted, actor=request.person)
    return _done(request, team, f"The team {'now' if wanted else 'no longer'} decides in Slack.")


@require_POST
def add_channel(request: PageRequest, team: str) -> HttpResponse:
    require_admin(request.person)
    form = ChannelForm(request.POST, offered=_offered(team), auto_id="new_%s")
    if form.is_valid():
        with errors_on(form):
            choices.add_channel(team, **form.cleaned_data, actor=request.person)
            return _done(request, team, "The channel is added. Send it a test to be sure.")
    return _team_page(request, team, form, status=422)


@require_POST
def change_channel(request: PageRequest, team: str, id: int) -> HttpResponse:
    choices.team_name(team, actor=request.person)
    topics = cleaned(TopicsForm(request.POST, offered=_offered(team)))["topics"]
    choices.set_channel_topics(id, topics, team=team, actor=request.person)
    return _done(request, team, "The channel is saved.")


@require_POST
def try_channel(request: PageRequest, team: str, id: int) -> HttpResponse:
    choices.send_test_message(id, team=team, actor=request.person)
    report_queued(request, "A test is", channel_destination(id))
    return redirect("notices:team", team)


@require_POST
def remove_channel(request: PageRequest, team: str, id: int) -> HttpResponse:
    choices.remove_channel(id, team=team, actor=request.person)
    return _done(request, team, "The channel is removed.")


def _team_page(
    request: PageRequest, team: str, new: ChannelForm, status: int = 200
) -> HttpResponse:
    name, offered = choices.team_name(team, actor=request.person), _offered(team)
    chosen = TeamPreferences.objects.filter(team=team).first() or TeamPreferences()
    channels = [
        {
            "channel": channel,
            "form": TopicsForm(
                offered=offered, initial={"topics": channel.topics}, auto_id=f"c{channel.id}_%s"
            ),
            "last": next((last for _, last in _log(channel.destination, 3) if last), None),
        }
        for channel in Channel.objects.filter(team=team).defer("address").order_by("name")
    ]
    initial = {"topics": chosen.mail, "send_titles": chosen.send_titles}
    context = {
        "slug": team,
        "name": name,
        "team_form": TeamForm(offered=offered, initial=initial),
        "channels": channels,
        "new": new,
        "has_slack": slack.installation() is not None,
        "in_slack": team in slack.opted_in(),
        "has_mail": settings.MAIL_CONFIGURED,
    }
    return render(request, "notices/team.html", context, status=status)


def _log(destination: str, most: int = LOG_ROWS) -> list[tuple[dict[str, Any], Attempt | None]]:
    """A destination's newest messages, each with its last attempt. Their words are not read."""
    newest = Message.objects.filter(destination=destination).order_by("-id")[:most]
    rows = list(newest.values("id", "to", "created_at", "next_at", "delivered_at"))
    attempts = Attempt.objects.filter(message__in=[row["id"] for row in rows]).order_by()
    last = {attempt.message_id: attempt for attempt in sorted(attempts, key=lambda a: a.id)}
    return [(dict(row), last.get(row["id"])) for row in rows]


def _offered(team: str) -> list[Topic]:
    return topics_for(managers=team == MANAGERS)


def _done(request: PageRequest, team: str, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("notices:team", team)
