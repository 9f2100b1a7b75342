"""Sign-in: sessions, passwords, rate limits, the second factor and single sign-on."""

import sys
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from roles_app.site.settings import env

SIGNIN_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
SIGNIN_MIDDLEWARE = [
    "allauth.account.middleware.AccountMiddleware",
    "handoffs.pages.signin.middleware.require_second_factor",
]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
SESSION_ENGINE = "handoffs.pages.signin.sessions"
SESSION_COOKIE_AGE = env.number("SESSION_HOURS", 12, least=1, most=366 * 24) * 3600

# The rate limits count here, so that every process shares them and none needs Redis. Culling would
# let a flood push a lockout out, so a chore deletes what has expired instead.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "handrail_cache",
        "OPTIONS": {"MAX_ENTRIES": sys.maxsize},
    }
}

PASSWORD_LENGTH = 12
_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": PASSWORD_LENGTH}},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.NumericPasswordValidator"},
    {
        "NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator",
        "OPTIONS": {"user_attributes": ["email", "name"], "max_similarity": 0.9},
    },
]

ACCOUNT_ADAPTER = "handoffs.pages.signin.adapter.AccountAdapter"
ACCOUNT_FORMS = {
    "login": "handoffs.pages.signin.forms.SignInForm",
    "reauthenticate": "handoffs.pages.signin.forms.ConfirmForm",
}
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_LOGOUT_REDIRECT_URL = "/"
ACCOUNT_REAUTHENTICATION_TIMEOUT = 15 * 60
# A whole office may share one address. uvicorn has already put the caller's in REMOTE_ADDR (see
# TRUSTED_PROXIES), so allauth must go on trusting no header.
ACCOUNT_RATE_LIMITS = {
    "login": "120/m/ip",
    "login_failed": "20/m/ip,5/5m/key",
    "reset_password": "10/m/ip,3/h/key",
    "reset_password_from_key": "30/m/ip",
}

REQUIRE_SECOND_FACTOR = env.flag("REQUIRE_SECOND_FACTOR")
MFA_ADAPTER = "handoffs.pages.signin.adapter.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "Handrail"
MFA_TOTP_TOLERANCE = 1  # a code typed as it changes, or a phone whose clock is a little out
MFA_RECOVERY_CODE_DIGITS = 12
MFA_FORMS = {
    "authenticate": "handoffs.pages.signin.forms.CodeForm",
    "reauthenticate": "handoffs.pages.signin.forms.ConfirmCodeForm",
    "activate_totp": "handoffs.pages.signin.forms.FirstCodeForm",
}

SOCIALACCOUNT_ADAPTER = "handoffs.pages.signin.sso.ProviderAdapter"


def _oidc() -> dict[str, Any] | None:
    needed = {name: env.text(f"OIDC_{name}") for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")}
    if not any(needed.values()) and not env.flag("OIDC_ONLY"):
        return None
    if missing := [f"HANDRAIL_OIDC_{name}" for name, value in needed.items() if not value]:
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    issuer = needed["ISSUER"].removesuffix("/.well-known/openid-configuration").rstrip("/")
    # The ID token is trusted because it comes straight from the provider, over TLS.
    if not env.is_private_url(issuer):
        raise ImproperlyConfigured("HANDRAIL_OIDC_ISSUER must look like https://id.example.org.")
    scopes = env.text("OIDC_SCOPES").replace(",", " ").split()
    return {
        "issuer": issuer,
        "client_id": needed["CLIENT_ID"],
        "client_secret": needed["CLIENT_SECRET"],
        "name": env.text("OIDC_NAME", "single sign-on"),
        "scopes": sorted({"openid", "email", "profile", *scopes}),
        "groups_claim": env.text("OIDC_GROUPS_CLAIM", "groups"),
        "verified_claim": env.text("OIDC_VERIFIED_CLAIM"),
        "only": env.flag("OIDC_ONLY"),
    }


OIDC = _oidc()
OIDC_TOKEN_DAYS = env.number("OIDC_TOKEN_DAYS", 7, least=1, most=366)
