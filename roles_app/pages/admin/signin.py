"""How people sign in, and what the provider's groups give them."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from handoffs.account_actions import sso
from handoffs.accounts import queries
from handoffs.accounts.models import GroupRule
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page
from handoffs.pages.signin.adapter import SSO
from roles_app.pages.admin.buttons import done

_ADMINISTRATORS = "*"  # no team's id


def _grants() -> list[tuple[str, str]]:
    return [("", "Choose"), *queries.team_names().items(), (_ADMINISTRATORS, "Administrators")]


class RuleForm(Form):
    group = forms.CharField(
        label="Group at the provider", help_text="Exactly as the provider sends it."
    )
    team = forms.ChoiceField(label="Its members join", choices=_grants)


def sign_in(request: PageRequest) -> HttpResponse:
    form = bind(RuleForm, request)
    if form.is_valid():
        with errors_on(form):
            group, team = form.cleaned_data["group"], form.cleaned_data["team"]
            sso.add_group_rule(
                group, None if team == _ADMINISTRATORS else team, actor=request.person
            )
            return done(request, "Added. It holds for each person from their next sign-in.")
    names, oidc = dict(_grants()), settings.OIDC or {}
    rules = GroupRule.objects.order_by("group", "team")
    return page(
        request,
        "admin/sign_in.html",
        form=form,
        rules=[(rule, names.get(rule.team or _ADMINISTRATORS)) for rule in rules],
        oidc={name: value for name, value in oidc.items() if name != "client_secret"},
        callback=settings.BASE_URL + reverse("openid_connect_callback", args=[SSO]),
        session_seconds=settings.SESSION_COOKIE_AGE,
        second_factor_required=settings.REQUIRE_SECOND_FACTOR,
        mail=settings.MAIL_CONFIGURED,
    )


@require_POST
def remove_rule(request: PageRequest, id: int) -> HttpResponse:
    sso.remove_group_rule(id, actor=request.person)
    messages.success(request, "The rule is removed. People stay in the teams that it gave them.")
    return redirect("admin:sign_in")
