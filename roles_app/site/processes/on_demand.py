"""Asking for a process that most sites do not need, so that they spend no memory on it.

The process manager must never wait for the database. So the deliveries worker looks, and writes to
a pipe while the process is wanted.
"""

import os
from contextlib import suppress

VARIABLE = "_HANDRAIL_ASKS"  # the pipe's descriptor


def ask_for_slack() -> None:
    from handoffs.delivery.slack.setup import wanted

    if VARIABLE in os.environ and wanted():
        with suppress(OSError):
            os.write(int(os.environ[VARIABLE]), b".")
