"""The API under /api/v1: both apps' endpoints, and its OpenAPI document."""

import json
from functools import cache
from importlib import import_module
from typing import Any

from django.http import HttpResponse
from django.template.loader import render_to_string
from ninja import NinjaAPI
from ninja.operation import Operation
from ninja.responses import NinjaJSONEncoder
from ninja.security import HttpBearer

from handoffs.api.http import ApiResponse, JsonParser
from handoffs.api.routes import PREFIX, Routes
from handoffs.domain.jsontext import Raw

ROUTERS = [
    "handoffs.api.agents",
    "handoffs.api.people",
    "handoffs.api.absences",
    "handoffs.api.waiting",
    "roles_app.api.checks",
    "roles_app.api.delegations",
    "roles_app.api.runs",
    "roles_app.api.inbox",
    "roles_app.api.pauses",
    "roles_app.api.autonomy",
    "handoffs.api.reading",
    "handoffs.api.reports",
    "roles_app.api.conduct",
    "roles_app.api.specs",
    "roles_app.api.case_files",
]


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> Any:
        schema = super().get_openapi_schema(**options)
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["summary"] = operation["summary"].capitalize()
                for status, answer in operation["responses"].items():
                    if status >= 400:
                        answer["content"] = {
                            "application/problem+json": answer["content"].popitem()[1]
                        }
        return schema


class Bearer(HttpBearer):
    """Only describes the scheme: `handoffs.api.http.caller_of` checks keys."""

    def authenticate(self, request: Any, token: str) -> None:
        return None


api = Api(
    title="Handrail",
    version="1",
    description="Agents open handoffs, people decide them, and agents resume.",
    auth=Bearer(),
    parser=JsonParser(),
)


@cache
def _openapi() -> bytes:
    return json.dumps(api.get_openapi_schema(path_prefix=PREFIX), cls=NinjaJSONEncoder).encode()


routes = Routes(api)
for method in ("GET", "HEAD"):
    routes.add(method, "openapi.json", lambda *_: ApiResponse(Raw(_openapi())))
    routes.add(method, "docs", lambda *_: HttpResponse(render_to_string("ninja/swagger.html")))
for name in ROUTERS:
    routes.include(import_module(name).router)
