"""Holding a row lock, as a slow transaction would."""

import threading
from contextlib import contextmanager

from django.db import connections, transaction

from handoffs import db


@contextmanager
def locked(handoff):
    """A slow database: whatever changes this handoff waits."""
    held, done = threading.Event(), threading.Event()

    def hold():
        with transaction.atomic():
            db.query("SELECT FROM handoffs_handoff WHERE id = %s FOR UPDATE", [handoff.id])
            held.set()
            done.wait(60)
        connections.close_all()

    thread = threading.Thread(target=hold)
    thread.start()
    assert held.wait(30)
    try:
        yield
    finally:
        done.set()
        thread.join()
