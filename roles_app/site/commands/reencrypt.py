import click

from roles_app.site import cli
from roles_app.site.settings import deployment


@click.command()
def command() -> None:
    """Put every stored secret under HANDRAIL_ENCRYPTION_KEY, so that old keys can be dropped.

    First restart Handrail on every machine with the new key, and with the old one in
    HANDRAIL_OLD_ENCRYPTION_KEYS.
    """
    cli.require_installation()
    with cli.database():
        from roles_app.site.operations import secrets

        count = secrets.reencrypt(actor=cli.operator())
        unreadable = secrets.unreadable()
    click.echo(f"Secrets encrypted again: {count:,}")
    if unreadable:
        raise deployment.CannotRun(unreadable)
    click.echo("No secret needs an old key.")
