import sys

import click

from roles_app.site import cli


@click.group()
def command() -> None:
    """Set up deciding in Slack."""


@command.command()
def manifest() -> None:
    """Print the manifest from which Slack makes the app."""
    from handoffs.delivery.slack.manifest import as_text

    click.echo(as_text())


@command.command()
def connect() -> None:
    """Ask for the app's two tokens, check them and store them. They may come on standard input."""
    bot_token, app_token = (
        click.prompt(name, hide_input=True, err=True)
        if sys.stdin.isatty()
        else sys.stdin.readline()
        for name in ("Bot token (xoxb-)", "App-level token (xapp-)")
    )
    with cli.database():
        from handoffs.delivery.slack import setup

        app = setup.connect(bot_token, app_token, actor=cli.operator())
    click.echo(f"Connected to {app.workspace_name}. Nothing is sent until a team opts in.")


@command.command()
@click.argument("team")
@click.option("--off", is_flag=True, help="Opt the team out again.")
def team(team: str, off: bool) -> None:
    """Opt a team in: its requests, with their values, go to its members in Slack."""
    with cli.database():
        from handoffs.delivery.slack import setup

        setup.set_opt_in(team, not off, actor=cli.operator())
    click.echo(f"The team {team} {'no longer' if off else 'now'} decides in Slack.")


@command.command()
def disconnect() -> None:
    """Delete the tokens. Messages that are in Slack can no longer be changed or blanked."""
    with cli.database():
        from handoffs.delivery.slack import setup

        setup.disconnect(actor=cli.operator())
    click.echo("The tokens are deleted.")
