"""What every endpoint shares: the caller, JSON answers, idempotency keys and waiting."""

from typing import Annotated, Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from ninja import Query
from ninja.parser import Parser
from ninja.security import HttpBearer

from handoffs.accounts.keys import authenticate
from handoffs.api.schemas import Problem
from handoffs.domain import jsontext
from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.errors import Forbidden, Invalid, Unauthorized

LONGEST_WAIT = 60
KEY_LENGTH = 255

Wait = Annotated[
    float,
    Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for something to say."),
]

# For `openapi_extra`. The header is read by `idempotency_key`, which is quicker than a parameter.
IDEMPOTENT = {
    "parameters": [
        {
            "in": "header",
            "name": "Idempotency-Key",
            "description": "A repeat with the same key gets the same record.",
            "schema": {"type": "string", "maxLength": KEY_LENGTH},
        }
    ]
}


class Request(HttpRequest):
    auth: Caller


class Bearer(HttpBearer):
    def __call__(self, request: HttpRequest) -> Caller:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthorized("no_key", "Send your key in the header `Authorization: Bearer KEY`.")
        return self.authenticate(request, token.strip())

    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        if caller := authenticate(token):
            return caller
        raise Unauthorized("bad_key", "This key is unknown, revoked or expired. Get a new one.")


class JsonParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return jsontext.parse(request.body, max_depth=settings.MAX_JSON_DEPTH)


def agent_of(request: Request) -> AgentCaller:
    if not isinstance(request.auth, AgentCaller):
        raise Forbidden("agents_only", "This call needs an agent's key, not a person's token.")
    return request.auth


def person_of(request: Request) -> Person:
    if not isinstance(request.auth, Person):
        raise Forbidden("people_only", "Only a person can do this. An agent's key never can.")
    return request.auth


def idempotency_key(request: HttpRequest) -> str | None:
    key: str = request.META.get("HTTP_IDEMPOTENCY_KEY", "").strip()
    if len(key) > KEY_LENGTH or "\0" in key:
        raise Invalid.one("Idempotency-Key", f"Use at most {KEY_LENGTH} printable characters.")
    return key or None


def responses(schemas: dict[int, Any]) -> dict[Any, Any]:
    """For `response=`: an endpoint's own answers, and the problems that any endpoint may give."""
    return {**schemas, frozenset({400, 401, 403, 404, 409, 413, 422, 429, 503}): Problem}


class Hold(NamedTuple):
    seconds: float
    topics: tuple[str, ...]


class Answer(HttpResponse):
    hold: Hold | None = None

    def __init__(self, body: Any, status: int = 200, type: str = "application/json") -> None:
        super().__init__(jsontext.encode(body), content_type=type, status=status)

    def waiting(self, seconds: float, *topics: object) -> "Answer":
        """Marks this as "nothing to say yet".

        The server holds it back, and calls the view again when an action wakes one of `topics`
        (see `Batch.wake`) and when `seconds` have passed since the request arrived.
        """
        self.hold = Hold(seconds, tuple(map(str, topics))) if seconds else None
        return self
