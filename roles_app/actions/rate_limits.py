"""Counting calls against the limits of a role's policies, under the role's lock.

A call counts from when it is allowed or sent for approval, and a refusal gives its place back.
One that has waited for longer than a limit's window counts again when it is given permission.
One that waits keeps its place in line under a limit that a new version has changed.
Under a cap on a sum, the amount that a reviewer approves replaces the one that was asked for.

It uses raw SQL, because every tool check under a limit is counted here.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db import transaction

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.domain import jsontext
from handoffs.models import Run
from roles_app.actions.ledger import lock_role
from roles_app.gate import judge, sums
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import DENY, Meter, Ruling, Situation
from roles_app.models import Entry, Restore, Use
from roles_app.queries.owed import stated_for_debts
from roles_app.queries.restores import limits_used_up_at
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec
from roles_app.spec.counters import counter_of, inherited_by
from roles_app.spec.model.tools import glob_matches, is_edit_tool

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
        max(amount) FILTER (WHERE entry_id = %(entry)s)
    FROM roles_app_use WHERE meter = %(meter)s AND (until IS NULL OR until > %(now)s)"""
_INHERITED = """
    SELECT coalesce(entry.subject, allowed.tool), sum(uses.amount)
    FROM (
        SELECT entry_id, max(amount) AS amount FROM roles_app_use
        WHERE meter = ANY(%(meters)s::text[] || %(meter)s::text) AND entry_id <> %(entry)s
            AND (until IS NULL OR until > %(now)s)
        GROUP BY entry_id HAVING NOT bool_or(meter = %(meter)s)) uses
    LEFT JOIN roles_app_entry entry ON entry.id = uses.entry_id
    LEFT JOIN roles_app_allowedcall allowed ON allowed.id = uses.entry_id
    GROUP BY 1"""
_AHEAD = """
    SELECT count(other.id), coalesce(sum(other.amount), 0), max(own.until)
    FROM roles_app_use own JOIN roles_app_use other ON other.meter = own.meter AND other.id < own.id
    WHERE own.meter = %(meter)s AND own.entry_id = %(entry)s
        AND (own.until IS NULL OR (own.until > %(now)s AND other.until > own.at))"""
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
    """With a batch, a call that is not denied takes its place on each meter where it has none."""
    if not entry._state.adding:  # a call that is judged again has its run, whatever it sent
        call = call.model_copy(update={"run_id": entry.run_id})
    owed, stated = tuple(entry.owes), stated_for_debts(spec, entry, entry.owes, call)
    ruling = judge(spec, entry.role, call, Situation(completed=completed, owed=owed, stated=stated))
    if not ruling.meters:
        return ruling
    lock_role(entry.workflow, entry.role)
    now, restored = clock.now(), limits_used_up_at()
    full: dict[Meter, float | None] = {}
    uses, unchanged = [], []
    changed = _changed_since(spec, entry, call, ruling.meters)
    for meter in dict.fromkeys(ruling.meters):
        limit = meter.limit
        name = _name_of(spec, entry, meter)
        params = {"meter": name, "most": limit.count, "entry": entry.id, "now": now}
        until = now + timedelta(seconds=limit.seconds) if limit.seconds else None
        inherited = _inherited_amounts(spec, entry, meter, params)
        if meter in changed:
            full |= _fullness_ahead(meter, params, now, inherited)
        if limit.sum:
            [(others, own)] = db.query(_ADD_UP, params)
            if own == meter.amount:
                unchanged.append(name)
                continue
            lowered = own is not None and meter.amount < own
            passes = not lowered and sums.exceeds(limit.sum, [others, *inherited, meter.amount])
            if passes or (restored and _is_lost(meter, entry, restored)):
                full[meter] = None
            use = Use(meter=name, number=0, at=now, until=until, entry_id=entry.id)
            use.amount = meter.amount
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


def _name_of(spec: Spec, entry: Entry, meter: Meter, counter: tuple[str, str] | None = None) -> str:
    """The name under which its uses are stored, in its own count unless another is given."""
    role, policy, rule, per, run_id = meter.key(entry.role, entry.run_id)
    counter = counter or counter_of(spec, role, policy, rule, per)
    group = [meter.group] if meter.limit.sum else []
    return jsontext.fingerprint([entry.workflow, role, *counter, per, run_id, *group])[:32]


def _inherited_amounts(
    spec: Spec, entry: Entry, meter: Meter, params: dict[str, Any]
) -> list[Decimal]:
    """What earlier caps counted for this one's tools. A tool whose name is erased may be one."""
    counters = inherited_by(spec, entry.role, meter.policy, meter.rule, meter.limit.slot)
    if not counters:
        return []
    policy = next(p for p in spec.roles[entry.role].policies if p.id == meter.policy)
    pattern = next(rule.pattern for rule in policy.rules if rule.id == meter.rule)
    meters = [_name_of(spec, entry, meter, counter) for counter in counters]
    return [
        amount
        for tool, amount in db.query(_INHERITED, params | {"meters": meters})
        if not tool
        or glob_matches(pattern, tool, forbids=True)
        or (is_edit_tool(tool, forbids=True) and glob_matches(pattern, "Write", forbids=True))
    ]


def _changed_since(spec: Spec, entry: Entry, call: ToolCall, meters: Iterable[Meter]) -> set[Meter]:
    """Those whose limit or mode is not as in the version that first judged the call."""
    if entry._state.adding or (first := spec_of(entry.version_id)) is spec:
        return set()

    def terms(under: Spec, meter: Meter) -> tuple[object, ...]:
        modes = (p.mode for p in under.roles[entry.role].policies if p.id == meter.policy)
        return meter.policy, meter.rule, meter.limit, *modes

    before = {terms(first, meter) for meter in judge(first, entry.role, call).meters}
    return {meter for meter in meters if terms(spec, meter) not in before}


def _fullness_ahead(
    meter: Meter, params: dict[str, Any], now: datetime, inherited: list[Decimal]
) -> dict[Meter, float | None]:
    """Whether the calls that were counted before this one leave it no room.

    If so, it waits until its own count has lapsed, and is then counted like a new call.
    """
    [(calls, amount, until)] = db.query(_AHEAD, params)
    if cap := meter.limit.sum:
        return {meter: None} if sums.exceeds(cap, [amount, *inherited, meter.amount]) else {}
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
        db.query(_DROP_AMOUNTS, [entry.id, [_name_of(spec, entry, meter) for meter in meters]])


def prune_uses() -> None:
    while len(db.query(_PRUNE, [clock.now()])) == PRUNED_AT_ONCE:
        pass
