"""What the hook remembers of a session between its runs: one small JSON file for each thing.

- `main`: the main thread's role.
- `spawn-ID`: a delegation for the tool call ID, whose sub-agent has not been seen yet.
- `agent-ID`: the delegation that the sub-agent ID works under.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.wire import Json


def _file_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "-_" else f"%{ord(c):x}" for c in text)


class State:
    def __init__(self, event: Json) -> None:
        root = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        session = _file_name(f"session-{event.get('session_id')}")
        self.folder = os.path.join(root, "handrail", "claude-code", session)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, _file_name(name))

    def text(self, name: str) -> str | None:
        try:
            with open(self.path(name), "rb") as file:
                return file.read().decode()
        except FileNotFoundError:
            return None

    def read(self, name: str) -> Json | None:
        from handrail import values

        text = self.text(name)
        return None if text is None else dict(values.loads(text))

    def write(self, name: str, record: Json) -> None:
        from handrail import values

        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        draft = os.path.join(self.folder, f".{os.getpid()}")
        with open(draft, "wb") as file:
            file.write(values.dumps(record).encode(errors="backslashreplace"))
        os.replace(draft, self.path(name))

    def remove(self, name: str) -> bool:
        """True for only one of several hooks that try at once."""
        try:
            os.unlink(self.path(name))
        except FileNotFoundError:
            return False
        return True

    def records(self, prefix: str) -> dict[str, Json]:
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        found = {name: self.read(name) for name in names if name.startswith(prefix)}
        return {name: record for name, record in found.items() if record}
