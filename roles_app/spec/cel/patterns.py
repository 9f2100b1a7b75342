"""`matches()`, on RE2 as CEL specifies. The CEL library would compile the pattern at every call."""

from collections.abc import Callable
from typing import Any

import re2

from roles_app.spec.cel.values import Budget, Unknown, as_seen, mismatch

_OPTIONS = re2.Options()
_OPTIONS.log_errors, _OPTIONS.never_capture = False, True


def matcher() -> Callable[[Any, Any, Budget], bool]:
    """For one pattern that is written in a condition. It is compiled when it is first needed."""
    compiled: list[Any] = []

    def matches(text: Any, pattern: Any, budget: Budget) -> bool:
        _require_text(text, pattern)
        budget.spend(20 + 3 * (len(text) >> 6))
        if not compiled:
            compiled[:] = _compile(pattern)
        return _search(text, *compiled)

    return matches


def matches_sent(text: Any, pattern: Any, budget: Budget) -> bool:
    """A pattern that comes from the call may be built to be slow, or to take much memory."""
    _require_text(text, pattern)
    budget.spend(20 + (len(text) + 50) * len(pattern))
    compiled = _compile(pattern)
    re2.purge()  # its cache would keep them
    return _search(text, *compiled)


def _require_text(text: Any, pattern: Any) -> None:
    if type(text) is not str or type(pattern) is not str:
        raise mismatch("matches", text, pattern)


def _compile(pattern: str) -> list[Any]:
    """As written, and in any letter case. On bytes, which are quicker to search than text."""
    try:
        return [re2.compile(f"{flag}{pattern}".encode(), _OPTIONS) for flag in ("", "(?i)")]
    except re2.error:
        raise Unknown("fails in 'matches': its pattern is not a valid regular expression") from None


def _search(text: str, exact: Any, loose: Any) -> bool:
    if exact.search(text.encode()):
        return True
    seen = as_seen(text)
    if any(loose.search(each.encode()) for each in {seen, seen.strip()}):
        raise Unknown("matches only if letter case and spacing are ignored")
    return False
