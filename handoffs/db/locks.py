"""Advisory locks by name, in raw SQL because the ORM has none. They last until the commit."""

from handoffs.db.statements import query


def try_lock_sql(name: str) -> str:
    """`try_lock`, for an SQL expression. It is null if the name is."""
    return f"pg_try_advisory_xact_lock(hashtextextended({name}::text, 0))"


def lock(name: str, *, shared: bool = False) -> None:
    """Read only in a later statement: this one's snapshot is from before the wait."""
    kind = "_shared" if shared else ""
    query(f"SELECT pg_advisory_xact_lock{kind}(hashtextextended(%s, 0))::text", [name])


def try_lock(name: str) -> bool:
    return query(f"SELECT {try_lock_sql('%s')}", [name])[0][0]
