"""Django's two synchronous entries: one for pages, and a lean one for the API."""

from collections.abc import Iterable
from typing import Any

from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpResponse
from django.urls import set_urlconf

from handoffs.api.problems import problem, refuse
from handoffs.db import drop_dead_connection
from handoffs.domain.errors import Invalid

API_URLS = "roles_app.site.api"


class PageHandler(WSGIHandler):
    def __call__(self, environ: Any, start_response: Any) -> Iterable[bytes]:  # type: ignore[override]
        drop_dead_connection()
        return super().__call__(environ, start_response)


class ApiHandler(BaseHandler):
    """No middleware and no signals: keys need no session, cookie or CSRF check."""

    _view_middleware = _exception_middleware = _template_response_middleware = ()

    def __init__(self) -> None:
        self._respond: Any = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]

    def respond(self, environ: dict[str, Any]) -> HttpResponse:
        drop_dead_connection()
        environ["PATH_INFO"] = environ["PATH_INFO"].rstrip("/")
        if "%00" in environ["QUERY_STRING"] or "\0" in environ["PATH_INFO"]:
            return refuse(Invalid.one("url", "Holds a NUL character. Remove it."))
        request = WSGIRequest(environ)
        request.urlconf = API_URLS  # type: ignore[attr-defined]
        try:
            response = self._respond(request)
        finally:
            request.close()
            set_urlconf(None)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = problem(405, "wrong_method", f"This address takes only {allowed}.")
            response["Allow"] = allowed
        return response
