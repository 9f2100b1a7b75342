"""The hook's command-line options."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.wire import Json

DEFAULT_TIMEOUT = 570.0  # under Claude Code's own 600 s
_LONGEST_ROLE = 100


def is_seconds(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal() and float(text) <= 1_000_000


class Options:
    def __init__(self) -> None:
        self.role: str | None = None  # the main thread's
        self.run_id: str | None = None
        self.roles: dict[str, str] = {}  # by agent type
        self.timeout = DEFAULT_TIMEOUT
        self.skip_prompts = False

    def words(self) -> list[str]:
        pairs = [("--role", self.role), ("--run-id", self.run_id)]
        pairs += [("--map", f"{name}={role}") for name, role in self.roles.items()]
        if self.timeout != DEFAULT_TIMEOUT:
            pairs.append(("--timeout", f"{self.timeout:.3f}"))
        words = [word for name, value in pairs if value for word in (name, value)]
        return words + ["--skip-prompts"] * self.skip_prompts

    @classmethod
    def parse(cls, words: list[str]) -> Options | None:
        """Reads what `words` writes. None leaves other spellings, and mistakes, to argparse."""
        options, rest = cls(), iter(words)
        for word in rest:
            if word == "--skip-prompts":
                options.skip_prompts = True
                continue
            value = next(rest, "")
            name, _, role = value.rpartition("=")
            if word == "--role" and value:
                options.role = value
            elif word == "--run-id" and value:
                options.run_id = value
            elif word == "--map" and name and role:
                options.roles[name] = role
            elif word == "--timeout" and is_seconds(value):
                options.timeout = float(value)
            else:
                return None
        return options

    def run_of(self, event: Json) -> str:
        run_id = self.run_id or os.environ.get("HANDRAIL_RUN_ID") or event.get("session_id")
        if not run_id:
            raise ValueError("The event has no session_id.")
        return str(run_id)

    def main_role(self, event: Json) -> str | None:
        """For an event of the main thread, which has a type if Claude Code got `--agent`."""
        if agent_type := event.get("agent_type"):
            return self.role_of(agent_type)
        return self.role or os.environ.get("HANDRAIL_ROLE") or None

    def role_of(self, agent_type: str) -> str:
        """The name that `handrail import` gives this agent's role, unless it is mapped."""
        if agent_type in self.roles:
            return self.roles[agent_type]
        is_id = all(c.isalnum() or c in "_.-" for c in agent_type) and agent_type[0] not in ".-"
        if is_id and len(agent_type) <= _LONGEST_ROLE:
            return agent_type
        import re
        import unicodedata

        letters = unicodedata.normalize("NFKD", agent_type).lower()
        letters = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", letters)
        kept = (c if unicodedata.category(c)[0] in "LMN" or c == "_" else " " for c in letters)
        joined = unicodedata.normalize("NFC", "-".join("".join(kept).split()))
        return joined[:_LONGEST_ROLE] or agent_type
