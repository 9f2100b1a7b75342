import click

from roles_app.site.commands._options import listening
from roles_app.site.processes import manager


@click.command()
@listening
def command(host: str, port: int, workers: int | None) -> None:
    """Run the web processes alone, on as many machines as you like."""
    manager.serve_web(host=host, port=port, workers=workers)
