"""allauth's pages, where they need more than a template."""

from typing import Any

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from handoffs.accounts import queries


class SignIn(account.LoginView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        first_run = not queries.administrators().exists()
        return super().get_context_data(**kwargs) | {"oidc": settings.OIDC, "first_run": first_run}


@login_not_required
def second_factor(request: HttpRequest) -> HttpResponse:
    # allauth would take a form with no code for a security key, which is not offered.
    if request.method == "POST" and "code" not in request.POST:
        return redirect("mfa_authenticate")
    return mfa.authenticate(request)
