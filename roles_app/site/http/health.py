"""Answers for load balancers and monitors."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse

from handoffs.queries.site import sweep_has_stalled


@login_not_required
def health(request: HttpRequest, *, needs_sweep: bool) -> HttpResponse:
    try:
        trouble = (
            "No worker has swept the deadlines lately."
            if sweep_has_stalled() and needs_sweep
            else ""
        )
    except (DatabaseError, InterfaceError):
        trouble = "The database does not answer."
    return HttpResponse(f"{trouble or 'ok'}\n", "text/plain", status=503 if trouble else 200)
