"""The alerts that deliveries raise, each about a lane."""

from handoffs.actions.alerts import resolve_alerts
from handoffs.delivery.models import Trouble
from handoffs.domain.callers import SYSTEM
from handoffs.models import Alert

FAILING = "delivery_failing"
GONE = "endpoint_gone"
GIVEN_UP = "webhook_given_up"


def clear_trouble(lane: str, *alerts: str, actor: object = SYSTEM) -> None:
    """Ends the lane's pause, and resolves its alerts of these types."""
    Trouble.objects.filter(lane=lane).delete()
    resolve_alerts(Alert.objects.filter(key__in=[f"{type}:{lane}" for type in alerts]), actor=actor)
