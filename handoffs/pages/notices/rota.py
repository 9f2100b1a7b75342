"""A team's rota."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from handoffs import clock
from handoffs.accounts.queries import members
from handoffs.delivery.models import Rota
from handoffs.delivery.notices import choices, rotas
from handoffs.domain import ical
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page

SHOWN_SHIFTS = 14


class FileForm(Form):
    file = forms.FileField(label="An iCalendar file", widget=forms.FileInput({"accept": ".ics"}))


class FeedForm(Form):
    url = forms.CharField(
        label="The address of a feed",
        help_text="It starts with https or webcal. It is kept secret, and read every 5 minutes.",
    )


@require_http_methods(["GET", "HEAD", "POST"])
def rota(request: PageRequest, team: str) -> HttpResponse:
    name, actor = choices.team_name(team, actor=request.person), request.person
    upload, feed = bind(FileForm, request, button="file"), bind(FeedForm, request, button="feed")
    if upload.is_valid():
        with errors_on(upload):
            rotas.set_file(team, upload.cleaned_data["file"].read(ical.MOST_BYTES + 1), actor=actor)
            return _done(request, "Saved the rota.")
    elif feed.is_valid():
        with errors_on(feed):
            rotas.set_feed(team, feed.cleaned_data["url"], actor=actor)
            return _done(request, "Saved the feed. It is read within a few seconds.")
    elif request.POST.get("do") == "remove":
        rotas.remove_rota(team, actor=actor)
        return _done(request, "Removed the rota.")
    stored, now = Rota.objects.filter(team=team).defer("file").first(), clock.now()
    coming = [shift for shift in rotas.shifts_of(stored) if shift.end > now] if stored else []
    people = list(members(team))
    return page(
        request,
        "notices/rota.html",
        slug=team,
        name=name,
        rota=stored,
        duty=stored and rotas.on_duty(stored, now),
        shifts=[(shift, rotas.working(shift, people)) for shift in coming[:SHOWN_SHIFTS]],
        upload=upload,
        feed=feed,
    )


def _done(request: PageRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(request.path)
