"""Slack's Web API, through its SDK. Import this only where it is used: the SDK takes memory."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any

from django.conf import settings
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from handoffs.delivery.slack.manifest import SCOPES
from handoffs.domain.errors import Invalid

UNREACHABLE, RATE_LIMITED, NO_SOCKET_MODE = "unreachable", "ratelimited", "no_socket_mode"
BAD_TOKEN = (
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("missing_scope", "not_allowed_token_type"),
)
_OUTAGES = ("service_unavailable", "internal_error", "fatal_error", "request_timeout")
_SENTENCES = {
    UNREACHABLE: "Slack does not answer.",
    NO_SOCKET_MODE: "The app's Socket Mode is off, so no click would arrive.",
}


class SlackError(Exception):
    def __init__(self, code: str, retry_after: float = 0) -> None:
        super().__init__(_SENTENCES.get(code, f"Slack answered {code}."))
        self.code, self.retry_after = code, retry_after


def client(token: str, *, timeout: int = 10) -> WebClient:
    """The SDK's own retries are off, because they would post a message twice."""
    return WebClient(token, settings.SLACK_API_URL, timeout, retry_handlers=[])


@contextmanager
def calling() -> Iterator[None]:
    """Every failure inside becomes a SlackError, which quotes nothing that was sent."""
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        if getattr(answer, "status_code", None) == 429:
            wait = _header(answer.headers, "retry-after")
            seconds = int(wait) if wait.isdecimal() else 30
            raise SlackError(RATE_LIMITED, min(max(seconds, 1), 3600)) from None
        code = str(answer.get("error") or "")
        is_refusal = re.fullmatch(r"\w{1,60}", code) and code not in _OUTAGES
        raise SlackError(code if is_refusal else UNREACHABLE) from None
    except (OSError, HTTPException, SlackClientError):
        raise SlackError(UNREACHABLE) from None


def socket_address(web: WebClient, app_token: str) -> str:
    """With Socket Mode off, Slack still gives an address, and only adds a warning."""
    with calling():
        answer = web.apps_connections_open(app_token=app_token)
    warnings = (answer["response_metadata"] or {}).get("messages", ())
    if any("Socket Mode is not turned on" in warning for warning in warnings):
        raise SlackError(NO_SOCKET_MODE)
    return answer["url"]


def check_tokens(bot_token: str, app_token: str) -> dict[str, str]:
    """Returns the columns that say whose they are. Raises Invalid."""
    web = client(bot_token)
    with _blaming("bot_token", "Copy the Bot User OAuth Token again."):
        bot = web.auth_test()
    granted = _header(bot.headers, "x-oauth-scopes").replace(" ", "")
    if granted and (missing := [scope for scope in SCOPES if scope not in granted.split(",")]):
        message = f"The app lacks {', '.join(missing)}. Give it the manifest, and install it again."
        raise Invalid.one("bot_token", message)
    with _blaming("bot_token", "Copy the Bot User OAuth Token again."):
        app_id = web.bots_info(bot=bot["bot_id"])["bot"]["app_id"]
    # Another app's token would open a socket too, which gets that app's clicks and none of ours.
    if (named := re.match(r"xapp-\d+-(A[A-Z0-9]+)-", app_token)) and named[1] != app_id:
        message = "This token belongs to another Slack app. Take both tokens from the same one."
        raise Invalid.one("app_token", message)
    with _blaming("app_token", "Make an app-level token with the scope connections:write."):
        socket_address(web, app_token)
    return {
        "workspace_id": bot["team_id"],
        "workspace_name": bot["team"],
        "bot_id": bot["user_id"],
    }


@contextmanager
def _blaming(field: str, advice: str) -> Iterator[None]:
    try:
        with calling():
            yield
    except SlackError as error:
        if error.code == NO_SOCKET_MODE:
            advice = "Turn it on in the app's settings."
        elif error.code not in BAD_TOKEN:
            advice = "Try again in a minute."
        raise Invalid.one(field, f"{error} {advice}") from None


def _header(headers: Mapping[str, Any], name: str) -> str:
    return next((str(value) for key, value in headers.items() if key.lower() == name), "")
