import click

from roles_app.site.processes import children, manager

_WORKERS = {"sweeps": children.sweeper, "deliveries": children.courier}


@click.command()
@click.option("--only", type=click.Choice(list(_WORKERS)), help="Run one of the two workers.")
def command(only: str | None) -> None:
    """Run the Celery workers alone: one for deadlines, one for deliveries and chores."""
    manager.supervise(*(make() for name, make in _WORKERS.items() if only in (None, name)))
