import click

from roles_app.site.processes import children, manager


@click.command()
def command() -> None:
    """Run Celery's clock alone. A second one does no harm, and stands in if the first dies."""
    manager.supervise(children.beat())
