"""Advisory locks and lock timeouts, in raw SQL because the ORM has neither."""

from collections.abc import Callable

from django.db import connection

from handoffs.db.pipeline import Call
from handoffs.db.statements import query


def try_lock_sql(name: str) -> str:
    """`try_lock`, for an SQL expression. It is null if the name is."""
    return f"pg_try_advisory_xact_lock(hashtextextended({name}::text, 0))"


def lock(name: str, *, shared: bool = False) -> None:
    """Waits for the lock, and holds it until the transaction ends."""
    query(*lock_query(name, shared=shared))


def lock_query(name: str, *, shared: bool = False) -> Call:
    kind = "_shared" if shared else ""
    return f"SELECT pg_advisory_xact_lock{kind}(hashtextextended(%s, 0))::text", [name]


def try_lock(name: str) -> bool:
    return query(f"SELECT {try_lock_sql('%s')}", [name])[0][0]


def limit_lock_wait(duration: str) -> None:
    """For the rest of the transaction. `duration` is such as `200ms`."""
    query("SELECT set_config('lock_timeout', %s, true)", [duration])


def run_exclusively(work: Callable[[], None]) -> None:
    """Does nothing while another process runs `work`, which may take many transactions."""
    if query("SELECT pg_try_advisory_lock(hashtext(%s))", [work.__name__])[0][0]:
        try:
            work()
        except Exception:
            connection.close()  # Frees the lock, whatever state the connection is in.
            raise
        query("SELECT pg_advisory_unlock(hashtext(%s))", [work.__name__])
