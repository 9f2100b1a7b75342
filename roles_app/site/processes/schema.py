"""Brings the database's tables up to date, once, however many processes ask together.

It uses raw SQL, because it runs before the models' tables exist.
"""

from collections.abc import Collection

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from roles_app.actions.upgrading import outdated_versions, upgrade_versions
from roles_app.site.operations import keys
from roles_app.site.settings import deployment

# Committed with a backup's rows, and dropped once they are safe to serve.
RESTORING = "handrail_restoring"
CACHE_TABLE = settings.CACHES["default"]["LOCATION"]
OLDER = (
    "This database belongs to an older Handrail. Run `handrail backup FILE`, stop that Handrail,"
    " then run `handrail migrate` or start this one."
)
_LOCK = "hashtext('handrail.migrate')"


def unapplied() -> list[str]:
    executor = MigrationExecutor(connection)
    known = executor.loader
    for app, name in known.applied_migrations:
        if app in known.migrated_apps and (app, name) not in known.disk_migrations:
            raise deployment.CannotRun(
                f"This database belongs to a newer Handrail ({app}.{name}). Upgrade this one."
            )
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return [str(migration) for migration, _ in plan]


def is_new() -> bool:
    """Whether no Handrail has finished making its tables, of which the cache's comes last."""
    return not {CACHE_TABLE, RESTORING} & set(connection.introspection.table_names())


def is_current() -> bool:
    return not unapplied() and not outdated_versions()


def require_current() -> None:
    _require_no_restore()
    if not is_current():
        raise deployment.CannotRun(OLDER)
    keys.require()
    keys.remember()


def _require_no_restore() -> None:
    if RESTORING in connection.introspection.table_names():
        raise deployment.CannotRun(
            "A restore has not finished. If it was cut short, run: handrail restore --in-place"
        )


def migrate(*, restoring: bool = False, lost_keys: Collection[str] = ()) -> list[str]:
    """Applies the migrations, then upgrades the stored specs. Returns a line for each change."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock({_LOCK})")
    try:
        if not restoring:
            _require_no_restore()
        # A backup that has just been loaded brought its keys with it.
        is_loaded = RESTORING in connection.introspection.table_names()
        names = unapplied()
        if not is_loaded and not is_new():
            keys.require(lost=lost_keys)
        if names:
            _require_fit_database()
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        call_command("createcachetable", verbosity=0)
        if not is_loaded:
            keys.remember()
        applied = [f"Applied {name}" for name in names]
        return applied + [f"Upgraded {name}" for name in upgrade_versions()]
    finally:
        connection.close()  # Frees the lock, also where a failed migration left nothing usable.


def _require_fit_database() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT has_schema_privilege(current_schema(), 'CREATE'),"
            " current_setting('server_encoding')"
        )
        may_create, encoding = cursor.fetchone()
    if not may_create or encoding != "UTF8":
        raise deployment.CannotRun(
            "Handrail needs a UTF8 database that its role owns: "
            "CREATE DATABASE name OWNER role ENCODING 'UTF8' TEMPLATE template0"
        )
