"""Alerts for the managers."""

from django.db import transaction
from django.db.models import QuerySet

from handoffs import clock
from handoffs.actions.audit import record
from handoffs.domain.callers import SYSTEM, Person
from handoffs.domain.errors import Forbidden
from handoffs.domain.slas import MANAGERS
from handoffs.models import Alert, Notice


@transaction.atomic(savepoint=False)
def raise_alert(type: str, *, about: str, message: str, link: str = "") -> None:
    """Does nothing while an alert of this type about the same thing is open."""
    key, now = f"{type}:{about}", clock.now()
    alert, is_new = Alert.objects.get_or_create(
        key=key,
        resolved_at=None,
        defaults={"type": type, "message": message, "link": link, "raised_at": now},
    )
    if is_new:
        Notice.objects.create(at=now, topic=Notice.Topic.ALERT, alert=alert, teams=[MANAGERS])
        record("alert.raised", actor=SYSTEM, subject=f"alert:{alert.id}", data={"message": message})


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
