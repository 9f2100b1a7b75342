"""Single sign-on. allauth speaks the protocol, and `actions.sso` decides who gets in."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.decorators import rate_limit
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.openid_connect import views as protocol
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST
from requests import RequestException

from handoffs.account_actions.sso import admit
from handoffs.domain.errors import Forbidden, NotFound
from handoffs.pages.signin import recording
from handoffs.pages.signin.adapter import SSO, sign_in
from handoffs.pages.signin.claims import read_claims

logger = logging.getLogger(__name__)

_BROKEN = "Single sign-on did not work. Try again, and tell an administrator if it goes on."


class ProviderAdapter(DefaultSocialAccountAdapter):
    def list_apps(self, request: HttpRequest, *_: Any, **__: Any) -> list[SocialApp]:
        if not (oidc := settings.OIDC):
            return []
        app = SocialApp(provider="openid_connect", provider_id=SSO, name=oidc["name"])
        app.client_id, app.secret = oidc["client_id"], oidc["client_secret"]
        app.settings = {
            "server_url": oidc["issuer"],
            "scope": oidc["scopes"],
            "oauth_pkce_enabled": True,
        }
        return [app]

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return False

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> Any:
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Always takes over, so that allauth neither makes nor links an account."""
        raise ImmediateHttpResponse(_arrive(request, sociallogin))

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: object,
        error: str | None = None,
        exception: Exception | None = None,
        extra_context: dict[str, Any] | None = None,
    ) -> None:
        if "state" not in (extra_context or {}):
            # Anyone can ask for this address, so it is not worth an event.
            response = _turn_back(request, "That sign-in has expired. Start again.")
        elif error == AuthError.CANCELLED:
            recording.failed(request, "denied_by_provider")
            response = _turn_back(request, "Single sign-on was cancelled or refused.")
        else:
            response = _provider_failed(request, exception)
        raise ImmediateHttpResponse(response)


def _arrive(request: HttpRequest, sociallogin: SocialLogin) -> HttpResponse:
    said, email = sociallogin.account.extra_data, ""
    try:
        oidc = settings.OIDC or {}
        vouched = read_claims(said.get("id_token", {}), said.get("userinfo", {}), oidc=oidc)
        email = vouched.email
        user = admit(vouched)
    except Forbidden as refusal:
        recording.failed(request, refusal.code, email=email)
        return _turn_back(request, refusal.detail)
    if request.user.is_authenticated:
        logout(request)
    return sign_in(request, user, method=SSO, then=sociallogin.get_redirect_url(request))


def _provider_failed(request: HttpRequest, error: Exception | None) -> HttpResponse:
    logger.warning("Single sign-on failed. Check the HANDRAIL_OIDC_* settings.", exc_info=error)
    recording.failed(request, "provider_error")
    return _turn_back(request, _BROKEN)


def _turn_back(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("account_login")


def _talks_to_provider(view: Callable[[HttpRequest], HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, provider_id: str = SSO) -> HttpResponse:
        if not settings.OIDC:
            raise NotFound("page")
        try:
            return view(request)
        # allauth lets these through where the provider is down or its answer is out of shape.
        except (RequestException, LookupError, TypeError, ValueError, AttributeError) as error:
            return _provider_failed(request, error)

    return login_not_required(guarded)


@require_POST
@rate_limit(action="login")
@_talks_to_provider
def leave(request: HttpRequest) -> HttpResponse:
    provider = get_adapter().get_provider(request, SSO)
    return provider.redirect(request, AuthProcess.LOGIN, next_url=get_next_redirect_url(request))


@require_GET
@_talks_to_provider
def come_back(request: HttpRequest) -> HttpResponse:
    return protocol.callback(request, SSO)
