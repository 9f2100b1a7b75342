"""What must follow a restore, so that nothing is done twice.

The world went on after the backup was made. What was unfinished in it may since have been decided,
resumed and paid, and nothing in the restored database can know.
"""

from collections.abc import Iterator

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from handoffs import clock, db, hooks
from handoffs.actions import routing
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.approvals import review
from handoffs.actions.audit import record
from handoffs.actions.changes import Change
from handoffs.actions.timers import schedule
from handoffs.domain.errors import Conflict
from handoffs.domain.states import ACCEPTED, MET, PENDING
from handoffs.models import Alert, Handoff, Notice, Site
from handoffs.queries.kinds import calendar_of, route_of

_BATCH = 500
_ALERT = "restored"


@transaction.atomic
def mark_restored(*, actor: object, backup_made_at: str | None = None) -> tuple[int, int]:
    """Returns how many handoffs were pending, and how many unused approvals are pending again."""
    now = clock.now()
    Site.objects.update_or_create(id=1, defaults={"held_since": now})
    counts = {PENDING: 0, ACCEPTED: 0}
    for changes in _changes(Q(status=PENDING) | Q(awaited=True)):
        for change in changes:
            counts[change.handoff.status] += 1
            _mark(change, actor)
    for hook in hooks.records:
        hook.restored(now)
    data = {
        "backup_made_at": backup_made_at,
        "pending": counts[PENDING],
        "reopened": counts[ACCEPTED],
    }
    record("site.restored", actor=actor, subject="site", data=data)
    message = (
        "Handrail was restored from a backup. The gate, deliveries and expiry are held until "
        "an administrator releases them."
    )
    raise_alert(_ALERT, about="site", message=message)
    return counts[PENDING], counts[ACCEPTED]


def _changes(which: Q) -> Iterator[list[Change]]:
    """Locked handoffs, in batches that are written once the caller has changed them."""
    ids = list(Handoff.objects.filter(which).order_by("id").values_list("id", flat=True))
    for start in range(0, len(ids), _BATCH):
        batch = db.Batch()
        rows = Handoff.objects.filter(which, id__in=ids[start : start + _BATCH]).order_by("id")
        changes = [Change(row, (), batch) for row in rows.select_for_update(no_key=True)]
        yield changes
        for change in changes:
            schedule(change.handoff)
        batch.save()


def _mark(change: Change, actor: object) -> None:
    handoff = change.handoff
    handoff.restored_at = change.now
    if handoff.status == PENDING:
        change.record("restored", actor=actor)
        if not handoff.final_at:
            return
    route = route_of(handoff).unsigned()
    if handoff.status == ACCEPTED:
        routing.reopen(change, actor=actor)
    handoff.final_at = handoff.rejection = None  # it may have been undone since the backup
    routing.set_proposal(handoff, None)
    if route.is_staged:
        routing.begin_stage(change, route, actor=actor, cause="restored")
    else:
        routing.save_route(handoff, route)
        change.notify(Notice.Topic.ARRIVAL, teams=handoff.teams)
        if handoff.sla_result == MET:
            handoff.sla_result = handoff.sla_at = handoff.sla_team = None
    # The values as sent, or a version that let the acceptance stand, may need other people.
    review(change, actor=actor)


@transaction.atomic
def release_hold(*, actor: object) -> None:
    """Ends the hold. The caller makes sure that `actor` is an administrator."""
    if not Site.objects.filter(held_since__isnull=False).exists():
        raise Conflict("not_held", "Nothing is held: the gate, deliveries and expiry are running.")
    # Otherwise all that fell due meanwhile would expire before anyone had seen it.
    for changes in _changes(Q(status=PENDING, expires_at__isnull=False)):
        for change in changes:
            handoff = change.handoff
            until = calendar_of(handoff).add(change.now, settings.GRACE_SECONDS)
            if handoff.restored_at and handoff.expires_at and handoff.expires_at < until:
                handoff.expires_at = until
                change.record("grace_given", actor=actor, until=until)
    Site.objects.update(held_since=None)
    record("site.released", actor=actor, subject="site")
    resolve_alerts(Alert.objects.filter(type=_ALERT), actor=actor)
