"""The client for Handrail, where AI agents hand decisions to people."""

# Claude Code starts the hook for every tool call, so nothing is imported until it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.client import AsyncHandrail, Handrail
    from handrail.errors import (
        BadArguments,
        BadWebhook,
        Denied,
        HandrailError,
        Refused,
        Unreachable,
    )
    from handrail.questions import ReviewerQuestion
    from handrail.results import Decision, Delegation, Handoff, Verdict, Work
    from handrail.webhooks import Webhook, verify_webhook
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            from importlib import import_module

            for module in ("errors", "results", "client", "webhooks"):
                if found := getattr(import_module(f"handrail.{module}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'handrail' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AsyncHandrail",
    "BadArguments",
    "BadWebhook",
    "Decision",
    "Delegation",
    "Denied",
    "Handoff",
    "Handrail",
    "HandrailError",
    "Refused",
    "ReviewerQuestion",
    "Unreachable",
    "Verdict",
    "Webhook",
    "Work",
    "verify_webhook",
]
