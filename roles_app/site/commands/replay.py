from pathlib import Path

import click

from handoffs.domain import jsontext
from roles_app.site import cli
from roles_app.site.commands import _specs
from roles_app.site.commands._reading import FILE, counted
from roles_app.spec.findings import visible


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--limit",
    type=click.IntRange(1, 20_000),
    default=1000,
    show_default=True,
    help="The most calls to replay.",
)
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=30,
    show_default=True,
    help="How far back to look.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON.")
def command(file: Path, limit: int, days: int, as_json: bool) -> None:
    """Show which verdicts on recent calls a spec would change, without applying it."""
    _, spec = _specs.checked(file)
    with cli.database():
        from roles_app.queries.replay import replay

        found = replay(spec, limit=limit, days=days)
    if as_json:
        click.echo(jsontext.dumps({"changed": found.changed, **found._asdict()}))
        return
    for change in found.changes:
        what = f"{change.role}, {change.type} {change.name}: {change.before} -> {change.after}"
        click.echo(visible(f"{what} ({counted(change.count, 'call')})"))
        click.echo(visible(f"  {change.reason}"))
    calls = counted(found.replayed, "recorded call")
    click.echo(f"Replayed {calls} of {spec.workflow}: {found.changed or 'none'} would change.")
