"""Webhook endpoints, what was sent to them, and each attempt."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

import msgspec
from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from handoffs.account_actions.endpoints import (
    delete_endpoint,
    label_of,
    move_endpoint,
    rotate_secret,
)
from handoffs.delivery import endpoints as delivery
from handoffs.delivery.models import CircuitBreaker, endpoint_destination
from handoffs.encryption import readable
from handoffs.models import Endpoint, Webhook
from handoffs.pages.access import PageRequest
from handoffs.pages.forms import Form, bind, errors_on, page, report_queued
from handoffs.queries.handoffs import can_see
from roles_app.pages.admin.buttons import done, pressed

_PAGE = 25


class AddressForm(Form):
    webhook = forms.CharField(label="Address", widget=forms.URLInput)


class ListForm(Form):
    before = forms.UUIDField(required=False)
    undelivered = forms.BooleanField(required=False)


class Described(NamedTuple):
    endpoint: Endpoint
    label: str
    breaker: CircuitBreaker | None


def described(endpoints: Iterable[Endpoint]) -> list[Described]:
    breakers = CircuitBreaker.objects.in_bulk()
    return [
        Described(row, label_of(row), breakers.get(endpoint_destination(row.id)))
        for row in endpoints
    ]


def every_endpoint(request: PageRequest) -> HttpResponse:
    rows = Endpoint.objects.select_related("agent").order_by("agent__name", "id")
    return page(request, "admin/endpoints.html", endpoints=described(rows))


def _run_button(request: PageRequest, id: int) -> HttpResponse | None:
    match pressed(request):
        case "enable":
            delivery.enable_endpoint(id, actor=request.person)
            return done(request, "Enabled.")
        case "disable":
            delivery.disable_endpoint(id, actor=request.person)
            return done(request, "Disabled. Nothing is sent to it.")
        case "redeliver":
            if count := delivery.redeliver_failed(id, actor=request.person):
                what = f"{count:,} failed webhooks are" if count > 1 else "1 failed webhook is"
                report_queued(request, what)
            else:
                messages.info(request, "There is no failed webhook to send again.")
            return redirect(request.path)
        case "delete":
            delete_endpoint(id, actor=request.person)
            messages.success(request, "The endpoint and its webhooks are deleted.")
            return redirect("admin:endpoints")
    return None


def endpoint(request: PageRequest, id: int) -> HttpResponse:
    row = get_object_or_404(Endpoint, id=id)
    if response := _run_button(request, id):
        return response
    secret = rotate_secret(id, actor=request.person) if pressed(request) == "rotate" else None
    form = bind(AddressForm, request, button="move", initial={"webhook": readable(row.url)})
    if form.is_valid():
        with errors_on(form):
            move_endpoint(id, form.cleaned_data["webhook"], actor=request.person)
            return done(request, "The address is saved.")
    asked = ListForm(request.GET)
    wanted = asked.cleaned_data if asked.is_valid() else {}
    sent = row.webhooks.defer("body").order_by("-id").prefetch_related("attempts")
    if wanted.get("before"):
        sent = sent.filter(id__lt=wanted["before"])
    if wanted.get("undelivered"):
        sent = sent.filter(delivered_at=None)
    found = list(sent[: _PAGE + 1])
    return page(
        request,
        "admin/endpoint.html",
        **described([row])[0]._asdict(),
        form=form,
        webhook_secret=secret,
        webhooks=found[:_PAGE],
        undelivered=wanted.get("undelivered"),
        older=found[_PAGE - 1].id if len(found) > _PAGE else None,
    )


def webhook(request: PageRequest, id: int, webhook_id: UUID) -> HttpResponse:
    target = get_object_or_404(Endpoint, id=id)
    row = get_object_or_404(Webhook, id=webhook_id, endpoint=target)
    if request.method == "POST":
        delivery.redeliver(row.id, actor=request.person)
        report_queued(request, "The webhook, with the same id, is")
        return redirect("admin:webhook", id, row.id)
    # The body holds a payload, and so may the receiver's answer.
    readable = can_see(request.person, row.handoff) if row.handoff else request.person.is_manager
    return page(
        request,
        "admin/webhook.html",
        webhook=row,
        label=label_of(target),
        attempts=row.attempts.order_by("-id")[:200],
        readable=readable,
        body=msgspec.json.format(row.body) if readable and row.body else "",
    )
