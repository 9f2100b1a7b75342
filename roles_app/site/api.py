"""The API under /api/v1: both apps' endpoints, and its OpenAPI document."""

from importlib import import_module
from typing import Any

from django.urls import path
from ninja import NinjaAPI
from ninja.operation import Operation

from handoffs.api import problems
from handoffs.api.http import Bearer, JsonParser

ROUTERS = [
    "handoffs.api.agents",
    "handoffs.api.people",
    "roles_app.api",
    "handoffs.api.reading",
    "handoffs.reports.api",
    "roles_app.conduct.api",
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


api = Api(
    title="Handrail",
    version="1",
    description="Agents open handoffs, people decide them, and agents resume.",
    auth=Bearer(),
    parser=JsonParser(),
    urls_namespace="api",
)
for name in ROUTERS:
    api.add_router("", import_module(name).router)
for error in problems.HANDLED:
    api.add_exception_handler(error, problems.translate)

urlpatterns = [path("api/v1/", api.urls)]
handler400 = handler404 = problems.translate
