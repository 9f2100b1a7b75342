"""The `handrail` command. A command's module is imported only to run it, so most start quickly."""

import atexit
import errno
import gc
import os
import pkgutil
import pwd
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from handoffs.domain.errors import Refusal
from roles_app.site import commands
from roles_app.site.settings import deployment


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _modules().get(cmd_name)
        return import_module(f"{commands.__name__}.{module}").command if module else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if message := explain(error):
                raise click.ClickException(message) from error
            raise


def _modules() -> dict[str, str]:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    return {name.rstrip("_").replace("_", "-"): name for name in names if name[0] != "_"}


def explain(error: Exception) -> str | None:
    """One line for a failure that the operator can mend, or None for a fault of Handrail's."""
    if isinstance(error, Refusal | deployment.CannotRun):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{error.strerror}."

    import psycopg
    from django import db
    from django.core.exceptions import ImproperlyConfigured

    if isinstance(error, ImproperlyConfigured):
        return " ".join(str(error).splitlines())
    if isinstance(error, db.Error) and getattr(error.__cause__, "sqlstate", "") == "25006":
        return "PostgreSQL is read-only. Point HANDRAIL_DATABASE_URL at the primary."
    if isinstance(error, db.OperationalError | db.InterfaceError | psycopg.OperationalError):
        cause = str(error).partition("\n")[0].rstrip(".")
        advice = (
            "Check HANDRAIL_DATABASE_URL"
            if deployment.configured("HANDRAIL_DATABASE_URL")
            else f"See {deployment.data_dir() / 'logs/postgres.log'}"
        )
        return f"Cannot use PostgreSQL: {cause}. {advice}."
    return None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Handrail: where AI agents hand decisions to people."""
    # Sign-in without a password is the demo's alone, and that command sets this for itself.
    os.environ.pop("HANDRAIL_DEMO", None)
    atexit.register(gc.freeze)  # or Python would search every module for garbage as it exits


def operator() -> str:
    """The actor on the record for what is done from the command line."""
    try:
        return f"cli:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"cli:{os.getuid()}"


def require_installation() -> None:
    """With a mistyped folder, a backup or a check would otherwise succeed on a new, empty one."""
    if not (
        deployment.configured("HANDRAIL_DATABASE_URL")
        or (deployment.data_dir() / "postgres").exists()
    ):
        raise deployment.CannotRun(
            f"There is no Handrail in {deployment.data_dir()}. Check HANDRAIL_DATA_DIR."
        )


def set_up_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "roles_app.site.settings.main"
    # What the imports make lives for ever, so no collection need look at it, now or later.
    gc.disable()
    try:
        django.setup()
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def any_database(*, lost_keys: Collection[str] = (), restoring: bool = False) -> Iterator[None]:
    """Makes PostgreSQL available and sets Django up, whatever the database holds."""
    from django.db import connections

    from roles_app.site.processes import private

    deployment.prepare(lost_keys=lost_keys, restoring=restoring)
    set_up_django()
    if empty := deployment.empty_settings():
        click.echo(f"Set but empty, so the default is used: {', '.join(empty)}.", err=True)
    with private.postgres():
        try:
            yield
        finally:
            connections.close_all()


@contextmanager
def database(*, migrate: bool = False) -> Iterator[None]:
    """An up-to-date database that fits this machine's keys. Import models inside the block.

    A new database gets its tables. An older one is refused unless `migrate` is set, since an older
    Handrail may still be serving it.
    """
    with any_database():
        from handoffs.actions.timekeeping import keep_time
        from roles_app.site.processes import schema

        if migrate or schema.is_new():
            schema.migrate()
        else:
            schema.require_current()
        keep_time()
        yield
