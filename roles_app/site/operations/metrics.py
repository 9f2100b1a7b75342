"""`/metrics`, for Prometheus. All but the request figures are read from the database."""

import hmac
import os
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.views.decorators.http import require_safe
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from handoffs import clock
from handoffs.audit.chain import newest_seal
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Event, Handoff, Notice, Webhook
from handoffs.queries.site import site_state

_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@login_not_required
@require_safe
def view(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponseNotFound("Set HANDRAIL_METRICS_TOKEN to turn metrics on.\n", _TEXT)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    matches = hmac.compare_digest(token.strip().encode(), settings.METRICS_TOKEN.encode())
    if scheme.lower() != "bearer" or not matches:
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse("Send the metrics token.\n", _TEXT, 401, headers=challenge)
    requests = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(requests := CollectorRegistry())
    return HttpResponse(generate_latest(_Database()) + generate_latest(requests), _TEXT)


class _Database(Collector):
    def collect(self) -> Iterator[Metric]:
        now = clock.now()
        yield from _queues(now)
        yield from _last_hour(now)
        yield from _background(now)


def _gauge(name: str, text: str, *labels: str, value: float | None = None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"handrail_{name}", text, value, labels or None)


def _age(now: datetime, instant: datetime | None) -> float:
    return max((now - instant).total_seconds(), 0) if instant else 0


def _queues(now: datetime) -> Iterator[Metric]:
    by = ("workflow", "team")
    pending = _gauge("handoffs_pending", "Handoffs that wait for a person.", *by)
    at_risk = _gauge("handoffs_at_risk", "Pending, past the warning and not yet due.", *by)
    breached = _gauge("handoffs_breached", "Pending and past the deadline.", *by)
    oldest = _gauge("oldest_pending_seconds", "The age of the oldest pending handoff.", *by)
    rows = Handoff.objects.filter(status=PENDING).values_list(*by)
    for *labels, count, risky, late, first in rows.annotate(
        count=Count("*"),
        risky=Count("id", filter=Q(warn_at__lte=now, due_at__gt=now)),
        late=Count("id", filter=Q(due_at__lte=now)),
        first=Min("opened_at"),
    ):
        pending.add_metric(labels, count)
        at_risk.add_metric(labels, risky)
        breached.add_metric(labels, late)
        oldest.add_metric(labels, _age(now, first))
    yield from (pending, at_risk, breached, oldest)
    awaited = Handoff.objects.filter(awaited=True).count()
    yield _gauge("handoffs_unresumed", "Accepted, and not yet resumed.", value=awaited)


def _last_hour(now: datetime) -> Iterator[Metric]:
    since = now - timedelta(hours=1)
    for name, text, column, labels in (
        ("opened", "Handoffs opened", "opened_at", ["workflow"]),
        ("ended", "Handoffs ended", "ended_at", ["workflow", "status"]),
        ("sla", "Deadlines met and breached", "sla_at", ["workflow", "sla_result"]),
    ):
        gauge = _gauge(f"{name}_last_hour", f"{text} in the last hour.", *labels)
        recent = Handoff.objects.filter(**{f"{column}__gte": since})
        for *values, count in recent.values_list(*labels).annotate(count=Count("*")):
            gauge.add_metric(values, count)
        yield gauge


def _background(now: datetime) -> Iterator[Metric]:
    site, seal = site_state(), newest_seal()
    webhooks = Webhook.objects.filter(next_at__isnull=False)
    values = {
        "sweep_age_seconds": (
            "Time since the last sweep.",
            _age(now, site.swept_at) if site.swept_at else float("inf"),
        ),
        "sweep_lag_seconds": (
            "How late the most overdue timer is.",
            _age(now, Handoff.objects.aggregate(first=Min("next_at"))["first"]),
        ),
        "webhooks_queued": ("Webhooks that are still to be delivered.", webhooks.count()),
        "webhooks_retrying": ("Those that have failed.", webhooks.filter(tries__gt=0).count()),
        "notices_queued": (
            "Notices not yet sent on.",
            Notice.objects.filter(dispatched=False).count(),
        ),
        "alerts_open": ("Alerts for the managers.", Alert.objects.filter(resolved_at=None).count()),
        "held": ("1 while a restore holds deliveries and expiry.", int(bool(site.held_since))),
        "audit_unsealed_events": (
            "Events that the chain does not cover yet.",
            Event.objects.filter(id__gt=seal.last_event if seal else 0).count(),
        ),
    }
    for name, (text, value) in values.items():
        yield _gauge(name, text, value=value)
    seals = seal.number if seal else 0
    yield CounterMetricFamily("handrail_audit_seals", "Seals in the chain.", seals)
