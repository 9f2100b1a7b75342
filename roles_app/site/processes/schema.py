"""Brings the database's tables up to date, once, however many processes ask together."""

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from roles_app.site.settings import deployment

# Committed with a backup's rows, and dropped once they are safe to serve.
RESTORING = "handrail_restoring"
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


def migrate(*, restoring: bool = False) -> list[str]:
    """Applies the migrations, then upgrades the stored specs. Returns a line for each change."""
    from roles_app.actions.upgrading import upgrade_versions

    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock({_LOCK})")
    try:
        if not restoring and RESTORING in connection.introspection.table_names():
            raise deployment.CannotRun(
                "A restore has not finished. If it was cut short, run: handrail restore --in-place"
            )
        if names := unapplied():
            _require_fit_database()
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        call_command("createcachetable", verbosity=0)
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
