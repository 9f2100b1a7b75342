from pathlib import Path

import click

from roles_app.site import cli
from roles_app.site.commands import _specs
from roles_app.site.commands._reading import FILE, counted
from roles_app.spec import changes


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--end-pending",
    is_flag=True,
    help="End the pending handoffs, and void the unused approvals, that this version forbids.",
)
def command(file: Path, end_pending: bool) -> None:
    """Check a spec and, if it has changed, make it the workflow's current version."""
    report, spec = _specs.checked(file)
    with cli.database():
        from roles_app.actions.applying import EndsPendingWork, apply_spec, empty_teams
        from roles_app.queries.specs import spec_of

        try:
            published, effects = apply_spec(report, actor=cli.operator(), end_pending=end_pending)
        except EndsPendingWork as refusal:
            advice = "Wait for that work to finish, or add --end-pending."
            raise click.ClickException(f"{refusal.detail} {advice}") from None
        version, previous, new_teams = published
        if previous == version:
            click.echo(f"The workflow {spec.workflow} is unchanged, at version {version.number}.")
        elif previous is None:
            click.echo(f"Made a new workflow, {spec.workflow}, at version 1.")
        else:
            click.echo(f"The workflow {spec.workflow} is now at version {version.number}.")
        for sentence in changes(spec_of(previous.id) if previous else None, spec):
            click.echo(f"  {sentence}")
        for ids, sentence in (
            (effects.moved, "Changed who must agree to {}."),
            (effects.ended, "Ended {}."),
        ):
            if ids:
                click.echo(sentence.format(counted(len(ids), "pending handoff")))
        for ids, sentence in ((effects.reopened, "Reopened {}."), (effects.voided, "Voided {}.")):
            if ids:
                click.echo(sentence.format(counted(len(ids), "unused approval")))
        if new_teams:
            click.echo(f"New teams: {', '.join(new_teams)}.")
        for team in empty_teams(spec):
            advice = f"Add one with: handrail user add EMAIL --team {team}"
            click.echo(f"The team {team} has no members. {advice}", err=True)
