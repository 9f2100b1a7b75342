from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.commands import _specs
from roles_app.site.commands._reading import FILE
from roles_app.spec import changes


@click.command()
@click.argument("file", type=FILE)
def command(file: Path) -> None:
    """Check a spec and, if it has changed, make it the workflow's current version."""
    report, spec = _specs.checked(file)
    with cli.database():
        from roles_app.actions.applying import apply_spec, empty_teams
        from roles_app.queries.specs import spec_of

        version, previous, new_teams = apply_spec(report, actor=cli.operator())
        if previous == version:
            click.echo(f"The workflow {spec.workflow} is unchanged, at version {version.number}.")
        elif previous is None:
            click.echo(f"Made a new workflow, {spec.workflow}, at version 1.")
        else:
            click.echo(f"The workflow {spec.workflow} is now at version {version.number}.")
        for sentence in changes(spec_of(previous.id) if previous else None, spec):
            click.echo(f"  {sentence}")
        if new_teams:
            click.echo(f"New teams: {', '.join(new_teams)}.")
        for team in empty_teams(spec):
            advice = f"Add one with: handrail user add EMAIL --team {team}"
            click.echo(f"The team {team} has no members. {advice}", err=True)
