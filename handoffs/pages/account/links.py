"""The page behind a one-time link, and asking for such a link."""

from allauth.account.adapter import get_adapter
from allauth.core import ratelimit
from allauth.decorators import rate_limit
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from handoffs import hooks
from handoffs.account_actions import links
from handoffs.accounts import queries
from handoffs.accounts.models import Link
from handoffs.delivery.health import delay
from handoffs.delivery.models import MAIL
from handoffs.pages.forms import Form, NewPasswordForm, bind, errors_on, page
from handoffs.pages.signin.adapter import LINK, sign_in


def _email_field() -> forms.CharField:
    return forms.CharField(widget=forms.EmailInput({"autocomplete": "username"}))


class LinkForm(NewPasswordForm):
    email = _email_field()
    name = forms.CharField(
        label="Your name", required=False, widget=forms.TextInput({"autocomplete": "name"})
    )
    field_order = ["email", "name"]


class ResetForm(Form):
    email = _email_field()


@login_not_required
@rate_limit(action="reset_password_from_key")
def link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the link up, so a mail scanner cannot."""
    found = queries.live_link(secret)
    if found is None:
        return render(request, "account/link_dead.html", status=410)
    if found.user and not queries.may_use_password(found.user):
        messages.info(request, "You need no password here. Use single sign-on.")
        return redirect("account_login")
    form = bind(LinkForm, request, initial={"name": found.user and found.user.name})
    if found.user:
        del form.fields["email"]
    if found.purpose == Link.Purpose.RESET:
        del form.fields["name"]
    if form.is_valid():
        with errors_on(form):
            typed = {name: value for name, value in form.cleaned_data.items() if name != "again"}
            user = links.use_link(secret, **typed)
            get_adapter().end_lockout(request, user)
            if request.user.is_authenticated:
                logout(request)
            return sign_in(
                request, user, method=LINK, then=None if found.user else hooks.page_urls["admin"]()
            )
    return page(request, "account/link.html", form=form, link=found, oidc=settings.OIDC)


@login_not_required
def reset(request: HttpRequest) -> HttpResponse:
    if not settings.MAIL_CONFIGURED:
        return page(request, "account/reset.html")
    form = bind(ResetForm, request)
    if form.is_valid():
        email = form.cleaned_data["email"].lower()
        if refusal := ratelimit.consume_or_429(request, action="reset_password", key=email):
            return refusal
        with errors_on(form):
            links.request_reset(email)
            lifetime = links.lifetime(Link.Purpose.RESET)
            context = {"sent_to": email, "lifetime": lifetime, "is_delayed": bool(delay(MAIL))}
            return page(request, "account/reset.html", **context)
    return page(request, "account/reset.html", form=form)
