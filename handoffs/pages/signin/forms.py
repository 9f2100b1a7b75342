"""allauth's forms, in Handrail's words."""

from typing import Any

from allauth.account import forms as account
from allauth.core import context
from allauth.mfa.base import forms as mfa
from allauth.mfa.totp import forms as totp
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY
from django import forms
from django.http import HttpRequest, HttpResponse

from handoffs.pages.signin.adapter import limit_session

_EITHER_CODE = "From your authenticator app, or one of your recovery codes."


class Reworded(forms.Form):
    hints: dict[str, str] = {}
    focuses = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.help_text = self.hints.get(name, "")
            field.error_messages["required"] = "Fill this in."
            field.widget.attrs.pop("placeholder", None)
            if name == "code":
                field.label = "Code"
                field.widget.attrs["inputmode"] = "numeric"
        # Where there is one thing to type, and no error to read first.
        if len(self.fields) == 1 and self.focuses and not self.is_bound:
            field.widget.attrs["autofocus"] = True


class SignInForm(Reworded, account.LoginForm):
    def login(self, request: HttpRequest, redirect_url: str | None = None) -> HttpResponse:
        response = super().login(request, redirect_url)
        limit_session(request)  # allauth has just set an end that moves
        return response


class ConfirmForm(Reworded, account.ReauthenticateForm):
    pass


class CodeForm(Reworded, mfa.AuthenticateForm):
    hints = {"code": _EITHER_CODE}


class ConfirmCodeForm(Reworded, mfa.ReauthenticateForm):
    hints = {"code": _EITHER_CODE}


class FirstCodeForm(Reworded, totp.ActivateTOTPForm):
    hints = {"code": "The six digits that the app shows now."}
    focuses = False  # the QR code comes first

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """allauth makes a new key at each visit, which would strand one already scanned."""
        session = context.request.session
        shown = session.get(SECRET_SESSION_KEY)
        super().__init__(*args, **kwargs)
        if shown:
            self.secret = session[SECRET_SESSION_KEY] = shown
