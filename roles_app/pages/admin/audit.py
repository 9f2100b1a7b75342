"""The administrators' audit page, and its filters."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Model, Q, QuerySet
from django.http import HttpResponse
from django.utils import timezone

from handoffs.accounts.models import Agent, Team, User
from handoffs.domain import run_ids
from handoffs.models import Workflow
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, page
from handoffs.queries.events import runs_named
from roles_app.pages.admin.history import WINDOW, search


class DayField(forms.DateField):
    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, widget=forms.DateInput({"type": "date"}))

    def validate(self, value: date | None) -> None:
        if value and not 1970 <= value.year < 9999:
            raise forms.ValidationError("Give a year from 1970 to 9998.")


class FilterForm(Form):
    everything = forms.BooleanField(required=False, widget=forms.HiddenInput)
    before = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    actor = forms.CharField(label="Who", required=False, max_length=300)
    type = forms.CharField(label="Event", required=False, max_length=100)
    about = forms.CharField(required=False, max_length=500)
    start = DayField("From")
    end = DayField("To")


def log(request: PageRequest) -> HttpResponse:
    form = FilterForm(request.GET)
    if not form.is_valid():
        return page(request, "admin/audit.html", form=form)
    asked = form.cleaned_data
    where = _about(asked["about"])
    if asked["actor"]:
        emails = _named(User, asked["actor"], "name", "email").values_list("email", flat=True)
        where &= Q(actor__icontains=asked["actor"]) | Q(actor__in=list(emails))
    for word in asked["type"].split():
        where &= Q(type__icontains=word)
    if asked["start"]:
        where &= Q(at__gte=_midnight(asked["start"]))
    if asked["end"]:
        where &= Q(at__lt=_midnight(asked["end"] + timedelta(days=1)))
    found = search(
        where, before=asked["before"], everything=asked["everything"], indexed=bool(asked["about"])
    )
    return page(
        request,
        "admin/audit.html",
        form=form,
        found=found,
        everything=asked["everything"],
        window=WINDOW,
    )


def _about(text: str) -> Q:
    """A handoff's id, a subject as the log shows it, or part of a name or an email."""
    if not text:
        return Q()
    if text.startswith("run:"):  # the log shows a hash of the run's id, and this takes either
        workflow, _, run_id = text.removeprefix("run:").partition("/")
        subjects = run_ids.subjects(workflow, run_id)
        return Q(run=None, subject__in=subjects) | Q(run__in=runs_named(workflow, run_id))
    with suppress(ValueError):
        return Q(handoff=UUID(text))
    subjects = [
        text,
        f"user:{text.lower()}",
        *(f"user:{user.email}" for user in _named(User, text, "name", "email")),
        *(f"team:{team.slug}" for team in _named(Team, text, "name", "slug")),
        *(agent.subject for agent in _named(Agent, text, "name")),
        *(f"workflow:{workflow.name}" for workflow in _named(Workflow, text, "name")),
    ]
    return Q(run=None, subject__in=subjects)


def _named(model: type[Model], text: str, *fields: str) -> QuerySet[Any]:
    """Those that have each word of the text in one of the fields."""
    found = model._default_manager.all()
    for word in text.split():
        found = found.filter(reduce(or_, (Q(**{f"{name}__icontains": word}) for name in fields)))
    return found


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_current_timezone())
