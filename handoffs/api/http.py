"""What every endpoint shares: the caller, JSON answers, idempotency keys and waiting."""

from collections.abc import Mapping
from io import SEEK_END, BytesIO
from typing import IO, Annotated, Any, NamedTuple

from django.conf import settings
from django.core.exceptions import BadRequest
from django.core.handlers.wsgi import WSGIRequest
from django.http import QueryDict
from ninja import Query
from ninja.parser import Parser

from handoffs.accounts.deploy_tokens import DEPLOY_PREFIX
from handoffs.accounts.keys import PERSON_PREFIX, authenticate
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


class Request:
    """`headers` are named in lower case. ninja's models read `GET`, `body` and `FILES`."""

    auth: Caller
    woken = False  # it was waiting, and one of its topics has just been announced
    _upload: WSGIRequest | None = None

    def __init__(
        self,
        method: str,
        path: str,
        query: bytes = b"",
        headers: Mapping[bytes, bytes] = {},
        stream: IO[bytes] | None = None,
    ) -> None:
        self.method, self.path, self.query, self.headers = method, path, query, headers
        self._stream = stream or BytesIO()

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1").strip()

    @property
    def is_abandoned(self) -> bool:
        """The server has stopped waiting for the view, answered 503 and closed the body."""
        return self._stream.closed

    @property
    def body(self) -> bytes:
        self._stream.seek(0)
        return self._stream.read()

    @property
    def GET(self) -> QueryDict:
        return QueryDict(self.query)

    @property
    def FILES(self) -> Any:
        self.close()
        environ = {
            "REQUEST_METHOD": self.method,
            "CONTENT_TYPE": self.header(b"content-type"),
            "CONTENT_LENGTH": self._stream.seek(0, SEEK_END),
            "wsgi.input": self._stream,
        }
        self._stream.seek(0)
        try:
            self._upload = WSGIRequest(environ)
            return self._upload.FILES
        except (LookupError, ValueError) as error:
            raise BadRequest("its Content-Type names a charset that is not for text.") from error

    def close(self) -> None:
        if self._upload:
            self._upload.close()


def bearer_token(request: Request) -> str:
    scheme, _, token = request.header(b"authorization").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Unauthorized("no_key", "Send your key in the header `Authorization: Bearer KEY`.")
    return token.strip()


def caller_of(request: Request) -> Caller:
    if caller := authenticate(token := bearer_token(request)):
        return caller
    if token.startswith(DEPLOY_PREFIX):
        raise Unauthorized("bad_key", "A deploy token can only apply a spec.")
    detail = "This key is unknown, revoked or expired. Get a new one."
    if settings.OIDC and token.startswith(PERSON_PREFIX):
        detail += " With single sign-on, signing in again may be enough."
    raise Unauthorized("bad_key", detail)


class JsonParser(Parser):
    def parse_body(self, request: Any) -> Any:
        return jsontext.parse(request.body, max_depth=settings.MAX_JSON_DEPTH)


def agent_of(request: Request) -> AgentCaller:
    if not isinstance(request.auth, AgentCaller):
        raise Forbidden("agents_only", "This call needs an agent's key, not a person's token.")
    return request.auth


def person_of(request: Request) -> Person:
    if not isinstance(request.auth, Person):
        raise Forbidden("people_only", "Only a person can do this. An agent's key never can.")
    return request.auth


def idempotency_key(request: Request) -> str | None:
    key = request.header(b"idempotency-key")
    if len(key) > KEY_LENGTH or "\0" in key:
        raise Invalid.one("Idempotency-Key", f"Use at most {KEY_LENGTH} printable characters.")
    return key or None


def responses(schemas: dict[int, Any]) -> dict[Any, Any]:
    """For `response=`: an endpoint's own answers, and the problems that any endpoint may give."""
    return {**schemas, frozenset({400, 401, 403, 404, 409, 413, 422, 429, 503}): Problem}


class Hold(NamedTuple):
    seconds: float
    topics: tuple[str, ...]


class ApiResponse:
    """It has the three members of Django's HttpResponse that the server reads."""

    hold: Hold | None = None

    def __init__(self, body: Any, status: int = 200, type: str = "application/json") -> None:
        self.status_code, self.content = status, jsontext.encode(body)
        self.headers = {"Content-Type": type}

    def waiting(self, seconds: float, *topics: object) -> "ApiResponse":
        """Marks this as "nothing to say yet".

        The server holds it back, and calls the view again when an action wakes one of `topics`
        (see `Batch.wake`) and when `seconds` have passed since the request arrived.
        """
        self.hold = Hold(seconds, tuple(map(str, topics))) if seconds else None
        return self
