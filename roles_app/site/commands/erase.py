from datetime import datetime
from uuid import UUID

import click

from roles_app.site import cli
from roles_app.site.commands._options import instant


@click.command()
@click.argument("handoffs", nargs=-1, type=click.UUID)
@click.option("--run", nargs=2, metavar="WORKFLOW RUN_ID", help="All that one run holds.")
@click.option("--before", type=instant, metavar="DATE", help="All that ended before this (UTC).")
@click.option("--reason", required=True, help="Stays on the record, so name no person in it.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def command(
    handoffs: tuple[UUID, ...],
    run: tuple[str, str] | None,
    before: datetime | None,
    reason: str,
    yes: bool,
) -> None:
    """Erase the payloads, attachments and comments of ended HANDOFFS, for good.

    Who decided what, and when, stays, and the audit log still verifies.
    """
    if [bool(handoffs), bool(run), bool(before)].count(True) != 1:
        raise click.UsageError("Give one of HANDOFFS, --run and --before.")
    cli.require_installation()
    with cli.database():
        from handoffs import clock
        from handoffs.audit import erasure
        from handoffs.reports import rollups

        def confirm(what: str) -> None:
            if not yes:
                click.confirm(f"Erase {what}? This cannot be undone.", abort=True, err=True)

        actor = cli.operator()
        if before:
            before = min(before, clock.now())
            confirm(f"{erasure.ended_before(before).count():,} handoffs, and other content as old")
            count = erasure.erase_before(before, actor=actor, reason=reason)
        elif run:
            confirm(f"the run {run[1]}")
            count = erasure.erase_run(*run, actor=actor, reason=reason)
        else:
            confirm(f"{len(handoffs):,} handoffs")
            count = erasure.erase_handoffs(handoffs, actor=actor, reason=reason)
        rollups.refresh()  # now, or a backup could catch an erased name in the report totals
    click.echo(f"Handoffs erased: {count:,}")
