"""The client for Handrail, where AI agents hand decisions to people."""

from importlib import import_module
from typing import TYPE_CHECKING

from handrail.errors import BadWebhook, Denied, HandrailError, Refused, Unreachable
from handrail.results import Decision, Delegation, Handoff, Verdict, Work

if TYPE_CHECKING:
    from handrail.client import AsyncHandrail, Handrail
    from handrail.webhooks import Webhook, verify_webhook
else:

    def __getattr__(name: str) -> object:
        """These are imported on first use: the hook starts once a tool call, and needs none."""
        if name not in __all__:
            raise AttributeError(f"module 'handrail' has no attribute '{name}'")
        module = "client" if name.endswith("Handrail") else "webhooks"
        return getattr(import_module(f"handrail.{module}"), name)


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
