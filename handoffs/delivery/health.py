"""How deliveries are doing, for `doctor` and for pages that say what was sent."""

from datetime import timedelta
from typing import NamedTuple

from django.conf import settings

from handoffs import clock
from handoffs.delivery.models import MAIL, Channel, CircuitBreaker, endpoint_destination
from handoffs.models import Endpoint, Notice
from handoffs.queries.site import site_state

LATE = timedelta(minutes=1)
HELD = "Nothing is sent until an administrator releases the hold after the restore."


class Finding(NamedTuple):
    topic: str
    ok: bool
    message: str


def delay(destination: str = "") -> str:
    """Why a message that is queued now has to wait. Empty if nothing is known to be wrong."""
    if site_state().held_since:
        return HELD
    if breaker := CircuitBreaker.objects.filter(destination=destination, outages__gt=0).first():
        return f"The last attempt to send failed. {breaker.detail}"
    return ""


def findings() -> list[Finding]:
    """Reads the settings and the database. It calls no mail server or endpoint."""
    breakers = {breaker.destination: breaker.detail for breaker in CircuitBreaker.objects.all()}
    found = [_mail(breakers.get(MAIL))]
    in_use = Endpoint.objects.filter(disabled_at=None, agent__is_active=True)
    for endpoint in in_use.select_related("agent"):
        if detail := breakers.get(endpoint_destination(endpoint.id)):
            message = f"The endpoint of the agent {endpoint.agent.name} is failing. {detail}"
            found.append(Finding("webhooks", False, message))
    for channel in Channel.objects.all():
        if detail := breakers.get(channel.destination):
            message = f"The channel {channel.name} of the team {channel.team} is failing. {detail}"
            found.append(Finding("chat", False, message))
    if site_state().held_since:
        found.append(Finding("deliveries", False, HELD))
    oldest = Notice.objects.filter(dispatched=False).order_by("id").first()
    if oldest and clock.now() - oldest.at > LATE:
        message = "Notices are waiting. Check that the workers, beat and Redis are running."
        found.append(Finding("notices", False, message))
    return found


def _mail(breaker: str | None) -> Finding:
    if not settings.MAIL_CONFIGURED:
        message = (
            "No mail server is set up, so notices show in the app only."
            " Set HANDRAIL_SMTP_HOST and HANDRAIL_MAIL_FROM to send mail."
        )
        return Finding("mail", False, message)
    server = f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"
    if breaker:
        return Finding("mail", False, f"Mail through {server} is failing. {breaker}")
    return Finding("mail", True, f"Mail goes through {server}.")
