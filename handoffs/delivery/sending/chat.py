"""Posting to Slack, Teams and the other services that Apprise knows."""

import logging
import re
from typing import Any

from django.conf import settings

from handoffs.delivery.sending.retries import Outcome, timed_out

THREADS = 1024  # at most: they are made as they are needed
_STATUS = re.compile(r"\berror=(\d{3})\b")
_TEAMS = re.compile(r"(?i)(?P<start>workflows?://(?P<host>[^/:?]+)[^?]*)(\?(?P<query>.*))?")


def service_for(address: str) -> Any:
    """Apprise's plugin for an address, or None if it has none."""
    import apprise  # it takes a second and 20 MB, which a site with no channel need not pay

    # Apprise tells why a send failed only in its log, whose lines can quote the address. So the
    # lines are made, for `send` to take the status from, and go no further.
    log = logging.getLogger("apprise")
    log.propagate = False
    log.setLevel(logging.WARNING)
    asset = apprise.AppriseAsset(
        app_id="Handrail",
        app_desc="Handrail",
        app_url=settings.BASE_URL,
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        interpret_emojis=False,
        async_mode=False,
    )
    return apprise.Apprise.instantiate(_with_todays_teams_path(address), asset=asset)


def _with_todays_teams_path(address: str) -> str:
    """Apprise builds the path of Azure Logic Apps, which Teams' webhooks have moved from."""
    found = _TEAMS.fullmatch(address)
    if not found or found["host"].lower().endswith(".logic.azure.com"):
        return address
    return f"{found['start']}?pa=yes&{found['query'] or ''}"  # a later `pa` of their own wins


def _add_fallback(slack: Any, text: str) -> None:
    """Slack shows it in a phone's notification. Apprise has no option for it."""
    post = slack._send

    def post_with_fallback(url: str, payload: dict[str, Any], **options: Any) -> Any:
        for attachment in payload.get("attachments", ()):
            attachment["fallback"] = text
        return post(url, payload, **options)

    slack._send = post_with_fallback


def send(address: str, *, title: str, text: str, markdown: str) -> Outcome:
    from apprise import Apprise, AppriseResultStatus, NotifyFormat, OverflowMode
    from apprise.apprise import set_pool_size

    set_pool_size(THREADS)  # or a few dozen slow channels would hold up the rest
    if (service := service_for(address)) is None:
        return Outcome("Apprise does not accept this address. Add the channel again.")
    if service.overflow_mode == OverflowMode.UPSTREAM:  # the service would refuse it at every try
        service.overflow_mode = OverflowMode.TRUNCATE
    # Apprise's own limits are 4 s. Just past ours, they only end a thread that was given up on.
    service.socket_connect_timeout = service.socket_read_timeout = settings.DELIVERY_SECONDS + 1
    if service.service_name == "Slack":
        _add_fallback(service, title)
    # Given text for a service that takes none, Apprise would escape the dots in our links.
    takes_text = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT
    result = Apprise(service, asset=service.asset).notify(
        title=title,
        body=text if takes_text else markdown,
        body_format=NotifyFormat.TEXT if takes_text else NotifyFormat.MARKDOWN,
        timeout=settings.DELIVERY_SECONDS,
    )
    if result:
        return Outcome("Delivered.", ok=True)
    if result.status == AppriseResultStatus.TIMEOUT:
        return timed_out(settings.DELIVERY_SECONDS)
    if found := _STATUS.search(" ".join(entry.message for entry in result.logs())):
        return Outcome(f"It answered {found[1]}.", status=int(found[1]), outage=True)
    return Outcome("The service could not be reached, or refused the message.", outage=True)
