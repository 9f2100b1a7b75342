"""For work that follows the audit log in the order of its ids.

Raw SQL, because it runs every second and reads PostgreSQL's own tables.
"""

import time

from handoffs import db

_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'handoffs_event_id_seq'::regclass AND mode = 'RowExclusiveLock' AND granted
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND pid IS DISTINCT FROM pg_backend_pid()"""


def newest_event_id() -> int:
    return db.query("SELECT coalesce(max(id), 0) FROM handoffs_log")[0][0]


def writers_finish(patience: float) -> bool:
    """Waits up to `patience` seconds until no event with an id drawn so far can still appear.

    Ids commit out of order, but whoever has drawn one holds a lock on the sequence meanwhile.
    """
    deadline = time.monotonic() + patience
    writers = set(db.query(_WRITERS))
    while writers and time.monotonic() < deadline:
        time.sleep(0.02)
        writers &= set(db.query(_WRITERS))
    return not writers
