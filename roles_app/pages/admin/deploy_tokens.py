"""The tokens with which a build applies one workflow's spec."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from handoffs.account_actions.deploy_tokens import add_deploy_token, revoke_deploy_token
from handoffs.accounts.deploy_tokens import live_deploy_tokens
from handoffs.pages.access import PageRequest
from handoffs.pages.account.me import TokenForm
from handoffs.pages.forms import bind, errors_on, page
from roles_app.actions.agents import workflow_names


class DeployTokenForm(TokenForm):
    workflow = forms.CharField(
        widget=forms.TextInput({"list": "workflows"}),
        help_text="Its id, as in the spec. It need not have been applied yet.",
    )
    field_order = ["workflow"]


def tokens(request: PageRequest) -> HttpResponse:
    form, secret = bind(DeployTokenForm, request), None
    if form.is_valid():
        with errors_on(form):
            secret = add_deploy_token(**form.cleaned_data, actor=request.person)
            form = DeployTokenForm()
    listed = {"tokens": live_deploy_tokens(), "workflows": workflow_names()}
    return page(request, "admin/deploy_tokens.html", form=form, secret=secret, **listed)


@require_POST
def revoke(request: PageRequest, id: int) -> HttpResponse:
    revoke_deploy_token(id, actor=request.person)
    messages.success(request, "The deploy token is revoked.")
    return redirect("admin:deploy_tokens")
