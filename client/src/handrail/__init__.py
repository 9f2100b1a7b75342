"""The client for Handrail, where AI agents hand decisions to people."""

from handrail.client import AsyncHandrail, Handrail
from handrail.errors import BadWebhook, Denied, HandrailError, Refused, Unreachable
from handrail.results import Decision, Delegation, Handoff, Verdict, Work
from handrail.webhooks import Webhook, verify_webhook

__all__ = [
    "AsyncHandrail",
    "BadWebhook",
    "Decision",
    "Delegation",
    "Denied",
    "Handoff",
    "Handrail",
    "HandrailError",
    "Refused",
    "Unreachable",
    "Verdict",
    "Webhook",
    "Work",
    "verify_webhook",
]
