"""Every answer that these tests get is also held to the OpenAPI document."""

import re
from functools import cache

import jsonschema_rs
import pytest

from roles_app.site.http.api import api as ninja_api
from tests import cast
from tests.gate.desk import DESK
from tests.gate.helpers import Bot


@cache
def _document():
    schema = ninja_api.get_openapi_schema(path_prefix="")
    for component in schema["components"]["schemas"].values():
        if component.get("type") == "object" and "properties" in component:
            component["additionalProperties"] = False
    return cast.jsontext.loads(cast.jsontext.encode(dict(schema)))


@cache
def _validator(template, method, status):
    answer = _document()["paths"][template][method]["responses"][str(status)]
    [content] = answer.get("content", {"": {"schema": {}}}).values()
    return jsonschema_rs.validator_for(
        content["schema"] | {"components": _document()["components"]}
    )


@pytest.fixture(autouse=True)
def _answers_match_openapi(monkeypatch):
    send = cast.Api.request

    def request(self, method, path, **options):
        response = send(self, method, path, **options)
        assert response.status_code < 500, response.text
        if hasattr(response, "data"):
            template = next(
                template
                for template, methods in _document()["paths"].items()
                if method.lower() in methods
                and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
            )
            _validator(template, method.lower(), response.status_code).validate(response.data)
        return response

    monkeypatch.setattr(cast.Api, "request", request)


@pytest.fixture
def writer(api):
    cast.apply(DESK)
    return Bot(api, "desk", "writer")


@pytest.fixture
def checker(api, writer):
    return Bot(api, "desk", "checker")


@pytest.fixture
def editor(api, writer):
    return api(cast.make_user("editor@example.org", "editors"))


@pytest.fixture
def approver(api, request):
    """It applies the test module's `SPEC`, a workflow `office` with the two roles below."""
    cast.apply(request.module.SPEC)
    return api(cast.make_user("clerk@example.org", "clerks"))


@pytest.fixture
def payer(api, approver):
    return Bot(api, "office", "payer")


@pytest.fixture
def router(api, approver):
    return Bot(api, "office", "router")
