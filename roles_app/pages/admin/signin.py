"""How people sign in, and what the provider's groups give them."""

from collections.abc import Sequence

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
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
_ADDED = (
    "Added. At their next single sign-on, people in this group get what it gives, and people in no"
    " group that gives it lose it."
)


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
            return done(request, _ADDED)
    names, oidc = dict(_grants()), settings.OIDC or {}
    rules = list(GroupRule.objects.order_by("group", "team"))
    return page(
        request,
        "admin/sign_in.html",
        form=form,
        rules=[
            (rule, names.get(rule.team or _ADMINISTRATORS), _removal(rule, rules)) for rule in rules
        ],
        oidc={name: value for name, value in oidc.items() if name != "client_secret"},
        callback=settings.BASE_URL + reverse("openid_connect_callback", args=[SSO]),
        session_seconds=settings.SESSION_COOKIE_AGE,
        second_factor_required=settings.REQUIRE_SECOND_FACTOR,
        mail=settings.MAIL_CONFIGURED,
    )


def _removal(rule: GroupRule, rules: Sequence[GroupRule]) -> str:
    """What `sso.admit` will do once this rule has gone."""
    others = [other for other in rules if other != rule]
    what = "their place in the team" if rule.team else "their administrator's rights"
    if any(other.team == rule.team for other in others):
        said = (
            f"At their next single sign-on, its members lose {what}, unless another rule gives it."
        )
    else:
        said = f"Its members keep {what} until you change that."
    if all(other.group != rule.group for other in others):
        said += (
            " Anyone whose account came from a group, and whom no other rule covers, is locked out."
        )
    return said


@require_POST
def remove_rule(request: PageRequest, id: int) -> HttpResponse:
    follows = _removal(get_object_or_404(GroupRule, id=id), list(GroupRule.objects.all()))
    sso.remove_group_rule(id, actor=request.person)
    messages.success(request, f"The rule is removed. {follows}")
    return redirect("admin:sign_in")
