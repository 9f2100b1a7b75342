"""pytest-django on the private PostgreSQL of this run's data folder."""

import pytest
from django.db import Error, OperationalError, connection, connections
from django.db.backends.signals import connection_created
from django.test import TransactionTestCase

from handoffs.db import drop_dead_connection
from roles_app.site import cli

_UNCHANGING = {"django_migrations", "django_content_type", "auth_permission"}


class Snapshot:
    """The rows that migrations leave, to go back to after a test that commits.

    Django's own flush truncates, which is slow, deadlocks with live workers and is refused by the
    audit log. Sequences are left alone, because running processes cache rows by id.
    """

    def __init__(self):
        names = set(connection.introspection.table_names()) - _UNCHANGING
        self.rows = {}
        with connection.cursor() as cursor:
            for table in map(connection.ops.quote_name, sorted(names)):
                with cursor.copy(f"COPY {table} TO STDOUT") as copy:
                    self.rows[table] = b"".join(copy)

    def restore(self):
        for tries_left in reversed(range(200)):
            try:
                return self._restore()
            except OperationalError:
                connection.close()
                if not tries_left:
                    raise
        return None

    def _restore(self):
        from handoffs.audit import chain

        with chain.locked(), connection.cursor() as cursor:
            chain.keep_head(None)
            cursor.execute(
                # Give way before PostgreSQL would call it a deadlock and fail the other side.
                "SET LOCAL lock_timeout = '100ms'; SET LOCAL synchronous_commit = off;"
                "SET LOCAL session_replication_role = replica;"
                f"LOCK {', '.join(self.rows)} IN EXCLUSIVE MODE;"
                + "".join(f"DELETE FROM {table};" for table in self.rows)
            )
            for table, rows in self.rows.items():
                if rows:
                    with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                        copy.write(rows)


def _renew_session():
    """In place of a new connection, which would read PostgreSQL's catalogues all over again."""
    for other in set(connections.all(initialized_only=True)) - {connections["default"]}:
        other.close()
    if connection.connection is None:
        return
    try:
        with connection.cursor() as cursor:
            cursor.execute("DISCARD ALL")
        connection.pipeline = None  # Its prepared statements have gone.
        connection.init_connection_state()
        connection_created.send(None, connection=connections["default"])
    except Error:
        connection.close()


@pytest.fixture(autouse=True)
def _live_connection():
    """The last test's connection is used again, unless it has ended since."""
    drop_dead_connection()


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    running = cli.database()
    with django_db_blocker.unblock():
        running.__enter__()
        snapshot = Snapshot()

    def tear_down(_):
        snapshot.restore()
        _renew_session()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", tear_down)
        patch.setattr(TransactionTestCase, "_should_reload_connections", lambda _: False)
        yield snapshot
    with django_db_blocker.unblock():
        connections.close_all()
        running.__exit__(None, None, None)
