"""Every error of the API, as an RFC 9457 problem."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http.multipartparser import MultiPartParserError
from ninja.errors import HttpError

from handoffs import db
from handoffs.api.http import ApiResponse, Request
from handoffs.domain import paths
from handoffs.domain.errors import FieldError, Refusal

logger = logging.getLogger(__name__)

_MESSAGES = {
    "missing": "This field is required.",
    "extra_forbidden": "There is no such field. Check its spelling.",
    "model_type": "This must be a JSON object.",
    "dict_type": "This must be a JSON object.",
}
# Pydantic adds the name of each member of a union that it tried.
_UNION_MEMBERS = ("int", "str", "constrained-str")


def problem(
    status: int, code: str, detail: str, errors: list[FieldError] | None = None, **more: Any
) -> ApiResponse:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "detail": detail,
        "errors": [error._asdict() for error in errors or ()],
        **more,
    }
    answer = ApiResponse(body, status, "application/problem+json")
    if status == 401:
        answer.headers["WWW-Authenticate"] = "Bearer"
    if status in (429, 503):
        answer.headers["Retry-After"] = "1"
    return answer


def refuse(refusal: Refusal) -> ApiResponse:
    return problem(refusal.status, refusal.code, refusal.detail, refusal.errors)


def unavailable(cause: str) -> ApiResponse:
    return problem(503, "unavailable", f"{cause} Try again, with the same Idempotency-Key.")


def translate(request: Request, exception: Exception) -> ApiResponse:
    match exception:
        case Refusal():
            return refuse(exception)
        case HttpError(__cause__=Refusal() as refusal):  # ninja wraps what the parser raises
            return refuse(refusal)
        case HttpError() | BadRequest() | MultiPartParserError() | SuspiciousOperation():
            return problem(400, "bad_request", f"The request cannot be read: {exception}")
        case ValueError() if request.is_abandoned:
            return unavailable("Handrail could not answer in time.")
    if outage := db.report_outage(exception):
        return unavailable(outage.message)
    logger.error("%s %s failed", request.method, request.path, exc_info=exception)
    return problem(500, "server_error", "Handrail failed. The server's log has the cause.")


def field_error(error: Mapping[str, Any], place: list[Any], source: str = "body") -> FieldError:
    """One of pydantic's errors, in the API's words."""
    if place[1:] and place[-1] in _UNION_MEMBERS and error["type"] != "extra_forbidden":
        place.pop()
    return FieldError(paths.join(place) or source, _MESSAGES.get(error["type"], error["msg"] + "."))
