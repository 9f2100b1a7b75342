"""What holds for every page: who is reading, in which time zone, and how a refusal is shown."""

from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render, resolve_url
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect

from handoffs.accounts.keys import active_people
from handoffs.domain.errors import Invalid, Refusal
from handoffs.queries.kinds import site_calendar

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none';"
    " frame-ancestors 'none'"
)
_HEADINGS = {
    403: "You cannot do that",
    404: "Page not found",
    409: "That is no longer possible",
    413: "That is too large",
    429: "Too many requests",
    503: "Handrail cannot do that now",
}
_zones = cache(available_timezones)


class PageMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        request.person = None
        if request.user.is_authenticated:
            request.person = active_people([request.user.email]).get(request.user.email)
        with timezone.override(_time_zone(request)):
            if place := _holds_nul(request):
                message = "Holds a NUL character. Remove it."
                response = refusal_response(request, Invalid.one(place, message))
            else:
                response = self.get_response(request)
        if request.person is None and leads_to_sign_in(response):
            response = _sign_in_and_return(request, response)
        # Browsers hold a form's redirects to `form-action`, and single sign-on leaves the site.
        forms = "" if request.path.startswith("/accounts/") else "; form-action 'self'"
        response.headers.setdefault("Content-Security-Policy", POLICY + forms)
        response.headers.setdefault("Cache-Control", "private, no-store")
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return refusal_response(request, error) if isinstance(error, Refusal) else None


def refusal_response(request: Any, refusal: Refusal) -> HttpResponse:
    """A page, or under htmx the plain sentence, which the page's script shows."""
    if request.htmx:
        return HttpResponse(refusal.detail, "text/plain; charset=utf-8", refusal.status)
    heading = _HEADINGS.get(refusal.status, "There is a problem")
    context = {"heading": heading, "detail": refusal.detail, "back": _came_from(request)}
    return render(request, "refusal.html", context, status=refusal.status)


def _time_zone(request: Any) -> str:
    if request.person is None:
        return settings.TIME_ZONE
    for name in (request.user.time_zone, request.COOKIES.get("time_zone")):
        if name in _zones():
            return name
    return site_calendar().time_zone


def _holds_nul(request: HttpRequest) -> str | None:
    """PostgreSQL cannot store or compare one, so no view should have to think of it."""
    if "\0" in request.path:
        return "The address"
    for name, values in (*request.GET.lists(), *request.POST.lists()):
        if "\0" in name or any("\0" in value for value in values):
            return name.replace("\0", "") or "A field"
    return None


def leads_to_sign_in(response: HttpResponse) -> bool:
    target = response.headers.get("Location", "")
    return response.status_code == 302 and target.startswith(resolve_url(settings.LOGIN_URL) + "?")


def _sign_in_and_return(request: Any, response: HttpResponse) -> HttpResponse:
    """After signing in, return to the page: a fragment or a form's target is no place to land."""
    if request.htmx:
        page = request.htmx.current_url_abs_path or "/"
        return HttpResponseClientRedirect(redirect_to_login(page).url)
    if request.method == "POST" and not request.path.startswith("/accounts/"):
        response["Location"] = redirect_to_login(_came_from(request) or "/").url
    return response


def _came_from(request: HttpRequest) -> str | None:
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, {request.get_host()}):
        return None
    path = urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    return path if url_has_allowed_host_and_scheme(path, None) else None
