"""A person's own settings."""

from allauth.account.adapter import get_adapter
from allauth.mfa.models import Authenticator
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from handoffs.account_actions import people, tokens
from handoffs.accounts import queries
from handoffs.domain.errors import Conflict
from handoffs.models import Event
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import (
    Form,
    NewPasswordForm,
    bind,
    errors_on,
    page,
    password_field,
    time_zone_choices,
)
from handoffs.queries.timeline import entries

_RECENT_SIGN_INS = 8


class ProfileForm(Form):
    name = forms.CharField(required=False, widget=forms.TextInput({"autocomplete": "name"}))
    time_zone = forms.ChoiceField(
        required=False,
        choices=lambda: [("", "The same as my browser"), *time_zone_choices()],
        help_text="Every time on every page is shown in this zone.",
    )


class PasswordForm(NewPasswordForm):
    current = password_field("Current password")
    field_order = ["current"]

    def clean_current(self) -> str:
        # Through allauth, so that guesses here count towards the lockout and are on the record.
        current = self.cleaned_data["current"]
        if not get_adapter().reauthenticate(self.initial["user"], current):
            raise get_adapter().validation_error("incorrect_password")
        return current


class TokenForm(Form):
    label = forms.CharField(label="What it is for")
    days = forms.TypedChoiceField(
        label="Expires after",
        coerce=int,
        choices=[(7, "7 days"), (30, "30 days"), (90, "90 days"), (365, "A year")],
        initial=tokens.TOKEN_DAYS,
    )


def profile(request: PageRequest) -> HttpResponse:
    user = request.user
    form = bind(ProfileForm, request, initial={"name": user.name, "time_zone": user.time_zone})
    if form.is_valid():
        with errors_on(form):
            people.change_profile(user.email, **form.cleaned_data, actor=request.person)
            messages.success(request, "Your profile is saved.")
            return redirect("accounts:me")
    teams = [name for slug, name in queries.team_names().items() if slug in request.person.teams]
    return page(request, "account/me/profile.html", form=form, teams=teams)


def security(request: PageRequest) -> HttpResponse:
    user = request.user
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    events = Event.objects.filter(
        subject=f"user:{user.email}", type__in=["user.signed_in", "user.sign_in_failed"]
    )
    return page(
        request,
        "account/me/security.html",
        has_password=_has_password(request),
        second_factor=queries.has_second_factor(user),
        codes_left=len(codes.wrap().get_unused_codes()) if codes else 0,
        sign_ins=entries(events.order_by("-id")[:_RECENT_SIGN_INS]),
    )


def password(request: PageRequest) -> HttpResponse:
    if not _has_password(request):
        raise Conflict("no_password", "You sign in without a password, so there is none to change.")
    form = bind(PasswordForm, request, initial={"user": request.user})
    if form.is_valid():
        with errors_on(form):
            new = form.cleaned_data["password"]
            request.user = people.change_password(request.user.email, new, actor=request.person)
            update_session_auth_hash(request, request.user)
            messages.success(
                request,
                "Your password is changed. Your other sessions and your API tokens have ended.",
            )
            return redirect("mfa_index")
    return page(request, "account/me/password.html", form=form)


def _has_password(request: PageRequest) -> bool:
    return request.user.has_password and queries.may_use_password(request.user)


@require_POST
def sign_out_elsewhere(request: PageRequest) -> HttpResponse:
    request.user = people.end_sessions(request.user.email, actor=request.person)
    update_session_auth_hash(request, request.user)
    messages.success(request, "You are signed out everywhere else.")
    return redirect("mfa_index")


def my_tokens(request: PageRequest) -> HttpResponse:
    form, secret = bind(TokenForm, request), None
    if form.is_valid():
        with errors_on(form):
            secret = tokens.add_token(request.user.email, **form.cleaned_data, actor=request.person)
            form = TokenForm()
    return page(
        request,
        "account/me/tokens.html",
        form=form,
        secret=secret,
        tokens=queries.live_keys().filter(user=request.user),
        base_url=settings.BASE_URL,
    )


@require_POST
def revoke_token(request: PageRequest, id: int) -> HttpResponse:
    tokens.revoke_token(request.user.email, id, actor=request.person)
    messages.success(request, "The token is revoked.")
    return redirect("accounts:tokens")
