from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.settings import deployment


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--encrypt-to",
    "public_keys",
    multiple=True,
    type=click.Path(True, dir_okay=False, path_type=Path),
    help="A file with an age or SSH public key. Only its private key can then read the backup.",
)
def command(file: Path, public_keys: tuple[Path, ...]) -> None:
    """Save the database, its attachments and the keys to FILE, while Handrail runs or not.

    It never migrates, so the Handrail that wrote the database can restore it. Guard a backup that
    is not encrypted as you would the server.
    """
    cli.require_installation()
    with cli.any_database():
        from roles_app.site.operations import backups, encrypted_files

        recipients = encrypted_files.read_recipients(public_keys)
        lacking = backups.back_up(file, actor=cli.operator(), recipients=recipients)
    size = file.stat().st_size
    shown = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} KB"
    click.echo(f"Saved {file} ({shown}).")
    if lacking:
        raise deployment.CannotRun(f"The backup lacks a key. {lacking}")
