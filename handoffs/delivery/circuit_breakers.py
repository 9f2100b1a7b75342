"""The alerts that deliveries raise, each about a destination."""

from handoffs.actions.alerts import resolve_alerts
from handoffs.delivery.models import CircuitBreaker
from handoffs.domain.callers import SYSTEM
from handoffs.models import Alert

FAILING = "delivery_failing"
GONE = "endpoint_gone"
GIVEN_UP = "webhook_given_up"


def reset_breaker(destination: str, *alerts: str, actor: object = SYSTEM) -> None:
    """Ends the destination's pause, and resolves its alerts of these types."""
    CircuitBreaker.objects.filter(destination=destination).delete()
    resolve_alerts(
        Alert.objects.filter(key__in=[f"{type}:{destination}" for type in alerts]), actor=actor
    )
