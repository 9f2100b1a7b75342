"""Alerts for the managers."""

from django.db import transaction
from django.db.models import QuerySet

from handoffs import clock, db
from handoffs.actions.audit import record
from handoffs.domain.callers import SYSTEM, Person
from handoffs.domain.errors import Forbidden
from handoffs.domain.slas import MANAGERS
from handoffs.models import Alert, Notice

_RAISE = """
    INSERT INTO handoffs_alert (key, type, message, link, raised_at) VALUES (%s, %s, %s, %s, %s)
    ON CONFLICT (key) WHERE resolved_at IS NULL DO NOTHING RETURNING id"""


@transaction.atomic(savepoint=False)
def raise_alert(type: str, *, about: str, message: str, link: str = "") -> None:
    """Does nothing while an alert of this type about the same thing is open."""
    key, now = f"{type}:{about}", clock.now()
    for (id,) in db.query(_RAISE, [key, type, message, link, now]):
        Notice.objects.create(at=now, topic=Notice.Topic.ALERT, alert_id=id, teams=[MANAGERS])
        record("alert.raised", actor=SYSTEM, subject=f"alert:{id}", data={"message": message})


@transaction.atomic
def resolve_alerts(
    alerts: QuerySet[Alert], *, actor: object = SYSTEM, dismissed: bool = False
) -> None:
    for alert in alerts.filter(resolved_at=None).order_by("id").select_for_update(no_key=True):
        alert.resolved_at, alert.dismissed = clock.now(), dismissed
        alert.save(update_fields=["resolved_at", "dismissed"])
        record("alert.resolved", actor=actor, subject=f"alert:{alert.id}")


def dismiss_alert(id: int, *, actor: Person) -> None:
    """An alert whose cause remains, such as an empty team, is raised again."""
    if not actor.is_manager:
        raise Forbidden("managers_only", "Only a manager can dismiss an alert.")
    resolve_alerts(Alert.objects.filter(id=id), actor=actor, dismissed=True)
