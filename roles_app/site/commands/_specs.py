"""Reading a spec for the commands that can use only one without errors."""

from pathlib import Path

import click

from roles_app.site.commands._reading import report_on
from roles_app.spec import Report, Spec


def checked(file: Path) -> tuple[Report, Spec]:
    """Prints the findings on stderr, and fails on an error before any server starts."""
    report = report_on(file)
    for finding in report.findings:
        click.echo(f"{file}:{finding}", err=True)
    if report.spec is None:
        raise click.ClickException(f"{file} has errors, so nothing was done.")
    return report, report.spec
