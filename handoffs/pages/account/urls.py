"""allauth's pages are listed one by one: the rest, such as sign-up, must have no address."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.urls import include, path, re_path

from handoffs.pages.account import away, links, me, signin
from handoffs.pages.signin import sso

ours = [
    path("accounts/link/<slug:secret>/", links.link, name="link"),
    path("accounts/oidc/sso/login/", sso.leave, name="sso"),
    path("me/", me.profile, name="me"),
    path("me/password/", me.password, name="password"),
    path("me/sign-out-elsewhere/", me.sign_out_elsewhere, name="sign_out_elsewhere"),
    path("me/away/", away.absences, name="away"),
    path("me/back/", away.back, name="back"),
    path("me/tokens/", me.my_tokens, name="tokens"),
    path("me/tokens/<int:id>/revoke/", me.revoke_token, name="revoke_token"),
]

# Under the names by which allauth looks them up.
allauths = [
    path("login/", signin.SignIn.as_view(), name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("password/reset/", links.reset, name="account_reset_password"),
    path("reauthenticate/", account.reauthenticate, name="account_reauthenticate"),
    path("2fa/authenticate/", signin.second_factor, name="mfa_authenticate"),
    path("2fa/reauthenticate/", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("2fa/totp/activate/", totp.activate_totp, name="mfa_activate_totp"),
    path("2fa/totp/deactivate/", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("2fa/recovery-codes/", codes.view_recovery_codes, name="mfa_view_recovery_codes"),
    path(
        "2fa/recovery-codes/generate/",
        codes.generate_recovery_codes,
        name="mfa_generate_recovery_codes",
    ),
    re_path(
        r"^oidc/(?P<provider_id>sso)/login/callback/$",
        sso.come_back,
        name="openid_connect_callback",
    ),
]

urlpatterns = [
    path("", include((ours, "accounts"))),
    path("accounts/", include(allauths)),
    path("me/security/", me.security, name="mfa_index"),
]
