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

UNREACHABLE, RATE_LIMITED = "unreachable", "ratelimited"
BAD_TOKEN = (
    *("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"),
    *("missing_scope", "not_allowed_token_type"),
)
_OUTAGES = ("service_unavailable", "internal_error", "fatal_error", "request_timeout")


class SlackError(Exception):
    def __init__(self, code: str, retry_after: float = 0) -> None:
        said = "Slack does not answer." if code == UNREACHABLE else f"Slack answered {code}."
        super().__init__(said)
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


def check_tokens(bot_token: str, app_token: str) -> dict[str, str]:
    """Returns the columns that say whose they are. Raises Invalid."""
    field = "bot_token"
    try:
        with calling():
            bot = client(bot_token).auth_test()
            field = "app_token"
            client(bot_token).apps_connections_open(app_token=app_token)
    except SlackError as error:
        advice = {
            "bot_token": "Copy the Bot User OAuth Token again.",
            "app_token": "Make an app-level token with the scope connections:write.",
        }[field]
        advice = advice if error.code in BAD_TOKEN else "Try again in a minute."
        raise Invalid.one(field, f"{error} {advice}") from None
    granted = _header(bot.headers, "x-oauth-scopes").replace(" ", "")
    if granted and (missing := [scope for scope in SCOPES if scope not in granted.split(",")]):
        message = f"The app lacks {', '.join(missing)}. Give it the manifest, and install it again."
        raise Invalid.one("bot_token", message)
    return {
        "workspace_id": bot["team_id"],
        "workspace_name": bot["team"],
        "bot_id": bot["user_id"],
    }


def _header(headers: Mapping[str, Any], name: str) -> str:
    return next((str(value) for key, value in headers.items() if key.lower() == name), "")
