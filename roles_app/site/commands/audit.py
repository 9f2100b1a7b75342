import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from roles_app.site import cli
from roles_app.site.commands._options import instant

_MOST_FAULTS = 200


@click.group()
def command() -> None:
    """Verify or export the audit log."""


@command.command()
@click.option("--head", help="A head that an earlier run printed. The log must still reach it.")
def verify(head: str | None) -> None:
    """Find any event that was altered, removed or inserted, and a cut tail. Exits 1 if so."""
    cli.require_installation()
    with cli.database():
        from handoffs.audit import chain
        from handoffs.audit.verifying import Verification, snapshot

        try:
            heads = [chain.Head.parse(head)] if head else []
        except ValueError:
            raise click.BadParameter("It looks like 12:9f3a...", param_hint="--head") from None
        if kept := chain.kept_head():
            heads.append(kept)
        elif not heads and chain.newest_seal():
            click.echo("This data folder kept no head, so a cut tail would not show.", err=True)
        chain.seal_events()
        faults = 0
        with snapshot():
            for faults, fault in enumerate(verification := Verification(heads), 1):
                if faults <= _MOST_FAULTS:
                    click.echo(fault)
    if faults:
        raise click.ClickException(f"The audit log is not intact. Faults found: {faults:,}.")
    unsealed = (
        f", {verification.unsealed:,} of them not sealed yet" if verification.unsealed else ""
    )
    click.echo(f"The audit log is intact: {verification.events:,} events{unsealed}.")
    if verification.pruned_to:
        since = verification.whole_since
        click.echo(f"Retention has deleted events from before {since or 'now'}.")
        if head and heads[0].number <= verification.pruned_to:
            click.echo("Your --head is older than that, so it vouches for nothing.", err=True)
    if verification.head:
        click.echo(f"Head: {verification.head}")


@command.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--from", "start", type=instant, metavar="DATE", help="From this date or time (UTC).")
@click.option("--to", "end", type=instant, metavar="DATE", help="Up to, and not including, this.")
@click.option("--handoff", type=click.UUID, help="One handoff's events.")
@click.option("--workflow", help="The events of this workflow's handoffs.")
@click.option("--run", "run_id", help="The events of this run's handoffs.")
@click.option("--actor", help="An email, agent:NAME or system.")
@click.option("--content/--no-content", default=True, help="With payloads and what people wrote.")
def export(file: Path | None, content: bool, **filters: Any) -> None:
    """Write events as JSON lines, oldest first, to a new FILE or to stdout."""
    cli.require_installation()
    with cli.database():
        from handoffs.actions.audit import record
        from handoffs.audit import exporting
        from handoffs.audit.verifying import snapshot

        asked = {name: value for name, value in filters.items() if value is not None}
        events = exporting.select_events(**asked)
        with (
            open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))
            if file
            else nullcontext(sys.stdout.buffer)
        ) as output:
            record("audit.exported", actor=cli.operator(), subject="site", data=asked)
            count = 0
            with snapshot():
                for line in exporting.lines(events, content=content):
                    output.write(line)
                    count += 1
    click.echo(f"Events exported: {count:,}", err=True)
