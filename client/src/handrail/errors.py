"""What the client raises. None of these is ever permission to act."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handrail.results import Verdict


class HandrailError(Exception):
    """The base of the others. On its own, it means that something is set up wrongly."""


class Unreachable(HandrailError):
    """Handrail gave no usable answer, however often it was asked."""


class Refused(HandrailError):
    """Handrail declined a request. `code` is stable, and `errors` names each bad field."""

    def __init__(self, status: int, code: str, detail: str, errors: list[dict[str, Any]]) -> None:
        super().__init__(status, code, detail, errors)
        self.status = status
        self.code = code
        self.detail = detail
        self.errors = errors

    def __str__(self) -> str:
        return f"{self.detail} ({self.status} {self.code})"


class Denied(HandrailError):
    """A gated function did not run. Its text is written for the model."""

    def __init__(self, verdict: "Verdict") -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return self.verdict.message


class BadArguments(HandrailError):
    """A tool cannot run with these arguments. Its text is written for the model."""

    def __str__(self) -> str:
        return f"The tool did not run, because its arguments are not valid: {self.args[0]}"


class BadWebhook(HandrailError):
    """A request that Handrail did not sign, or did not sign just now."""
