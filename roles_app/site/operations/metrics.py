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

from handoffs import clock, db
from handoffs.audit.chain import newest_seal
from handoffs.db import outages
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Handoff, LogEvent, Notice, Webhook
from handoffs.queries.site import site_state
from roles_app.site.operations import faults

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
        """Without a database, it still gives the faults and the disk."""
        found = {fault.type for fault in faults.find()}
        if faults.was_seen_lately(outages.SLOW):
            found.add(outages.SLOW.type)
        try:
            if not found & {outages.UNREACHABLE.type, outages.READ_ONLY.type}:
                now = clock.now()
                yield from (*_queues(now), *_last_hour(now), *_background(now), *_alerts())
        except Exception as error:
            if not (outage := db.report_outage(error)):
                raise
            found.add(outage.type)
        gauge = _gauge("fault", "1 while this machine sees that fault.", "type")
        for type in faults.TYPES:
            gauge.add_metric([type], type in found)
        yield gauge
        yield _gauge("disk_free_bytes", "On the data folder's disk.", value=faults.free_bytes())


def _gauge(name: str, text: str, *labels: str, value: float | None = None) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"handrail_{name}", text, value, labels or None)


def _age(now: datetime, instant: datetime | None) -> float:
    return max((now - instant).total_seconds(), 0) if instant else 0


def _alerts() -> Iterator[Metric]:
    gauge = _gauge("alerts", "Open alerts of that type.", "type")
    open_alerts = Alert.objects.filter(resolved_at=None)
    for type, count in open_alerts.values_list("type").annotate(count=Count("*")):
        gauge.add_metric([type], count)
    yield gauge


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
        "clock_skew_seconds": ("This machine's clock less the database's.", faults.clock_skew()),
        "clock_offset_seconds": ("Handrail's time less the database's.", site.clock_offset),
        "webhooks_queued": ("Webhooks that are still to be delivered.", webhooks.count()),
        "webhooks_retrying": ("Those that have failed.", webhooks.filter(tries__gt=0).count()),
        "notices_queued": (
            "Notices not yet sent on.",
            Notice.objects.filter(dispatched=False).count(),
        ),
        "alerts_open": ("Alerts for the managers.", Alert.objects.filter(resolved_at=None).count()),
        "held": ("1 while the site is held after a restore.", int(bool(site.held_since))),
        "audit_unsealed_events": (
            "Events that the chain does not cover yet.",
            LogEvent.objects.filter(id__gt=seal.last_event if seal else 0).count(),
        ),
    }
    for name, (text, value) in values.items():
        yield _gauge(name, text, value=value)
    seals = seal.number if seal else 0
    yield CounterMetricFamily("handrail_audit_seals", "Seals in the chain.", seals)
