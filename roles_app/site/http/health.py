"""Answers for load balancers and monitors, and the page for a request that cannot be served."""

import sys

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.defaults import server_error as django_server_error

from handoffs import db
from roles_app.site.operations import faults

PATHS = {f"/{name}{end}" for name in ("healthz", "readyz", "metrics") for end in ("", "/")}


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    return _answer(faults.find(faults.schema))


@login_not_required
def readyz(request: HttpRequest) -> HttpResponse:
    return _answer([fault for fault in faults.find() if fault.type in faults.URGENT])


def _answer(found: list[faults.Fault]) -> HttpResponse:
    """Anyone may ask, so it gives the kind of fault and none of its details."""
    text = "".join(f"{type}: {faults.TYPES[type]}\n" for type in sorted({f.type for f in found}))
    return HttpResponse(text or "ok\n", "text/plain", status=503 if found else 200)


def server_error(request: HttpRequest) -> HttpResponse:
    if outage := db.report_outage(sys.exception()):
        return unavailable(outage.message, is_plain="HX-Request" in request.headers)
    return django_server_error(request)


def unavailable(cause: str, *, is_plain: bool) -> HttpResponse:
    """Under htmx the page's script shows the plain sentence."""
    detail = f"{cause} Try again shortly. If you were making a change, check whether it was saved."
    context = {"heading": "Handrail cannot do that now", "detail": detail}
    text = detail if is_plain else render_to_string("refusal.html", context)
    kind = f"text/{'plain' if is_plain else 'html'}; charset=utf-8"
    return HttpResponse(text, kind, 503, headers={"Retry-After": "1"})
