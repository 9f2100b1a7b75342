import click

from roles_app.site.commands._options import listening
from roles_app.site.processes import manager


@click.command()
@listening
def command(host: str, port: int, workers: int | None) -> None:
    """Run Handrail: servers, migrations, web, workers and beat.

    A first run prints a one-time link that creates the administrator. SIGTERM or Ctrl-C stops all
    of it.
    """
    manager.serve(host=host, port=port, workers=workers, on_ready=invite_administrator)


def invite_administrator(url: str) -> None:
    from handoffs.account_actions import first_run_link

    if link := first_run_link():
        click.echo(f"Create the administrator with this one-time link:\n{link}")
