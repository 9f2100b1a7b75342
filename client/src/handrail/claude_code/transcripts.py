"""What Claude Code's own files say about a sub-agent, where its hook events say nothing.

Their format is not documented, so a file that is missing or unreadable counts as empty.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from handrail.wire import Json

_ID = re.compile(r"[\w@-]+")
_COUNTED = ("input_tokens", "cache_creation_input_tokens", "output_tokens")


def _lines(path: Path | None) -> Iterator[Json]:
    if path:
        with suppress(OSError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError):
                    yield json.loads(line)


class Transcript:
    def __init__(self, event: Json, agent_id: str) -> None:
        self._meta = self._messages = None
        if (main := event.get("transcript_path")) and _ID.fullmatch(agent_id):
            folder = Path(main).with_suffix("") / "subagents"
            self._meta = next(folder.rglob(f"agent-{agent_id}.meta.json"), None)
        if self._meta:
            self._messages = self._meta.with_name(f"agent-{agent_id}.jsonl")
        self._agent_id = agent_id

    def origin(self) -> Json:
        """Has `toolUseId` if a spawn started it, and `parentAgentId` if a sub-agent did."""
        return next(_lines(self._meta), {})

    def prompt(self) -> str:
        for line in _lines(self._messages):
            if line.get("type") == "user":
                content = line["message"]["content"]
                if isinstance(content, str):
                    return content
                return "\n".join(part.get("text", "") for part in content)
        return ""

    def tokens(self) -> int:
        """Those sent and written so far. Reading the cache again is not counted."""
        replies = [line["message"] for line in _lines(self._messages) if "message" in line]
        usage = {reply.get("id"): reply["usage"] for reply in replies if reply.get("usage")}
        return sum(used.get(name) or 0 for used in usage.values() for name in _COUNTED)

    def ended_in_workflow(self) -> bool:
        journal = _lines(self._meta and self._meta.with_name("journal.jsonl"))
        return any(
            line.get("agentId") == self._agent_id and line.get("type") != "started"
            for line in journal
        )
