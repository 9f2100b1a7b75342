from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.processes.manager import alone_in
from roles_app.site.settings import deployment


@click.command()
@click.argument("file", required=False, type=click.Path(True, dir_okay=False, path_type=Path))
@click.option("--release", is_flag=True, help="Let deliveries and expiry go on after a restore.")
@click.option("--in-place", is_flag=True, help="For a database that was put back by other means.")
@click.option(
    "--identity",
    type=click.Path(True, dir_okay=False, path_type=Path),
    help="The file with the private key of an encrypted backup.",
)
def command(file: Path | None, identity: Path | None, release: bool, in_place: bool) -> None:
    """Restore the backup FILE into a new data folder or an empty database.

    So that nothing is done twice, unused approvals must be confirmed again, and deliveries and
    expiry are held until an administrator releases them.
    """
    if [bool(file), release, in_place].count(True) != 1:
        raise click.UsageError("Give one of FILE, --release and --in-place.")
    if not file:
        cli.require_installation()
    if release:
        with cli.database():
            from handoffs.audit.restoring import release_hold

            release_hold(actor=cli.operator())
        click.echo("Deliveries and expiry are running again.")
        return

    folder = deployment.prepare(restoring=bool(file))
    with alone_in(folder), cli.any_database(restoring=bool(file)):
        from roles_app.site.operations import backups

        manifest = backups.load(file, identity) if file else None
        pending, reopened = backups.finish(manifest, actor=cli.operator())
    if manifest:
        click.echo(f"Restored the backup of {manifest.made_at}.")
    click.echo(f"Pending handoffs, marked as possibly already done: {pending}")
    click.echo(f"Unused approvals that need confirming again: {reopened}")
    click.echo("Deliveries and expiry are held until you run: handrail restore --release")
