"""Access tokens for a mail server that takes OAuth in place of a password."""

import threading
import time

import httpx2
from django.conf import settings

EARLY_SECONDS = 60  # a token is replaced this long before it expires
_ERRORS = (
    *("invalid_request", "invalid_client", "invalid_grant", "invalid_scope"),
    *("unauthorized_client", "unsupported_grant_type"),
)

_lock = threading.Lock()
_token, _good_until = "", 0.0


class NoToken(Exception):
    """Its message is ours, and holds no secret."""


def access_token() -> str:
    global _token, _good_until
    with _lock:
        if time.monotonic() >= _good_until:
            _token, seconds = _fetch(**settings.SMTP_OAUTH)
            _good_until = time.monotonic() + seconds - EARLY_SECONDS
        return _token


def forget_token() -> None:
    global _good_until
    _good_until = 0.0


def _fetch(*, url: str, **form: str) -> tuple[str, float]:
    grant = "refresh_token" if "refresh_token" in form else "client_credentials"
    try:
        response = httpx2.post(
            url,
            data={"grant_type": grant, **form},
            timeout=settings.DELIVERY_SECONDS / 3,
            trust_env=url.startswith("https:"),  # no proxy can reach this machine's own
        )
        answer = response.json()
        if response.is_success:
            return answer["access_token"].encode("ascii").decode(), float(answer["expires_in"])
        cause = answer["error"] if answer["error"] in _ERRORS else response.status_code
    except httpx2.TransportError:
        raise NoToken("Could not reach HANDRAIL_SMTP_OAUTH_TOKEN_URL.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NoToken("HANDRAIL_SMTP_OAUTH_TOKEN_URL did not answer with a token.") from None
    raise NoToken(f"The provider gave no token ({cause}). Check HANDRAIL_SMTP_OAUTH_*.")
