"""Recording a metric's values, and judging them off the request path.

It uses raw SQL, because agents record samples in bulk.
"""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.audit import record
from handoffs.actions.idempotency import Attempt
from handoffs.domain import jsontext
from handoffs.domain.callers import SYSTEM, AgentCaller
from handoffs.domain.errors import FieldError, Invalid
from handoffs.domain.payloads import suggestion
from handoffs.models import Alert
from roles_app.actions.ledger import lock_role
from roles_app.actions.sweeping import attempt
from roles_app.conduct import firing
from roles_app.conduct.acting import join_run, roles_meant
from roles_app.conduct.domain_events import OWN_EVENTS, announce_own
from roles_app.conduct.models import Sample, Standing
from roles_app.conduct.readings import MetricReader
from roles_app.conduct.requests import Recording, instant_within
from roles_app.conduct.scheduling import BATCH
from roles_app.conduct.wording import trimmed
from roles_app.gate.rulings import listed
from roles_app.queries.specs import current_spec, spec_of
from roles_app.spec import Behavior, Metric, Role, Spec

ALERT = "metric_critical"
# A period slides, so a status can change with nothing recorded.
JUDGED_EVERY = timedelta(minutes=1)
# A busy metric is judged less often, so that it takes a small share of the database's time.
SAMPLES_A_SECOND = 20_000
_CLOCK_SKEW = timedelta(minutes=5)

_COUNT = """
    INSERT INTO conduct_standing AS s (workflow, role, metric, total, first_at, judge_at)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (workflow, role, metric) DO UPDATE SET total = s.total + excluded.total,
        first_at = least(s.first_at, excluded.first_at),
        judge_at = least(s.judge_at, excluded.judge_at)"""


@transaction.atomic
def record_metric(
    request: Recording, *, actor: AgentCaller, key: str | None = None
) -> tuple[Sample, bool]:
    """The sample, and whether it is new."""
    id, workflow, spec = clock.new_id(), actor.workflow, spec_of(actor.version_id)
    subject = join_run(workflow, request.run_id, otherwise=f"sample:{id}")
    sent = Attempt(actor, "metric", key, request.model_dump(exclude_defaults=True))
    if earlier := sent.reserve(id):
        return Sample.objects.get(id=earlier), False
    role = _owner(spec, roles_meant(actor, request.role), request.metric)
    _check(role.metrics[request.metric], request)
    at, now = instant_within(request.at, ahead=_CLOCK_SKEW, words="now"), clock.now()
    sample = Sample(
        id=id,
        workflow=workflow,
        role=role.id,
        metric=request.metric,
        run_id=request.run_id,
        at=min(at, now),
        value=Decimal(1) if request.value is None else Decimal(f"{request.value:.18f}"),
        labels=jsontext.dumps(dict(sorted(request.labels.items()))) if request.labels else None,
    )
    batch = db.Batch()
    batch.insert(sample)
    data = {"id": id, "role": role.id, "metric": sample.metric}
    said = {"value": trimmed(sample.value), "labels": request.labels}
    record("metric.recorded", actor=actor, subject=subject, data=data, content=said, batch=batch)
    batch.save()
    db.query(_COUNT, [workflow, role.id, sample.metric, sample.value, sample.at, now])
    return sample, True


def _owner(spec: Spec, roles: Sequence[str], metric: str) -> Role:
    owners = [role for role in roles if metric in spec.roles[role].metrics]
    if not owners:
        known = [id for role in roles for id in spec.roles[role].metrics]
        hint = suggestion(metric, known) or " Declare it under the role's `metrics`."
        raise Invalid.one("metric", f"The spec gives {listed(roles)} no such metric.{hint}")
    if owners[1:]:
        raise Invalid.one("role", f"Several roles have this metric. Name one of: {listed(owners)}.")
    return spec.roles[owners[0]]


def _check(metric: Metric, request: Recording) -> None:
    errors = [
        FieldError(f"labels.{name}", f"No such label is declared.{suggestion(name, metric.labels)}")
        for name in request.labels
        if name not in metric.labels
    ]
    if request.value is None and metric.type != "counter":
        errors.append(FieldError("value", f"A {metric.type} needs a value."))
    elif request.value and request.value < 0 and metric.type == "counter":
        errors.append(FieldError("value", "A counter only goes up. Use a gauge for what can fall."))
    if errors:
        raise Invalid(errors)


def sample_document(sample: Sample) -> dict[str, Any]:
    return {name: getattr(sample, name) for name in ("id", "role", "metric", "run_id", "at")} | {
        "value": trimmed(sample.value),
        "labels": jsontext.Raw(sample.labels or "{}"),
    }


def judge_due_metrics() -> None:
    now = clock.now()
    due = (
        Standing.objects.filter(judge_at__lte=now).exclude(rests_until__gt=now).order_by("judge_at")
    )
    for standing in due[:BATCH]:
        # Claimed apart from the judging, so that no agent waits on this row meanwhile.
        if due.filter(id=standing.id).update(judge_at=now + JUDGED_EVERY):
            attempt(_judge, standing)


def _judge(standing: Standing) -> None:
    workflow, name = standing.workflow, standing.metric
    lock_role(workflow, f"{standing.role}\nmetrics")
    standing.refresh_from_db()
    row, about = Standing.objects.filter(id=standing.id), f"{workflow}/{standing.role}/{name}"
    role = current_spec(workflow).roles.get(standing.role)
    metric = role.metrics.get(name) if role else None
    needed = role and metric and (metric.target or any(map(_reads_metrics, role.behaviors)))
    if not (role and metric and needed):
        row.update(value=None, status=None, judge_at=None)  # until a sample or a new version
        resolve_alerts(Alert.objects.filter(key=f"{ALERT}:{about}"))
        return
    value, status, figures, _ = MetricReader(workflow, role.id, metric).read()
    if rest := figures.samples // SAMPLES_A_SECOND:
        row.update(rests_until=clock.now() + timedelta(seconds=rest))
    if (value, status) == (standing.value, standing.status):
        return
    batch, nothing = db.Batch(), firing.Occasion()
    watching = [] if role.human else filter(firing.watches_metrics, role.behaviors)
    unmet = [each for each in watching if firing.objection(workflow, role.id, each, nothing)]
    row.update(value=value, status=status)
    told = {"metric": name, "value": None if value is None else float(value), "status": status}
    for behavior in unmet:
        if not firing.objection(workflow, role.id, behavior, nothing):
            event = {"event": "metric.changed", "at": clock.now(), "facts": told}
            firing.fire_now(batch, workflow, role.id, behavior, event)
    if status != standing.status:
        data = {"metric": name, "status": status, "was": standing.status}
        subject = f"role:{workflow}/{role.id}"
        record("metric.judged", actor=SYSTEM, subject=subject, data=data, batch=batch)
        if (event_name := f"metric.{status}") in OWN_EVENTS:
            announce_own(batch, workflow, [role], event_name, told)
        if status == "critical":
            message = (
                f"In {workflow}, the metric {name} of {role.id} is past its critical threshold."
            )
            link = f"/workflows/{quote(workflow)}/roles/{quote(role.id)}/#metrics"
            raise_alert(ALERT, about=about, message=message, link=link)
        else:
            resolve_alerts(Alert.objects.filter(key=f"{ALERT}:{about}"))
    batch.save()


def _reads_metrics(behavior: Behavior) -> bool:
    return firing.METRICS in firing.names_read(behavior)
