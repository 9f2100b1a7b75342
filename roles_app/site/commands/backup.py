from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.settings import deployment


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Save the database, its attachments and the keys to FILE, while Handrail runs or not.

    The file is not encrypted: guard it as you would the server.
    """
    cli.require_installation()
    with cli.database():
        from roles_app.site.operations import backups, secrets

        backups.back_up(file, actor=cli.operator())
        unreadable = secrets.unreadable()
    click.echo(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if unreadable:
        raise deployment.CannotRun(f"The backup lacks a key. {unreadable}")
