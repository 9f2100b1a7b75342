"""Reading the spec file that a command was given."""

from pathlib import Path

import click

from roles_app.site import cli, home
from roles_app.spec import Report, Spec, load

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def checked(file: Path) -> tuple[Report, Spec]:
    """Prints the findings on stderr, and fails on an error before any server starts."""
    from django.conf import settings

    home.prepare()
    cli.set_up_django()
    with file.open("rb") as stream:
        data = stream.read(settings.MAX_BODY_BYTES + 1)
    report = load(data, name=file.stem, max_bytes=settings.MAX_BODY_BYTES)
    for finding in report.findings:
        click.echo(f"{file}:{finding}", err=True)
    if report.spec is None:
        raise click.ClickException(f"{file} has errors, so nothing was done.")
    return report, report.spec
