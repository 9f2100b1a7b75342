"""What the pages of forms share. A form only parses: the rules are the actions'."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from handoffs.accounts import cleaning
from handoffs.delivery.health import delay
from handoffs.domain.errors import Conflict, Invalid

F = TypeVar("F", bound=forms.Form)


class Form(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            verb = "Choose one." if isinstance(field, forms.ChoiceField) else "Fill this in."
            field.error_messages["required"] = verb


def bind(form: type[F], request: HttpRequest, *, button: str | None = None, **options: Any) -> F:
    """Bound if it was posted. On a page of several forms, `button` is this one's `do`."""
    if request.method == "POST" and button in (None, request.POST.get("do")):
        return form(request.POST, request.FILES, **options)
    return form(**options)


@contextmanager
def errors_on(form: forms.Form) -> Iterator[None]:
    """Puts an action's refusal on the form, so that what was typed stays."""
    try:
        yield
    except Invalid as refusal:
        for field, message in refusal.errors:
            form.add_error(field if field in form.fields else None, message)
    except Conflict as refusal:
        form.add_error(None, refusal.detail)


def page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    refused = any(isinstance(value, forms.Form) and value.errors for value in context.values())
    return render(request, template, context, status=422 if refused else 200)


def report_queued(request: HttpRequest, what: str, destination: str = "") -> None:
    """`what` starts the sentence: "The test mail is"."""
    if why := delay(destination):
        messages.warning(request, f"{what} waiting to be sent. {why}")
    else:
        messages.success(request, f"{what} being sent.")


def password_field(label: str, *, new: bool = False, hinted: bool = False) -> forms.CharField:
    hint = f"At least {settings.PASSWORD_LENGTH} characters. A few unrelated words work well."
    autocomplete = "new-password" if new else "current-password"
    return forms.CharField(
        label=label,
        strip=False,
        max_length=1000,
        help_text=hint if hinted else "",
        widget=forms.PasswordInput({"autocomplete": autocomplete}),
    )


class NewPasswordForm(Form):
    password = password_field("New password", new=True, hinted=True)
    again = password_field("Type it again", new=True)

    def clean_again(self) -> str:
        again = self.cleaned_data["again"]
        if again != self.cleaned_data.get("password", again):
            raise forms.ValidationError("The two passwords differ.")
        return again


def time_zone_choices() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in cleaning.time_zones()]
