"""A child's half of the watch for hangs. It writes to a pipe, which the process manager reads.

A frozen process writes nothing. One whose work is stuck logs why, and stops writing.
"""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

log = logging.getLogger(__name__)

VARIABLE = "_HANDRAIL_WATCHDOG"  # the pipe's descriptor
EVERY_SECONDS = 2


def is_managed() -> bool:
    return VARIABLE in os.environ


def start(hung: Callable[[], str | None]) -> None:
    """`hung` returns the reason, if the process should be restarted."""
    if is_managed():
        pipe = int(os.environ[VARIABLE])
        Thread(target=_report, args=[pipe, hung], name="watchdog", daemon=True).start()


def _report(pipe: int, hung: Callable[[], str | None]) -> None:
    was_hung = False
    while True:
        reason = hung()
        if not reason:
            with suppress(OSError):
                os.write(pipe, b".")
        elif not was_hung:
            log.error("This process is stuck: %s.", reason)
        was_hung = bool(reason)
        time.sleep(EVERY_SECONDS)
