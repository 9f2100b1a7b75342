"""Fires scheduled behaviors. Each is a row that one tick locks, fires and moves on, so once.

It uses raw SQL, because it asks every second whether anything is due.
"""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from handoffs import clock, db
from handoffs.domain import jsontext
from handoffs.models import Version
from handoffs.queries.kinds import site_calendar
from roles_app.actions.ledger import lock_role
from roles_app.actions.sweeping import attempt
from roles_app.conduct import firing
from roles_app.conduct.cron import next_occurrence, occurrences
from roles_app.conduct.events import event_of
from roles_app.conduct.models import Firing, Plan, Standing, Timer
from roles_app.queries.restores import restored_since
from roles_app.queries.specs import current, current_spec
from roles_app.spec import Behavior

MOST_CAUGHT_UP = 50
BATCH = 200

_OUTDATED = """
    SELECT w.name FROM handoffs_workflow w LEFT JOIN conduct_plan p ON p.workflow = w.name
    WHERE w.current_id IS NOT NULL
      AND (p.version_id, p.time_zone) IS DISTINCT FROM (w.current_id, %s::text)"""
_ANY_DUE = f"""
    SELECT WHERE EXISTS (SELECT FROM conduct_timer WHERE next_at <= %(now)s) OR EXISTS (
        SELECT FROM conduct_firing
        WHERE status = '{Firing.Status.SCHEDULED}' AND due_at <= %(now)s)"""


def fire_due_behaviors() -> None:
    zone = site_calendar().time_zone
    for (workflow,) in db.query(_OUTDATED, [zone]):
        attempt(_set_timers, workflow, zone)
    now = clock.now()
    if not db.query(_ANY_DUE, {"now": now}):
        return
    _each(Timer.objects.filter(next_at__lte=now).order_by("next_at"), _ring)
    waiting = Firing.objects.filter(status=Firing.Status.SCHEDULED, due_at__lte=now)
    _each(waiting.order_by("due_at"), _fire_waiting)


def _each(due: QuerySet[Any], action: Callable[[Any, db.Batch], None]) -> None:
    def fire_one(id: Any) -> None:
        for row in due.filter(pk=id).select_for_update(no_key=True, skip_locked=True):
            action(row, batch := db.Batch())
            batch.save()
            row.save()

    for id in due.values_list("pk", flat=True)[:BATCH]:
        attempt(fire_one, id)


def _set_timers(workflow: str, site_zone: str) -> None:
    lock_role(workflow, "\ntimers")
    applied, now = current(workflow), clock.now()
    plan = Plan.objects.filter(workflow=workflow).first()
    # A new schedule counts from when it was applied, though no worker ran then.
    since = Version.objects.values_list("applied_at", flat=True).get(id=applied.version_id)
    if plan and plan.version_id == applied.version_id:
        since = now
    wanted = {
        (role.id, behavior.id, schedule.cron, schedule.time_zone or site_zone)
        for role, behavior in firing.behaviors_of(applied.spec)
        if (schedule := behavior.schedule) and schedule.cron
    }
    timers = Timer.objects.filter(workflow=workflow)
    known = {(t.role, t.behavior, t.cron, t.time_zone): t.id for t in timers}
    timers.filter(id__in=[id for key, id in known.items() if key not in wanted]).delete()
    Timer.objects.bulk_create(
        Timer(
            workflow=workflow,
            role=role,
            behavior=behavior,
            cron=cron,
            time_zone=zone,
            next_at=next_occurrence(cron, zone, since),
        )
        for role, behavior, cron, zone in wanted - known.keys()
    )
    Standing.objects.filter(workflow=workflow).update(judge_at=now)
    Plan(workflow, applied.version_id, site_zone).save()


def _ring(timer: Timer, batch: db.Batch) -> None:
    workflow, role, now = timer.workflow, timer.role, clock.now()
    behavior = firing.find_behavior(current_spec(workflow), role, timer.behavior)
    if not (behavior and behavior.schedule and behavior.schedule.cron == timer.cron):
        return  # A new version has just been applied, and the next tick removes this timer.
    due = occurrences(timer.cron, timer.time_zone, timer.next_at, now, MOST_CAUGHT_UP)
    if due[0] > timer.next_at:
        missed = firing.new_firing(workflow, role, behavior, due_at=timer.next_at)
        reason = f"Handrail was down from then on, and caught up on the latest {MOST_CAUGHT_UP}."
        firing.settle(batch, missed, Firing.Status.SKIPPED, reason)
        batch.insert(missed)
    against = firing.objection(workflow, role, behavior, firing.Occasion())
    for due_at in due:
        once = jsontext.dumps([workflow, role, behavior.id, due_at])
        if Firing.objects.filter(once=once).exists():
            continue  # It fired under the schedule that this one replaced.
        made = firing.new_firing(workflow, role, behavior, due_at=due_at, once=once)
        if against:
            firing.settle(batch, made, Firing.Status.SKIPPED, against.reason)
        else:
            _deliver(batch, made, behavior)
        batch.insert(made)
    timer.next_at = next_occurrence(timer.cron, timer.time_zone, due[-1])


def _fire_waiting(waiting: Firing, batch: db.Batch) -> None:
    spec = current_spec(waiting.workflow)
    if behavior := firing.find_behavior(spec, waiting.role, waiting.behavior):
        _deliver(batch, waiting, behavior)
    else:
        firing.settle(batch, waiting, Firing.Status.SKIPPED, "The spec no longer has it.")


def _deliver(batch: db.Batch, due: Firing, behavior: Behavior) -> None:
    event = event_of(due.announcement) if due.announcement else None
    item = firing.deliver(batch, due, behavior, event)
    # What fell due between a backup and its restore may have fired in the lost database.
    item.restored = restored_since(due.due_at)
