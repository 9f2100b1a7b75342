import click

from roles_app.site import cli


@click.command()
def command() -> None:
    """Bring the database up to date. Other commands do this too when they need to."""
    with cli.database(migrate=False):
        from roles_app.site.processes import schema

        for line in schema.migrate():
            click.echo(line)
    click.echo("The database is up to date.")
