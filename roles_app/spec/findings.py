"""What `check` has to say about a spec."""

from collections.abc import Collection
from typing import Literal

import msgspec

from handoffs.domain.payloads import suggestion

MOST_FINDINGS = 500
MOST_SUGGESTIONS = 50
LONGEST_MESSAGE = 700

Level = Literal["error", "warning"]


def visible(message: str) -> str:
    """Spells out control characters, for text from a file or an agent that goes to a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)


class Finding(msgspec.Struct, frozen=True):
    """An error blocks `apply`. The message gives the cause, then the fix."""

    level: Level
    code: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.line}: {self.level}: {self.message} [{self.code}]"


class Unreadable(ValueError):
    """The text is no spec at all, so nothing can be compiled from it."""

    def __init__(self, code: str, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")
        self.code, self.line, self.message = code, line, message


class Findings:
    """Collects findings, each once. Errors and warnings are capped apart, so none hides another."""

    def __init__(self) -> None:
        self._found: dict[Level, dict[Finding, None]] = {"error": {}, "warning": {}}
        self._suggested = 0

    def error(self, code: str, line: int, message: str) -> None:
        self.add("error", code, line, message)

    def warning(self, code: str, line: int, message: str) -> None:
        self.add("warning", code, line, message)

    def add(self, level: Level, code: str, line: int, message: str) -> None:
        kept = self._found[level]
        if len(kept) > MOST_FINDINGS:
            return
        if len(kept) == MOST_FINDINGS:
            code, message = "too-many", f"There are more {level}s. Mend these and check again."
        if len(message) > LONGEST_MESSAGE:
            half = LONGEST_MESSAGE // 2
            message = f"{message[:half]}…{message[-half:]}"
        kept[Finding(level, code, line, visible(message))] = None

    def hint(self, word: str, known: Collection[str]) -> str:
        """The nearest known name. Each search reads all of them, so there are only so many."""
        self._suggested += 1
        if self._suggested > MOST_SUGGESTIONS:
            return ""
        for name in known:
            if name.casefold() == word.casefold():
                return f" Did you mean '{name}'?"
        return suggestion(word, list(known)[:2000])

    @property
    def failed(self) -> bool:
        return bool(self._found["error"])

    def in_order(self) -> tuple[Finding, ...]:
        found = [*self._found["error"], *self._found["warning"]]
        return tuple(sorted(found, key=lambda finding: finding.line))
