import click

from roles_app.site import cli

_COLOURS = {"ok": "green", "note": "blue", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--deploy", is_flag=True, help="Also check for production, and fail on warnings.")
def command(deploy: bool) -> None:
    """Check this installation, and say how to mend what is wrong. Exits 1 on a problem."""
    levels = set()
    with cli.any_database():
        from roles_app.site.operations.checks import examine

        for topic, (level, message) in examine(deploy=deploy):
            levels.add(level)
            click.echo(f"{click.style(f'{level:8}', fg=_COLOURS[level])} {topic}: {message}")
    if "problem" in levels or (deploy and "warning" in levels):
        raise click.exceptions.Exit(1)
