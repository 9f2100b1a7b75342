"""The hook's process.

Claude Code runs the tool if a hook crashes or times out. So the work is done on a thread that can
be abandoned, and the main thread denies unless that work has ended well and in time.
"""

from __future__ import annotations

import _signal
import _thread
import os
import sys
import time

from handrail.claude_code import fast_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from handrail.claude_code.options import Options
    from handrail.wire import Json

# Until something is waiting for a person, an outage should not hold up every tool call for long.
PATIENCE = 5.0
GRACE = 3.0  # for an answer that is on its way at the deadline
BLOCK = 2


class _Work:
    def __init__(self, options: Options) -> None:
        self.options, self.deadline = options, time.monotonic() + options.timeout
        self.event, self.gating = "PreToolUse", True
        self.answer: Json | None = None
        self.failure: str | None = "Handrail gave no answer in time."
        self.running = _thread.allocate_lock()

    def run(self) -> None:
        try:
            with open(0, "rb", buffering=0, closefd=False) as stdin:
                text = stdin.read()
            key = os.urandom(16).hex()
            if (reason := fast_path.allowed(self.options, text, key)) is None:
                self.answer = self._answer(text, key)
            elif self.options.skip_prompts:
                self.answer = _decision("allow", reason)
            self.failure = None
        except Exception as error:
            from handrail.errors import HandrailError

            unexpected = f"The hook could not read its input or an answer: {error!r}."
            self.failure = str(error) if isinstance(error, HandrailError) else unexpected
        finally:
            self.running.release()

    def _answer(self, text: bytes, key: str) -> Json | None:
        from handrail import values, wire
        from handrail.claude_code import events, mentions, transport

        event = values.loads(text)
        self.event = event.get("hook_event_name", "PreToolUse")
        self.gating = self.event == "PreToolUse" or bool(mentions.mentioned_files(event))
        session = wire.Session(PATIENCE, self.deadline)
        return wire.drive(events.answer(session, self.options, event, key), transport.send)


def run(options: Options) -> NoReturn:
    """Answers one event from stdin, and exits."""
    work = _Work(options)
    try:
        _signal.signal(_signal.SIGTERM, _signal.default_int_handler)
        work.running.acquire()
        _thread.start_new_thread(work.run, ())
        work.running.acquire(timeout=options.timeout + GRACE)
        failure = work.failure
    except KeyboardInterrupt:
        failure = "The hook was stopped while it waited."
    if failure is None:
        _exit(0, work.answer)
    if not work.gating:  # here the status that blocks would keep an agent from stopping
        print(failure, file=sys.stderr)
        _exit(0 if work.event == "UserPromptSubmit" else 1, None)  # there any failure blocks
    reason = f"Denied, because Handrail could not check this call. {failure}"
    print(reason, file=sys.stderr)
    _exit(BLOCK, _decision("deny", reason) if work.event == "PreToolUse" else None)


def _decision(decision: str, reason: str) -> Json:
    parts = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **parts}}


def _exit(status: int, answer: Json | None) -> NoReturn:
    if answer is not None:
        try:
            text = fast_path.dumps(answer)
        except Exception:  # it holds a fraction
            from handrail import values

            text = values.dumps(answer).encode(errors="backslashreplace")
        sys.stdout.buffer.write(text + b"\n")
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # at once, although the thread may still be waiting
