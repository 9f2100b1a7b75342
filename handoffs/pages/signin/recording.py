"""Sign-ins, failures and changes to a second factor, in the audit log.

allauth makes these changes itself, so its signals are the one place to hear of them.
"""

from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.mfa import signals as mfa
from allauth.mfa.models import Authenticator
from django.contrib.auth.signals import user_logged_out
from django.core.cache import cache
from django.http import HttpRequest

from handoffs.account_actions.rights import VISITOR
from handoffs.accounts.models import User
from handoffs.actions.audit import record

_LOCKOUT_SECONDS = 300


def listen() -> None:
    user_logged_out.connect(_signed_out)
    mfa.authentication_failed.connect(_wrong_code)
    mfa.authenticator_added.connect(_factor_changed)
    mfa.authenticator_removed.connect(_factor_changed)
    mfa.authenticator_reset.connect(_codes_replaced)


def signed_in(request: HttpRequest, user: User) -> None:
    steps = get_authentication_records(request, user)
    methods = [str(step.get("type", step["method"])) for step in steps]
    _record("user.signed_in", request, user, user.email, methods=list(dict.fromkeys(methods)))


def failed(request: HttpRequest, cause: str, *, user: User | None = None, email: str = "") -> None:
    """An email is kept only if it is an account's: people type passwords in the wrong box."""
    user = user or User.objects.filter(email=email.lower()).first()
    _record("user.sign_in_failed", request, user, VISITOR, cause=cause)


def locked_out(request: HttpRequest, email: str) -> None:
    """Once a lockout, since these attempts cost their sender nothing."""
    user = User.objects.filter(email=email.lower()).first()
    who = user.id if user else request.META.get("REMOTE_ADDR")
    if cache.add(f"locked-out:{who}", True, _LOCKOUT_SECONDS):
        failed(request, "too_many_attempts", user=user)


def _signed_out(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        _record("user.signed_out", request, user, user.email)


def _wrong_code(request: HttpRequest, user: User, **_: Any) -> None:
    failed(request, "wrong_code", user=user)


def _factor_changed(
    signal: object, request: HttpRequest, user: User, authenticator: Authenticator, **_: Any
) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        verb = "added" if signal is mfa.authenticator_added else "removed"
        _record(f"user.second_factor_{verb}", request, user, user.email)


def _codes_replaced(request: HttpRequest, user: User, **_: Any) -> None:
    _record("user.recovery_codes_replaced", request, user, user.email)


def _record(type: str, request: HttpRequest, user: User | None, actor: str, **data: Any) -> None:
    subject = f"user:{user.email}" if user else "site"
    content = {"address": request.META.get("REMOTE_ADDR")}
    record(type, actor=actor, subject=subject, data=data, content=content)
