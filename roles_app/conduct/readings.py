"""A metric's figures, computed from its samples.

It uses raw SQL, because these reports take percentiles over every sample.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from handoffs import clock, db
from handoffs.domain import jsontext
from roles_app.conduct.models import Standing
from roles_app.conduct.targets import Status, badness, judged_percentile, status_of
from roles_app.conduct.wording import trimmed
from roles_app.spec import Metric

USUAL_PERIOD = 30 * 86_400
PERCENTILES = (5, 50, 90, 95, 99)
MOST_LABEL_SETS = 50

_OWN = """
    FROM conduct_sample WHERE workflow = %(workflow)s AND role = %(role)s AND metric = %(metric)s
      AND at > %(since)s AND at <= %(until)s"""
_GROUPINGS = {
    "all": "0",
    "labels": "labels",
    "time": "width_bucket(at - interval '1 microsecond', %(starts)s::timestamptz[])",
}
_LATEST = "(array_agg(value ORDER BY at DESC, id DESC))[1]"
# By nearest rank. A double may lie just above its fraction, which would pick the next value, so
# each is taken a little low: too little to change a rank among fewer than ten billion samples.
_FRACTIONS = [p / 100 - 1e-12 for p in PERCENTILES]
_RANKED = f"percentile_disc(ARRAY{_FRACTIONS}::float8[]) WITHIN GROUP (ORDER BY value)"
_BUCKETS = f"""
    SELECT width_bucket(-value, %(bounds)s::numeric[]), count(*) {_OWN} GROUP BY 1"""


class Figures(NamedTuple):
    samples: int = 0
    sum: Decimal = Decimal(0)
    min: Decimal | None = None
    max: Decimal | None = None
    latest: Decimal | None = None  # of a gauge, though not over time
    percentiles: dict[int, Decimal] = {}  # of a histogram or a summary

    @property
    def mean(self) -> Decimal | None:
        return trimmed(self.sum / self.samples) if self.samples else None


class Reading(NamedTuple):
    value: Decimal | None
    status: Status
    overall: Figures
    total: Decimal | None  # of a counter, since it began


class MetricReader:
    """Reads one metric of one role, over its target's period."""

    def __init__(self, workflow: str, role: str, metric: Metric) -> None:
        self.metric, self.target, self.now = metric, metric.target, clock.now()
        self.own = {"workflow": workflow, "role": role, "metric": metric.id}
        self.declared_period = metric.target and metric.target.period
        self.period = self.declared_period or USUAL_PERIOD
        self.since = self.now - timedelta(seconds=self.period)

    def read(self) -> Reading:
        overall = self._figures("all").get(0, Figures())
        value, standing = self.headline(overall), Standing.objects.filter(**self.own).first()
        if standing is None:
            return Reading(None, "no-data", overall, None)
        if self.metric.type != "counter":
            if (target := self.target) and self.metric.type == "gauge" and self.metric.labels:
                latest = (each.latest for each in self._figures("labels").values())
                values = [each for each in latest if each is not None]
                value = max(values, key=lambda each: badness(target, each), default=None)
            return Reading(value, status_of(self.target, value), overall, None)
        total = trimmed(standing.total)
        value = overall.sum if self.declared_period else total
        status = status_of(self.target, value)
        # A count that has not had a whole period to reach its target has not missed it.
        young = standing.first_at > self.since or not self.declared_period
        if self.target and "<" not in self.target.operator and status != "met":
            status = "collecting" if young and value <= self.target.value else status
        return Reading(value, status, overall, total)

    def headline(self, figures: Figures) -> Decimal | None:
        """The one number that stands for some samples."""
        if self.metric.type == "counter":
            return figures.sum
        if self.metric.type == "gauge":
            return figures.latest
        return figures.percentiles.get(judged_percentile(self.target))

    def by_labels(self) -> list[tuple[dict[str, str], Figures]]:
        """Those with the most samples. Erased labels, and none, count as one empty set."""
        found = self._figures("labels", most=MOST_LABEL_SETS) if self.metric.labels else {}
        return [(jsontext.loads(labels or "{}"), figures) for labels, figures in found.items()]

    def over_time(self, starts: Sequence[datetime]) -> list[Figures]:
        """For each span from one start to the next, and from the last until now."""
        found = self._figures("time", since=starts[0], starts=list(starts))
        return [found.get(number, Figures()) for number in range(1, len(starts) + 1)]

    def buckets(self) -> list[tuple[Decimal | None, int]]:
        """How many values lie above the bound before, and at or below each. None is the rest."""
        if self.metric.type != "histogram" or not self.metric.buckets:
            return []
        # Negated, because width_bucket includes lower bounds.
        bounds = self.metric.buckets
        params = self._params(bounds=[-b for b in reversed(bounds)])
        counts: dict[int, int] = dict(db.query(_BUCKETS, params))
        uppers: list[Decimal | None] = [*map(trimmed, bounds), None]
        return [(upper, counts.get(len(bounds) - n, 0)) for n, upper in enumerate(uppers)]

    def _params(self, **more: Any) -> dict[str, Any]:
        return {**self.own, "since": self.since, "until": self.now, **more}

    def _figures(self, by: str, most: int | None = None, **more: Any) -> dict[Any, Figures]:
        type = self.metric.type
        latest = _LATEST if type == "gauge" and by != "time" else "NULL::numeric"
        ranking = _RANKED if type in ("histogram", "summary") else "NULL::numeric[]"
        sql = f"""
            SELECT {_GROUPINGS[by]} AS key, count(*), {ranking},
                sum(value), min(value), max(value), {latest}
            {_OWN} GROUP BY 1 ORDER BY count DESC, key LIMIT %(most)s::integer"""
        found = {}
        for key, count, ranked, *numbers in db.query(sql, self._params(most=most, **more)):
            total, least, greatest, last = (n if n is None else trimmed(n) for n in numbers)
            percentiles = dict(zip(PERCENTILES, map(trimmed, ranked or ()), strict=False))
            found[key] = Figures(count, total or Decimal(0), least, greatest, last, percentiles)
        return found


def metric_document(workflow: str, role: str, metric: Metric, *, labelled: bool) -> dict[str, Any]:
    """Agents wrote the labels, so they are left out unless `labelled`."""
    reader = MetricReader(workflow, role, metric)
    reading = reader.read()
    return {
        "workflow": workflow,
        "role": role,
        "metric": metric.id,
        "name": metric.name,
        "type": metric.type,
        "unit": metric.unit,
        "target": metric.target,
        "period": reader.period,
        "status": reading.status,
        "value": reading.value,
        "total": reading.total,
        **_figures_document(reading.overall),
        "buckets": [{"up_to": bound, "count": count} for bound, count in reader.buckets()],
        "series": [
            {"labels": labels, "value": reader.headline(figures), **_figures_document(figures)}
            for labels, figures in (reader.by_labels() if labelled else ())
        ],
    }


def _figures_document(figures: Figures) -> dict[str, Any]:
    return {
        "count": figures.samples,
        **{name: getattr(figures, name) for name in ("sum", "min", "max", "mean")},
        "percentiles": {f"p{p}": value for p, value in figures.percentiles.items()},
    }
