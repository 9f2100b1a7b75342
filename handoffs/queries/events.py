"""Following the audit log in the order of its ids, and finding the runs that it names.

Raw SQL, because it runs every second and reads PostgreSQL's own tables.
"""

import time

from django.db.models import TextField
from django.db.models.expressions import RawSQL

from handoffs import db
from handoffs.domain import run_ids
from handoffs.models import Run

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


def runs_named(workflow: str, id_or_hash: str) -> list[int]:
    """No index has the hashes, so the workflow's runs are read only if no run has this id."""
    runs = Run.objects.filter(workflow=workflow)
    named = runs.filter(key__in=[id_or_hash, run_ids.erased(workflow, id_or_hash)])
    hashed = runs.alias(hash=RawSQL(run_ids.hashed_sql("workflow", "key"), [], TextField()))
    return [run.id for run in named or hashed.filter(hash=id_or_hash)]
