"""A role's metrics as the tables from which static/js/charts.js draws."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.utils import timezone

from handoffs import clock
from roles_app.conduct import wording
from roles_app.conduct.readings import Figures, MetricReader
from roles_app.conduct.targets import is_floor, judged_percentile
from roles_app.spec import Metric


class Range(NamedTuple):
    label: str
    step: timedelta
    steps: int


RANGES = {
    "hour": Range("1 hour", timedelta(minutes=5), 12),
    "day": Range("24 hours", timedelta(hours=2), 12),
    "fortnight": Range("14 days", timedelta(days=1), 14),
    "quarter": Range("13 weeks", timedelta(weeks=1), 13),
}
USUAL_RANGE = "fortnight"
_STATUSES = {
    "no-target": ("No target", ""),
    "no-data": ("No values", ""),
    "collecting": ("Still counting", "info"),
    "met": ("On target", "ok"),
    "missed": ("Off target", "warn"),
    "warning": ("Warning", "warn"),
    "critical": ("Critical", "danger"),
}
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC).replace(tzinfo=None)


def figure(value: Decimal | int | None) -> str:
    """Two decimal places, or three digits of a small number."""
    if value is None:
        return "–"
    value = Decimal(value)
    return f"{wording.trimmed(Decimal(f'{value:.2f}' if abs(value) >= 1 else f'{value:.3g}')):,f}"


def starts_of(chosen: Range) -> list[datetime]:
    """On the reader's clock, so that a day runs from midnight to midnight."""
    now = timezone.localtime(clock.now())
    last = now - (now.replace(tzinfo=None) - _A_MONDAY) % chosen.step
    # Across a clock change two of these can be one instant, or out of order.
    return sorted({(last - n * chosen.step).astimezone(UTC) for n in range(chosen.steps)})


def metric_panel(
    workflow: str, role: str, metric: Metric, chosen: Range, *, labelled: bool
) -> dict[str, Any]:
    reader, starts = MetricReader(workflow, role, metric), starts_of(chosen)
    reading, history = reader.read(), reader.over_time(starts)
    buckets, target = reader.buckets(), metric.target
    # A counter's target is for its whole period, so it is no line through one step's count.
    aim = [figure(target.value)] if target and metric.type != "counter" else []
    return {
        "metric": metric,
        "value": figure(reading.value),
        "measure": _measure(reader),
        "status": _STATUSES[reading.status],
        "target": wording.metric_target(metric),
        "thresholds": [
            (name, "below" if is_floor(target, level) else "above", figure(level))
            for name in ("warning", "critical")
            if target and (level := getattr(target, f"{name}_threshold")) is not None
        ],
        "details": _details(reading.overall),
        "columns": list(_columns(reader, Figures())),
        "has_aim": bool(aim),
        "has_history": any(figures.samples for figures in history),
        "history": [
            (_step_name(start, chosen), [*map(figure, _columns(reader, figures).values()), *aim])
            for start, figures in zip(starts, history, strict=True)
        ],
        "buckets": [
            (f"Up to {figure(bound)}" if bound is not None else "More", count)
            for bound, count in (buckets if reading.overall.samples else ())
        ],
        "series": [
            (list(labels.items()), figure(reader.headline(figures)), figures.samples)
            for labels, figures in (reader.by_labels() if labelled else ())
        ],
    }


def _measure(reader: MetricReader) -> str:
    metric, period = reader.metric, f"in the last {wording.span(reader.period)}"
    if metric.type == "counter":
        return f"Sum {period}" if reader.declared_period else "Sum since it began"
    if metric.type == "gauge":
        return "Worst of the latest values" if metric.labels and metric.target else "Latest value"
    return f"{judged_percentile(metric.target)}th percentile {period}"


def _columns(reader: MetricReader, figures: Figures) -> dict[str, Decimal | None]:
    if reader.metric.type == "counter":
        return {"Sum": figures.sum}
    if reader.metric.type == "gauge":
        return {"Mean": figures.mean}
    shown = dict.fromkeys([judged_percentile(reader.target), 50])
    return {f"p{p}": figures.percentiles.get(p) for p in shown}


def _details(figures: Figures) -> list[tuple[str, str]]:
    if not figures.percentiles:
        return []
    ranked = [(f"p{p}", figures.percentiles[p]) for p in (50, 90, 95, 99)]
    pairs: list[tuple[str, Decimal | int | None]] = [("Values", figures.samples), *ranked]
    return [(name, figure(value)) for name, value in (*pairs, ("Max", figures.max))]


def _step_name(start: datetime, chosen: Range) -> str:
    local = timezone.localtime(start)
    return f"{local.day} {local:%b}" if chosen.step.days else f"{local:%H:%M}"
