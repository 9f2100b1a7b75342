import click

from roles_app.site import cli


@click.command()
def command() -> None:
    """After the database's clock has stepped to the right time, follow it at once.

    Handrail ignores such a step, so that no deadline moves. After a step forward, this makes
    overdue whatever was due in the time that was skipped.
    """
    cli.require_installation()
    with cli.database():
        from handoffs.actions.timekeeping import accept_clock

        moved = accept_clock(actor=cli.operator())
    click.echo(f"Handrail's time has moved by {moved:+,.0f} s, and is the database's.")
