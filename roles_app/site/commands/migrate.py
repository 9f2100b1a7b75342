import click

from roles_app.site import cli


@click.command()
@click.option(
    "--lost-key",
    "lost",
    multiple=True,
    type=click.Choice(["secret", "audit", "encryption"]),
    help="Go on with a new key in place of this one. What the lost one protected stays lost.",
)
def command(lost: tuple[str, ...]) -> None:
    """Bring the database up to date, as `serve`, `web`, `worker` and `beat` do when they start."""
    with cli.any_database(lost_keys=lost):
        from roles_app.site.operations import keys
        from roles_app.site.processes import schema

        for line in schema.migrate(lost_keys=lost):
            click.echo(line)
        keys.record_loss(lost, actor=cli.operator())
    click.echo("The database is up to date.")
