"""Checks that a webhook came from Handrail, by the Standard Webhooks scheme."""

import base64
import hmac
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from handrail import values
from handrail.errors import BadWebhook, HandrailError
from handrail.results import Handoff
from handrail.wire import Json

TOLERANCE = 300


class DeliveryId(str):
    """A webhook's id. A resume under it never gives an approval a second time."""


@dataclass(frozen=True)
class Webhook:
    """News of a handoff or of work in an inbox. It is never permission to act."""

    id: str  # the same on every retry of one delivery
    type: str  # `handoff.accepted`, `inbox.brief`, ...
    handoff: Handoff | None  # None unless it is about one
    data: Json = field(repr=False)


def verify_webhook(
    body: bytes | str, headers: Mapping[str, str], secret: str | None = None
) -> Webhook:
    """Takes the body exactly as it arrived. The secret defaults to HANDRAIL_WEBHOOK_SECRET."""
    key = _key(secret or os.environ.get("HANDRAIL_WEBHOOK_SECRET", ""))
    found = {name.lower(): value for name, value in headers.items()}
    try:
        id, sent_at, signatures = (found[f"webhook-{n}"] for n in ("id", "timestamp", "signature"))
    except KeyError as missing:
        raise BadWebhook(f"The header {missing} is missing.") from None
    content = body.encode() if isinstance(body, str) else body
    signed = f"{id}.{sent_at}.".encode(errors="replace") + content
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    offered = signatures.encode(errors="replace").split()
    if not any(hmac.compare_digest(expected, signature) for signature in offered):
        raise BadWebhook("The signature is wrong. Pass the raw body and this endpoint's secret.")
    if not sent_at.isdecimal() or abs(time.time() - int(sent_at)) > TOLERANCE:
        raise BadWebhook("The timestamp is over five minutes from now: a replay, or a bad clock.")
    event = values.loads(content)
    type, data = event["type"], event["data"]
    handoff = Handoff.read(data) if type.startswith("handoff.") else None
    return Webhook(DeliveryId(id), type, handoff, values.natural(data))


def _key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.strip().removeprefix("whsec_") + "==")
    except ValueError:
        key = b""
    if not key:
        raise HandrailError(
            "Set HANDRAIL_WEBHOOK_SECRET to the second line that `handrail agent add` printed."
        )
    return key
