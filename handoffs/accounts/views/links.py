"""The page behind a one-time link."""

from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from handoffs.accounts import queries
from handoffs.accounts.actions.links import use_link
from handoffs.domain.errors import Invalid


class LinkForm(forms.Form):
    email = forms.EmailField()
    password = forms.CharField(strip=False, widget=forms.PasswordInput)


@login_not_required
def link(request: HttpRequest, secret: str) -> HttpResponse:
    found = queries.live_link(secret)
    if found is None:
        return render(request, "account/link.html", status=410)
    form = LinkForm(request.POST if request.method == "POST" else None)
    if found.user:
        del form.fields["email"]
    if form.is_valid():
        try:
            return perform_login(request, use_link(secret, **form.cleaned_data))
        except Invalid as refusal:
            form.add_error(None, refusal.detail)
    return render(request, "account/link.html", {"form": form})
