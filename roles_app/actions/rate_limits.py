"""Counting calls against the limits of a role's policies, under the role's lock.

A call counts from when it is allowed or sent for approval, and a refusal gives its place back.
One that has waited for longer than a limit's window counts again when it is given permission.
One that waits keeps its place in line under a limit that a new version has changed.
Under a cap on a sum, the amount that a reviewer approves replaces the one that was asked for.
Whoever counts holds the current version, so `apply` either sees the call or comes before it.

It uses raw SQL, because every tool check under a limit is counted here.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.models import Run
from roles_app.actions.ledger import lock_role
from roles_app.actions.recounting import recount_run
from roles_app.gate import judge, sums
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import DENY, Meter, Ruling, Situation
from roles_app.models import Entry, Restore, Use
from roles_app.queries.checks import request_of
from roles_app.queries.owed import stated_for_debts
from roles_app.queries.restores import LIMITS_USED_UP
from roles_app.queries.specs import hold_current, spec_of
from roles_app.spec import Spec
from roles_app.spec.counters import counters_of

PRUNED_AT_ONCE = 5000

_READ = """
    SELECT coalesce(last, 0),
        (SELECT at FROM roles_app_use WHERE meter = %(meter)s AND number = last - %(most)s + 1),
        %(meter)s = ANY(ARRAY(
            SELECT meter FROM roles_app_use
            WHERE entry_id = %(entry)s AND (until IS NULL OR until > %(now)s)))
    FROM (SELECT max(number) AS last FROM roles_app_use WHERE meter = %(meter)s) numbers"""
_ADD_UP = """
    SELECT coalesce(sum(amount) FILTER (WHERE entry_id <> %(entry)s), 0),
        max(amount) FILTER (WHERE entry_id = %(entry)s AND meter = %(meter)s)
    FROM roles_app_use
    WHERE meter IN (%(meter)s, %(shared)s) AND (until IS NULL OR until > %(now)s)"""
_AHEAD = """
    SELECT count(other.id), coalesce(sum(other.amount), 0), max(own.until)
    FROM roles_app_use own JOIN roles_app_use other
        ON other.meter IN (%(meter)s, %(shared)s) AND other.entry_id <> own.entry_id
    WHERE own.meter = %(meter)s AND own.entry_id = %(entry)s
        AND (own.until IS NULL OR least(own.until, other.until) > %(now)s)
        AND (other.id < own.id OR %(blocks)s AND NOT EXISTS (
            SELECT FROM roles_app_entry e LEFT JOIN handoffs_handoff h ON h.id = e.handoff_id
            WHERE e.id = other.entry_id AND e.verdict = 'pending'
                AND (h.collected_at IS NULL OR h.void_cause IS NOT NULL)))"""
_DROP_AMOUNTS = """
    DELETE FROM roles_app_use
    WHERE entry_id = %s AND amount IS NOT NULL AND meter <> ALL(%s::text[]) RETURNING 1"""
_DROP = "DELETE FROM roles_app_use WHERE entry_id = %s RETURNING meter, number"
_CLOSE_GAP = "UPDATE roles_app_use SET number = number - 1 WHERE meter = %s AND number > %s"
_PRUNE = f"""
    DELETE FROM roles_app_use WHERE id = ANY(ARRAY(
        SELECT id FROM roles_app_use WHERE until < %s
        LIMIT {PRUNED_AT_ONCE} FOR UPDATE SKIP LOCKED)) RETURNING 1"""


def judge_and_count(
    spec: Spec, entry: Entry, call: ToolCall, *, completed: bool, batch: db.Batch | None
) -> Ruling:
    """With a batch, a call that is not denied takes its place on each meter where it has none.

    For a new call, the caller holds its version.
    """
    as_sent: list[ToolCall] = []
    if not entry._state.adding:  # judged again: on today's counts, in its run whatever it sent
        spec = hold_current(entry.workflow).spec
        as_sent = [request_of(entry, ToolCall)] if entry.owes else []
        call = call.model_copy(update={"run_id": entry.run_id})
    owed, stated = tuple(entry.owes), stated_for_debts(spec, entry, entry.owes, *as_sent, call)
    ruling = judge(spec, entry.role, call, Situation(completed=completed, owed=owed, stated=stated))
    if not ruling.meters:
        return ruling
    [[(restored,)]] = lock_role(entry.workflow, entry.role, (LIMITS_USED_UP, ()))
    now, counters = clock.now(), counters_of(spec, entry.role)
    full: dict[Meter, float | None] = {}
    uses, unchanged = [], []
    changed = _changed_since(spec, entry, call, ruling.meters)
    for meter in dict.fromkeys(ruling.meters):
        limit, counter = meter.limit, counters[meter.place]
        if counter.begun_after and limit.per == "run":
            recount_run(spec, counter, entry.run_id, meter.group)
        name = counter.meter(entry.workflow, entry.run_id, meter.group)
        params = {"meter": name, "most": limit.count, "entry": entry.id, "now": now}
        params["shared"] = counter.meter(entry.workflow, entry.run_id, None)
        until = now + timedelta(seconds=limit.seconds) if limit.seconds else None
        blocks = counter.policy.mode == "block"
        if meter in changed or (blocks and not entry._state.adding):
            full |= _fullness_ahead(meter, params | {"blocks": blocks}, now)
        if limit.sum:
            [(others, own)] = db.query(_ADD_UP, params)
            if own == meter.amount:
                unchanged.append(name)
                continue
            lowered = own is not None and meter.amount < own
            passes = not lowered and sums.exceeds(limit.sum, [others, meter.amount])
            if passes or (restored and _is_lost(meter, entry, restored)):
                full[meter] = None
            use = Use(meter=name, number=0, at=now, until=until, entry_id=entry.id)
            use.amount, use.amount_of = meter.amount, limit.sum.of
            uses.append(use)
            continue
        [(last, oldest, counted)] = db.query(_READ, params)
        if counted:
            continue
        if restored and (limit.seconds or _began_before(entry, restored)):
            oldest = max(oldest or restored, restored)
        full |= meter.fullness(oldest, now)
        uses.append(Use(meter=name, number=last + 1, at=now, until=until, entry_id=entry.id))
    if full:
        ruling = judge(spec, entry.role, call, Situation(full=full, owed=owed, stated=stated))
    if batch and ruling.verdict != DENY:
        if not entry._state.adding:
            db.query(_DROP_AMOUNTS, [entry.id, unchanged])
        for use in {use.meter: use for use in uses}.values():
            batch.insert(use)
    return ruling


def _changed_since(spec: Spec, entry: Entry, call: ToolCall, meters: Iterable[Meter]) -> set[Meter]:
    """Those whose count, limit or mode is not as in the version that first judged the call."""
    if entry._state.adding or (first := spec_of(entry.version_id)) is spec:
        return set()

    def terms(under: Spec, meter: Meter) -> tuple[object, ...]:
        counter = counters_of(under, entry.role)[meter.place]
        return counter.name, counter.limit, counter.policy.mode

    before = {terms(first, meter) for meter in judge(first, entry.role, call).meters}
    return {meter for meter in meters if terms(spec, meter) not in before}


def _fullness_ahead(
    meter: Meter, params: dict[str, Any], now: datetime
) -> dict[Meter, float | None]:
    """Whether the calls that were counted before this one leave it no room.

    Under a limit that blocks, so may later ones that have run: a looser version can have let them.
    If so, it waits until its own count has lapsed, and is then counted like a new call.
    """
    [(calls, amount, until)] = db.query(_AHEAD, params)
    if cap := meter.limit.sum:
        return {meter: None} if sums.exceeds(cap, [amount, meter.amount]) else {}
    if calls < (meter.limit.count or 0):
        return {}
    return {meter: (until - now).total_seconds() if until and meter.limit.count else None}


def _is_lost(meter: Meter, entry: Entry, restored: datetime) -> bool:
    """Whether a restore may have lost part of this sum."""
    if seconds := meter.limit.seconds:
        return clock.now() < restored + timedelta(seconds=seconds)
    return _began_before(entry, restored)


def _began_before(entry: Entry, instant: datetime) -> bool:
    run = Run.objects.filter(workflow=entry.workflow, key=entry.run_id)
    return run.filter(started_at__lte=instant).exists()


def reset_limits(*, actor: object) -> None:
    """After a restore, limits and budgets go on from the backup's counts. For an administrator."""
    with transaction.atomic():
        if Restore.objects.filter(limits_used_up=True).update(limits_used_up=False):
            record("site.limits_reset", actor=actor, subject="site")


def give_back(entry: Entry) -> None:
    hold_current(entry.workflow)  # an `apply` that is under way may be counting it
    if Use.objects.filter(entry=entry.id).exists():
        lock_role(entry.workflow, entry.role)
        # The latest first, since closing a gap renumbers all that follow it.
        for meter, number in sorted(db.query(_DROP, [entry.id]), reverse=True):
            db.query(_CLOSE_GAP, [meter, number])


def leave_other_sums(spec: Spec, entry: Entry, call: ToolCall) -> None:
    """Gives back what it counts for in any sum that these values do not add to."""
    if Use.objects.filter(entry=entry.id, amount__isnull=False).exists():
        lock_role(entry.workflow, entry.role)
        meters = judge(spec, entry.role, call.model_copy(update={"run_id": entry.run_id})).meters
        counters = counters_of(spec, entry.role) if meters else {}
        names = [counters[m.place].meter(entry.workflow, entry.run_id, m.group) for m in meters]
        db.query(_DROP_AMOUNTS, [entry.id, names])


def prune_uses() -> None:
    while len(db.query(_PRUNE, [clock.now()])) == PRUNED_AT_ONCE:
        pass
