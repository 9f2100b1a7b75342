"""From a request to its view, and from whatever the view does to an answer.

django-ninja turns each view's signature into pydantic models and an OpenAPI entry. Calling the
views is done here: Django's and ninja's own dispatch cost more than most of the views do.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpResponse
from django.urls.resolvers import RoutePattern
from ninja import NinjaAPI, Router
from ninja.constants import NOT_SET
from ninja.operation import Operation
from pydantic import ValidationError

from handoffs import db
from handoffs.api.http import ApiResponse, Request, caller_of
from handoffs.api.problems import field_error, problem, translate
from handoffs.domain.errors import FieldError, Invalid, NotFound
from handoffs.downloads import Download

PREFIX = "/api/v1/"
_ASKS_TO_WAIT = re.compile(rb"(^|&)wait=[0.]*[1-9]")

Response = ApiResponse | HttpResponse | Download
View = Callable[[Request, dict[str, str]], Response]
F = TypeVar("F", bound=Callable[..., Any])

_CHECK_THEIR_OWN: set[Callable[..., Any]] = set()


class Route:
    """One address, and its view for each method."""

    def __init__(self, path: str) -> None:
        self.pattern = RoutePattern(path.replace("{", "<").replace("}", ">"), is_endpoint=True)
        self.match = self.pattern.regex.match
        self.views: dict[str, View] = {}

    def __str__(self) -> str:
        return f"{PREFIX}{self.pattern}"


class Routes:
    def __init__(self, api: NinjaAPI) -> None:
        self._api = api
        self._by_first_word: dict[str, dict[str, Route]] = {}

    def __iter__(self) -> Iterator[Route]:
        return (route for routes in self._by_first_word.values() for route in routes.values())

    def add(self, method: str, path: str, view: View) -> None:
        """The view is open to anyone."""
        path = path.removeprefix("/")
        routes = self._by_first_word.setdefault(path.partition("/")[0], {})
        routes.setdefault(path, Route(path)).views[method] = view

    def include(self, router: Router) -> None:
        """Each of its views needs a key."""
        _refuse_ignored_options(router, router.auth, router.throttle)
        _refuse_ignored_options(self._api, NOT_SET, self._api.throttle)
        for operations in router.path_operations.values():
            for operation in operations.operations:
                _refuse_ignored_options(
                    operation.view_func, operation.auth_param, operation.throttle_param
                )
        self._api.add_router("", router)
        for path, operations in router.path_operations.items():
            for operation in operations.operations:
                for method in operation.methods:
                    self.add(method, path, _Endpoint(operation, self._api))

    def find(self, path: str) -> tuple[Route, dict[str, str]]:
        """The first route that fits, and the values in the path."""
        path = path.rstrip("/").removeprefix(PREFIX)
        for route in self._by_first_word.get(path.partition("/")[0], {}).values():
            if found := route.match(path):
                return route, found.groupdict()
        raise NotFound("address")

    def may_wait(self, request: Request) -> bool:
        """Whether it asks to wait, at an address that can."""
        if not _ASKS_TO_WAIT.search(request.query):
            return False
        try:
            view = self.find(request.path)[0].views.get(request.method)
        except NotFound:
            return False
        return isinstance(view, _Endpoint) and view.waits

    def respond(self, request: Request) -> Response:
        try:
            db.drop_dead_connection()
            if b"%00" in request.query or "\0" in request.path:
                raise Invalid.one("url", "Holds a NUL character. Remove it.")
            route, in_path = self.find(request.path)
            if view := route.views.get(request.method):
                return db.with_cached_rows(lambda: view(request, in_path))
        except Exception as error:
            return translate(request, error)
        finally:
            request.close()
        allowed = ", ".join(route.views)
        answer = problem(405, "wrong_method", f"This address takes only {allowed}.")
        answer.headers["Allow"] = allowed
        return answer


def checks_its_own_key(view: F) -> F:
    """For a view that takes a token that is neither an agent's nor a person's."""
    _CHECK_THEIR_OWN.add(view)
    return view


def _refuse_ignored_options(owner: object, auth: object, throttle: object) -> None:
    if auth is not NOT_SET or throttle is not NOT_SET:
        raise ImproperlyConfigured(
            f"{owner} has ninja's `auth` or `throttle`, which this router would not run."
            " Check the caller in the view, with `agent_of` or `person_of`."
        )


class _Endpoint:
    def __init__(self, operation: Operation, api: NinjaAPI) -> None:
        self._view, self._api = operation.view_func, api
        self._models = {str(model.__ninja_param_source__): model for model in operation.models}
        self.waits = "query" in self._models and "wait" in self._models["query"].model_fields
        self._read_query = lru_cache(maxsize=16)(
            lambda query: self._read("query", Request("GET", "", query), {})
        )

    def __call__(self, request: Request, in_path: dict[str, str]) -> Response:
        if self._view not in _CHECK_THEIR_OWN:
            request.auth = caller_of(request)
        arguments: dict[str, Any] = {}
        errors: list[FieldError] = []
        for source in self._models:
            values, faults = (
                self._read_query(request.query)
                if source == "query"
                else self._read(source, request, in_path)
            )
            arguments |= values
            errors += faults
        if errors:
            raise Invalid(errors)
        return self._view(request, **arguments)

    def _read(
        self, source: str, request: Any, in_path: dict[str, str]
    ) -> tuple[dict[str, Any], list[FieldError]]:
        try:
            return self._models[source].resolve(request, self._api, in_path).__dict__, []
        except ValidationError as refused:
            # In a body, the first place is the name of the view's argument.
            skipped = source == "body"
            return {}, [field_error(e, list(e["loc"][skipped:]), source) for e in refused.errors()]
