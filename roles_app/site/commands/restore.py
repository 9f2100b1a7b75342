from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.processes.manager import alone_in
from roles_app.site.settings import deployment


@click.command()
@click.argument("file", required=False, type=click.Path(True, dir_okay=False, path_type=Path))
@click.option("--release", is_flag=True, help="End the hold that follows a restore.")
@click.option(
    "--reset-limits",
    is_flag=True,
    help="Let limits and budgets go on from the backup's counts, and not count as used up.",
)
@click.option("--in-place", is_flag=True, help="For a database that was put back by other means.")
@click.option(
    "--identity",
    type=click.Path(True, dir_okay=False, path_type=Path),
    help="The file with the private key of an encrypted backup.",
)
def command(
    file: Path | None, identity: Path | None, release: bool, reset_limits: bool, in_place: bool
) -> None:
    """Restore the backup FILE into a new data folder or an empty database.

    So that nothing is done twice, unused approvals must be confirmed again, limits count as used
    up, and the gate, deliveries and expiry are held until an administrator releases them.
    """
    if [bool(file), release or reset_limits, in_place].count(True) != 1:
        raise click.UsageError("Give one of FILE, --release (or --reset-limits) and --in-place.")
    if not file:
        cli.require_installation()
    if release or reset_limits:
        _release(hold=release, limits=reset_limits)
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
    click.echo("The gate, deliveries and expiry are held until you run: handrail restore --release")


def _release(*, hold: bool, limits: bool) -> None:
    with cli.database():
        from handoffs.audit.restoring import release_hold
        from roles_app.actions.rate_limits import reset_limits

        if hold:
            release_hold(actor=cli.operator())
            click.echo("The gate, deliveries and expiry are running again.")
        if limits:
            reset_limits(actor=cli.operator())
            click.echo("Limits and budgets go on from the backup's counts.")
        else:
            click.echo("Each limit and budget counts as used up for its window, from the restore.")
            click.echo("To go on from the backup's counts, run: handrail restore --reset-limits")
