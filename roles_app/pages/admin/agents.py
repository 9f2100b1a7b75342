from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from handoffs.account_actions import agents
from handoffs.account_actions.endpoints import (
    add_endpoint,
    remove_callback_prefix,
    set_callback_prefix,
)
from handoffs.accounts import queries
from handoffs.accounts.models import Agent
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page
from roles_app.actions.agents import change_roles, current_spec, enrol_agent, workflow_names
from roles_app.pages.admin.buttons import done, pressed, run_button
from roles_app.pages.admin.endpoints import AddressForm, described
from roles_app.pages.admin.first_handoff import example_call
from roles_app.pages.admin.history import history_of
from roles_app.pages.admin.spec_review import lost_roles

_PAGE = 50


class RolesForm(Form):
    roles = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        help_text="Its key can do what these roles may do, and nothing else.",
    )

    def __init__(self, *args: Any, workflow: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        roles = current_spec(workflow).roles.values()
        held = [(role.id, role.id) for role in roles if not role.human]
        self.fields["roles"].choices = held  # type: ignore[attr-defined]
        if len(held) == 1:
            self.initial.setdefault("roles", [held[0][0]])


class AgentForm(RolesForm):
    name = forms.CharField(help_text="Reviewers see it on every handoff that it opens.")
    webhook = forms.CharField(
        label="Webhook address (optional)",
        required=False,
        widget=forms.URLInput,
        help_text="Where to tell it of decisions. An agent that waits for its answer needs none.",
    )
    field_order = ["name"]


class PrefixForm(Form):
    callback_prefix = forms.CharField(
        widget=forms.URLInput, help_text="Such as https://n8n.example.org/webhook-waiting/"
    )


class RotateForm(Form):
    overlap_hours = forms.TypedChoiceField(
        label="The old key stops",
        coerce=int,
        choices=[(24, "In a day"), (1, "In an hour"), (168, "In a week"), (0, "At once")],
    )


def every_agent(request: PageRequest) -> HttpResponse:
    rows = Agent.objects.order_by("-is_active", "workflow", "name")
    shown = Paginator(rows, _PAGE).get_page(request.GET.get("page"))
    keyed = set(queries.live_keys().filter(agent__in=shown).values_list("agent", flat=True))
    return page(request, "admin/agents.html", agents=shown, keyed=keyed)


def add(request: PageRequest) -> HttpResponse:
    names = workflow_names()
    workflow = names[0] if len(names) == 1 else request.GET.get("workflow", "")
    if workflow not in names:
        return page(request, "admin/add_agent.html", workflows=names)
    form = bind(AgentForm, request, workflow=workflow)
    if form.is_valid():
        with errors_on(form):
            added = enrol_agent(**form.cleaned_data, workflow=workflow, actor=request.person)
            call = example_call(added.agent)
            return page(request, "admin/agent_added.html", **added._asdict(), call=call)
    return page(request, "admin/add_agent.html", form=form, workflow=workflow)


def agent(request: PageRequest, id: int) -> HttpResponse:
    row, actor = get_object_or_404(Agent, id=id), request.person
    deactivate = (agents.deactivate_agent, "Deactivated. Its keys and its open work have ended.")
    no_prefix = (remove_callback_prefix, "The callback prefix is removed.")
    if response := run_button(request, id, {"deactivate": deactivate, "no-prefix": no_prefix}):
        return response
    options = {"workflow": row.workflow, "initial": {"roles": row.roles}}
    roles = bind(RolesForm, request, button="roles", **options)
    rotate = bind(RotateForm, request, button="rotate")
    address = bind(AddressForm, request, button="endpoint")
    prefix = bind(PrefixForm, request, button="prefix")
    key = secret = None
    if roles.is_valid():
        with errors_on(roles):
            change_roles(row, roles.cleaned_data["roles"], actor=actor)
            return done(request, "Saved. It holds from the agent's next call.")
    if rotate.is_valid():
        key = agents.rotate_key(id, **rotate.cleaned_data, actor=actor)
        rotate = RotateForm()
    if pressed(request) == "reactivate":
        key = agents.reactivate_agent(id, actor=actor)
        row.refresh_from_db()
    if address.is_valid():
        with errors_on(address):
            _, secret = add_endpoint(id, address.cleaned_data["webhook"], actor=actor)
            address = AddressForm()
    if prefix.is_valid():
        with errors_on(prefix):
            secret = set_callback_prefix(id, prefix.cleaned_data["callback_prefix"], actor=actor)
            if secret is None:
                return done(request, "The callback prefix is saved.")
            prefix = PrefixForm()
    return page(
        request,
        "admin/agent.html",
        agent=row,
        key=key,
        webhook_secret=secret,
        keys=queries.live_keys().filter(agent=row),
        lost_roles=lost_roles(row, current_spec(row.workflow)),
        endpoints=described(row.endpoints.filter(is_prefix=False).order_by("id")),
        prefixes=described(row.endpoints.filter(is_prefix=True)),
        prefix_form=prefix,
        roles_form=roles,
        rotate_form=rotate,
        address_form=address,
        **history_of(row.subject),
    )


@require_POST
def revoke_key(request: PageRequest, id: int, key_id: int) -> HttpResponse:
    agents.revoke_key(id, key_id, actor=request.person)
    messages.success(request, "The key is revoked.")
    return redirect("admin:agent", id)
