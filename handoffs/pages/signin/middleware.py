"""Holds people at the page that sets up a second factor, where the site requires one."""

from collections.abc import Callable
from typing import Any

from allauth.account.authentication import get_authentication_records
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from handoffs.accounts import queries
from handoffs.pages.signin.adapter import SSO


def require_second_factor(get_response: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    def middleware(request: Any) -> HttpResponse:
        if not (settings.REQUIRE_SECOND_FACTOR and _lacks_one(request)):
            return get_response(request)
        # A fragment, such as the count of notices, must not be filled with the set-up page.
        if request.htmx:
            return HttpResponse(status=204)
        return redirect(reverse("mfa_activate_totp") + "?required")

    return middleware


def _lacks_one(request: Any) -> bool:
    if request.person is None or request.path.startswith("/accounts/"):
        return False
    # The provider has rules of its own about second factors.
    steps = get_authentication_records(request, request.user)
    by_provider = any(step["method"] == SSO for step in steps)
    return not by_provider and not queries.has_second_factor(request.user)
