"""Saying that you are away. A manager can say it for anyone."""

from datetime import datetime, time
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from handoffs.accounts.models import User
from handoffs.actions.absences import come_back, go_away
from handoffs.domain.callers import Person
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page
from handoffs.queries.eligibility import away


class AwayForm(Form):
    person = forms.ChoiceField(label="Who is away")
    until = forms.DateField(
        label="First day back",
        widget=forms.DateInput({"type": "date"}),
        help_text="The absence starts now.",
    )
    cover = forms.ChoiceField(
        label="Cover (optional)",
        required=False,
        help_text="Claims pass to them where they may already decide the handoff.",
    )

    def __init__(self, *args: Any, reader: Person, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shared = Q() if reader.is_manager else Q(teams__in=reader.teams)
        people = User.objects.filter(shared, is_active=True).order_by("email").distinct()
        listed = [(p.email, f"{p.name} ({p.email})" if p.name else p.email) for p in people]
        covers = [each for each in listed if reader.is_manager or each[0] != reader.email]
        self.fields["cover"].choices = [("", "Nobody: back to the team"), *covers]  # type: ignore[attr-defined]
        if reader.is_manager:
            self.fields["person"].choices = listed  # type: ignore[attr-defined]
        else:
            del self.fields["person"]


@require_http_methods(["GET", "HEAD", "POST"])
def absences(request: PageRequest) -> HttpResponse:
    me = request.person
    form = bind(AwayForm, request, reader=me, initial={"person": me.email})
    if form.is_valid():
        typed = form.cleaned_data
        until = datetime.combine(typed["until"], time(), timezone.get_current_timezone())
        with errors_on(form):
            user = go_away(
                typed.get("person", me.email), until=until, cover=typed["cover"], actor=me
            )
            messages.success(request, f"Marked {user.email} as away.")
            return redirect("accounts:away")
    absent = away().filter(Q(is_active=True) if me.is_manager else Q(email=me.email))
    return page(request, "account/me/away.html", form=form, absent=absent.order_by("away_until"))


@require_POST
def back(request: PageRequest) -> HttpResponse:
    user = come_back(request.POST.get("person", request.person.email), actor=request.person)
    messages.success(request, f"Marked {user.email} as back.")
    return redirect("accounts:away")
