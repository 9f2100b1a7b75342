"""The site's time zone, working hours and holidays."""

import calendar as gregorian
import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

import holidays
from django import forms
from django.http import HttpResponse
from holidays.registry import COUNTRIES

from handoffs import clock
from handoffs.actions.versions import set_site_hours
from handoffs.domain.calendars import WEEKDAYS, Calendar, OutOfReach
from handoffs.domain.days import parse_range
from handoffs.domain.hours import format_period, parse_week, require_plain
from handoffs.domain.kinds import humanize
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, page, time_zone_choices
from handoffs.queries.kinds import site_calendar
from roles_app.actions.agents import workflow_names
from roles_app.pages.admin.buttons import done
from roles_app.queries.specs import current_spec

_MOST_DATES = 1000
_COMING_HOLIDAYS = 6


@cache
def _countries() -> list[tuple[str, str]]:
    names = {code: humanize(module).title() for module, (_, code, *_) in COUNTRIES.items()}
    return [("", "No public holidays"), *sorted(names.items(), key=lambda pair: pair[1])]


class PeriodsField(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        periods = [part for part in re.split("[,;]", super().clean(value)) if part.strip()]
        try:
            return [format_period(require_plain(period)) for period in periods]
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class HoursForm(Form):
    time_zone = forms.ChoiceField(choices=time_zone_choices)
    country = forms.ChoiceField(label="Public holidays", required=False, choices=_countries)
    subdivision = forms.CharField(
        label="State or region (optional)",
        required=False,
        max_length=100,
        help_text="Its code or name, such as FL or Florida, to add its own holidays.",
    )
    dates = forms.CharField(
        label="Other days off (optional)",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One a line, as year-month-day: 2027-12-24, or 2027-12-27 to 2027-12-31.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for day, label in zip(WEEKDAYS, gregorian.day_name, strict=True):
            closed = forms.TextInput({"placeholder": "Closed"})
            self.fields[day] = PeriodsField(
                label=label, required=False, max_length=200, widget=closed
            )

    def days(self) -> list[forms.BoundField]:
        return [self[day] for day in WEEKDAYS]

    def clean_dates(self) -> tuple[date, ...]:
        typed = re.sub(r"\s+to\s+", "..", self.cleaned_data["dates"])
        texts = typed.replace(",", " ").split()[: _MOST_DATES + 1]
        days = {day for text in texts for day in _dates(text)}
        if max(len(texts), len(days)) > _MOST_DATES:
            raise forms.ValidationError(f"List at most {_MOST_DATES} days.")
        return tuple(sorted(days))

    def clean_subdivision(self) -> str | None:
        typed, country = self.cleaned_data["subdivision"], self.cleaned_data.get("country")
        if not typed:
            return None
        if not country:
            raise forms.ValidationError("Choose its country first.")
        known = holidays.country_holidays(country)
        names = {**{code: code for code in known.subdivisions}, **known.subdivisions_aliases}
        for name, code in names.items():
            if name.casefold() == typed.casefold():
                return code
        choices = ", ".join(known.subdivisions)
        advice = f"Choose from {choices}." if choices else "It has none, so leave this empty."
        raise forms.ValidationError(f"That country has no region called {typed}. {advice}")

    def clean(self) -> None:
        if self.errors:
            return
        typed = self.cleaned_data
        try:
            week = parse_week({day: typed[day] for day in WEEKDAYS})
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        self.calendar = Calendar(
            name="site",
            time_zone=typed["time_zone"],
            week=week,
            country=typed["country"] or None,
            subdivision=typed["subdivision"],
            dates=typed["dates"],
        )
        for workflow in workflow_names():
            _require_reachable(workflow, self.calendar)


def _dates(text: str) -> tuple[date, ...]:
    try:
        return parse_range(text) if ".." in text else (date.fromisoformat(text),)
    except ValueError:
        raise forms.ValidationError(f"'{text[:40]}' is not a date such as 2027-12-24.") from None


def _require_reachable(workflow: str, calendar: Calendar) -> None:
    """Otherwise no handoff with that SLA could be opened."""
    stages = (stage for kind in current_spec(workflow).kinds for stage in kind.all_stages)
    for sla in {stage.sla for stage in stages if stage.sla.calendar is None}:
        try:
            sla.deadlines(clock.now(), calendar)
        except OutOfReach:
            message = f"These hours are too few: the SLA {sla.id} of {workflow} would never be due."
            raise forms.ValidationError(message) from None


def hours(request: PageRequest) -> HttpResponse:
    current = site_calendar()
    week = zip(WEEKDAYS, current.week or (), strict=False)
    initial = {
        "time_zone": current.time_zone,
        "country": current.country,
        "subdivision": current.subdivision,
        "dates": "\n".join(map(str, current.dates)),
        **{day: ", ".join(map(format_period, periods)) for day, periods in week},
    }
    form = bind(HoursForm, request, initial=initial)
    if form.is_valid():
        set_site_hours(form.calendar, actor=request.person)
        return done(request, "Saved. Handoffs that are already open keep their deadlines.")
    coming = list(islice(_holidays(current), _COMING_HOLIDAYS))
    return page(request, "admin/hours.html", form=form, holidays=coming)


def _holidays(calendar: Calendar) -> Iterator[tuple[date, str]]:
    today = clock.now().astimezone(ZoneInfo(calendar.time_zone)).date()
    for day in (today + timedelta(days=ahead) for ahead in range(366)):
        if name := calendar.holiday(day):
            yield day, name
