"""Counts and logs requests. With metrics and the access log off, it adds nothing to a request."""

import logging
import re
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.conf import settings
from prometheus_client import Counter, Histogram

from roles_app.site.operations.logs import route_of

Application = Callable[[Any, Any, Any], Awaitable[None]]

log = logging.getLogger(__name__)

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_REQUESTS = Counter("handrail_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "handrail_request_seconds",
    "Time to answer, apart from requests that asked to wait.",
    ["method", "route"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
)
# With every id made the same, a few cached paths answer for nearly all requests.
_ID, _ANY_ID = re.compile("[0-9a-f]{8}-[0-9a-f-]{27}"), str(UUID(int=0))
_route_of = lru_cache(maxsize=1024)(route_of)


def observed(application: Application) -> Application:
    if not (settings.METRICS_TOKEN or settings.ACCESS_LOG):
        return application

    async def observe(scope: Any, receive: Any, send: Any) -> None:
        started = time.perf_counter()

        async def noting(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                _note(scope, message["status"], time.perf_counter() - started)
            await send(message)

        await application(scope, receive, noting)

    return observe


def _note(scope: dict[str, Any], status: int, seconds: float) -> None:
    # Labels come from short lists, so that no caller can make series without end.
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = _route_of(_ID.sub(_ANY_ID, scope["path"][:300]))
    _REQUESTS.labels(method, route, status).inc()
    if b"wait=" not in scope["query_string"]:
        _SECONDS.labels(method, route).observe(seconds)
    if settings.ACCESS_LOG:
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1e3, 1)}
        log.info("request", extra={"fields": fields | {"client": (scope["client"] or [""])[0]}})
