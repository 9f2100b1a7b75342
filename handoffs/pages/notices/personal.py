"""A person's own notices and preferences."""

from __future__ import annotations

from typing import TYPE_CHECKING

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from handoffs.delivery.models import TeamPreferences
from handoffs.delivery.notices import choices, feed
from handoffs.domain.errors import FieldError, Invalid
from handoffs.pages.notices.forms import TOPICS, FeedForm, ReadForm, topics_for

if TYPE_CHECKING:
    from handoffs.pages.access import PageRequest

_ANSWERS = {"yes": True, "no": False}


def cleaned(form: forms.Form) -> dict:
    """For input that no form of ours would send."""
    if not form.is_valid():
        raise Invalid(FieldError(name, str(errors[0])) for name, errors in form.errors.items())
    return form.cleaned_data


@require_safe
def notices(request: PageRequest) -> HttpResponse:
    wanted = cleaned(FeedForm(request.GET))
    before = wanted["before"] or feed.NEWEST
    page = feed.page_of(request.person, topic=wanted["topic"], before=before)
    context = {
        "page": page,
        "rows": [(entry, TOPICS[entry.seen.group.topic]) for entry in page.entries],
        "topics": topics_for(managers=request.person.is_manager),
        "unread": _count(page.unread),
        **wanted,
    }
    return render(request, "notices/feed.html", context)


@require_safe
def badge(request: PageRequest) -> HttpResponse:
    unread = _count(feed.unread_count(request.person))
    return render(request, "notices/badge.html", {"unread": unread}) if unread else HttpResponse()


def _count(unread: int) -> str:
    return f"{feed.MOST_COUNTED}+" if unread > feed.MOST_COUNTED else str(unread or "")


@require_POST
def read(request: PageRequest) -> HttpResponse:
    choices.mark_read(cleaned(ReadForm(request.POST))["number"], actor=request.person)
    return redirect("notices:feed")


@require_http_methods(["GET", "HEAD", "POST"])
def preferences(request: PageRequest) -> HttpResponse:
    person, topics = request.person, topics_for(managers=request.person.is_manager)
    if request.method == "POST":
        answers = {id: request.POST.get(f"mail-{id}", "") for id in (*TOPICS, choices.SUMMARY)}
        choices.set_preferences(
            mail={id: _ANSWERS[answer] for id, answer in answers.items() if answer in _ANSWERS},
            hidden=[topic.id for topic in topics if topic.id not in request.POST.getlist("shown")],
            actor=person,
        )
        messages.success(request, "Your preferences are saved.")
        return redirect("notices:preferences")
    mine, teams = feed.preferences_of(person), TeamPreferences.objects.in_bulk(person.teams)
    rows = [
        {
            "topic": topic,
            "is_shown": topic.id not in mine.hidden,
            "mail": mine.mail.get(topic.id),
            "usual": {topic.id in teams.get(team, TeamPreferences()).mail for team in person.teams},
        }
        for topic in topics
    ]
    context = {
        "rows": rows,
        "summary": mine.mail.get(choices.SUMMARY, True),
        "has_mail": settings.MAIL_CONFIGURED,
    }
    return render(request, "notices/preferences.html", context)
