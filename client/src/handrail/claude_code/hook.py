"""The hook's process.

Claude Code runs the tool if a hook crashes or times out. So the work is done on a thread that can
be abandoned, and the main thread denies unless that work has ended well and in time.
"""

import signal
import sys
import threading
from typing import Any

from handrail import values, wire
from handrail.claude_code import events, transport
from handrail.errors import HandrailError
from handrail.wire import Json, Session

# Until something is waiting for a person, an outage should not hold up every tool call for long.
PATIENCE = 5.0
GRACE = 3.0  # for an answer that is on its way at the deadline
BLOCK = 2

_OTHER_EVENTS = {
    "SubagentStop": events.after_subagent,
    "PostToolUseFailure": events.after_failed_tool,
}


class _Work(threading.Thread):
    def __init__(self, options: events.Options, timeout: float) -> None:
        super().__init__(daemon=True)
        self.options, self.session = options, Session.lasting(timeout, PATIENCE)
        self.gating = True
        self.answer: Json | None = None
        self.failure: str | None = "Handrail gave no answer in time."

    def run(self) -> None:
        try:
            # Unbuffered: a thread that still holds stdin's lock would abort Python's exit.
            with open(0, "rb", buffering=0, closefd=False) as stdin:
                event = values.loads(stdin.read())
            name = event.get("hook_event_name", "PreToolUse")
            self.gating = name == "PreToolUse"
            if handle := events.before_tool if self.gating else _OTHER_EVENTS.get(name):
                self.answer = wire.drive(handle(self.session, self.options, event), transport.send)
            self.failure = None
        except HandrailError as error:
            self.failure = str(error)
        except Exception as error:
            self.failure = f"The hook could not read its input or an answer: {error!r}."


def run(options: events.Options, timeout: float) -> int:
    """Answers one event from stdin, and gives the exit status."""
    work = _Work(options, timeout)
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        work.start()
        work.join(timeout + GRACE)
        failure = work.failure
    except KeyboardInterrupt:
        failure = "The hook was stopped while it waited."
    if failure is None:
        _print(work.answer)
        return 0
    if not work.gating:  # here the status that blocks would keep a sub-agent from stopping
        print(failure, file=sys.stderr)
        return 1
    reason = f"Denied, because Handrail could not check this call. {failure}"
    print(reason, file=sys.stderr)
    _print(events.denial(reason))
    return BLOCK


def _print(answer: Any) -> None:
    if answer is not None:
        sys.stdout.buffer.write(values.dumps(answer).encode(errors="backslashreplace") + b"\n")
        sys.stdout.flush()
