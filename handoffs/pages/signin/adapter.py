"""Handrail's rules for passwords and sessions, as allauth asks for them."""

import time
from datetime import timedelta
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.account.internal.flows.login import record_authentication
from allauth.account.utils import perform_login
from allauth.core import context
from allauth.mfa.adapter import DefaultMFAAdapter
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.http import url_has_allowed_host_and_scheme

from handoffs import encryption
from handoffs.accounts import queries
from handoffs.accounts.models import User
from handoffs.pages.signin import recording

SSO = "sso"
LINK = "link"

_MESSAGES = {
    "mfa/messages/totp_activated.txt": "Your second factor is on.",
    "mfa/messages/totp_deactivated.txt": "Your second factor is off.",
}


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "The email or the password is not right.",
        "incorrect_password": "That is not your password.",
        "too_many_login_attempts": "Too many failed attempts. Wait five minutes and try again.",
        "deactivated": "This account is deactivated. Ask an administrator.",
        "passwords_are_off": "Passwords are off here. Use single sign-on.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def is_safe_url(self, url: str) -> bool:
        """allauth would also send people to any port of any allowed host."""
        return url_has_allowed_host_and_scheme(url, {context.request.get_host()})

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        try:
            super().pre_authenticate(request, **credentials)
        except ValidationError:
            recording.locked_out(request, credentials.get("email", ""))
            raise

    def authenticate(self, request: HttpRequest, **credentials: Any) -> User | None:
        user = super().authenticate(request, **credentials)
        if user is None:
            recording.failed(request, "wrong_password", email=credentials.get("email", ""))
        elif not (user.is_active and queries.may_use_password(user)):
            cause = "passwords_are_off" if user.is_active else "deactivated"
            recording.failed(request, cause, user=user)
            raise self.validation_error(cause)
        return user

    def end_lockout(self, request: HttpRequest, user: User) -> None:
        """The wrong guesses were at a password that no longer works."""
        self._delete_login_attempts_cached_email(request, email=user.email)

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        limit_session(request)
        recording.signed_in(request, user)

    def get_reauthentication_methods(self, user: User) -> list[dict]:
        methods = super().get_reauthentication_methods(user)
        has_password = user.has_password and queries.may_use_password(user)
        return [method for method in methods if has_password or method["id"] != "reauthenticate"]

    def is_reauthentication_required(self, *, app: str, **kwargs: Any) -> bool:
        """Not of someone who has only just signed in, or who has nothing to confirm with."""
        request = context.request
        steps = get_authentication_records(request, request.user)
        if steps and time.time() - steps[-1]["at"] < settings.ACCOUNT_REAUTHENTICATION_TIMEOUT:
            return False
        return bool(self.get_reauthentication_methods(request.user))

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *_: Any, **__: Any
    ) -> None:
        if text := _MESSAGES.get(message_template):
            messages.success(request, text)


class SecondFactorAdapter(DefaultMFAAdapter):
    encrypt = staticmethod(encryption.encrypt)
    decrypt = staticmethod(encryption.decrypt)


def sign_in(request: HttpRequest, user: User, *, method: str, then: str | None) -> HttpResponse:
    """For someone who has shown who they are without a password. A second factor is still asked."""
    record_authentication(request, user, method)
    return perform_login(request, user, redirect_url=then)


def limit_session(request: HttpRequest) -> None:
    """To a fixed end, so that no activity keeps rights that the provider has taken away."""
    request.session.set_expiry(timedelta(seconds=settings.SESSION_COOKIE_AGE))
