from collections.abc import Iterator
from pathlib import Path

import click

from handoffs.domain import jsontext
from roles_app.site.commands._reading import FILE, counted, report_on
from roles_app.spec import Spec, Step, changes

_OWNERSHIP = {
    "human": "a person's",
    "joint": "jointly owned",
    "conditional": "the agent's, with a conditional handoff",
    "agent": "the agent's",
    "unowned": "unowned",
}


@click.command()
@click.argument("file", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(file: Path, as_json: bool) -> None:
    """Check a spec, without a database. Exits 1 if it has errors."""
    report = report_on(file)
    if as_json:
        click.echo(jsontext.dumps({"ok": report.ok, "findings": report.findings}))
    else:
        for finding in report.findings:
            click.echo(f"{file}:{finding}")
        errors, warnings = len(report.errors), len(report.warnings)
        click.echo(f"{file}: {counted(errors, 'error')}, {counted(warnings, 'warning')}.")
        for line in _summary(report.spec) if report.spec else ():
            click.echo(line)
    if not report.ok:
        raise click.exceptions.Exit(1)


def _summary(spec: Spec) -> Iterator[str]:
    yield f"\nWorkflow {spec.workflow}"
    yield from (f"  {sentence}" for sentence in changes(None, spec))
    if any(step.owner or step.classification for step in spec.steps.values()):
        yield "\nOwnership"
        width = max(map(len, spec.steps))
        yield from (f"  {step.id:{width}}  {_ownership(step)}" for step in spec.steps.values())


def _ownership(step: Step) -> str:
    words = _OWNERSHIP[step.ownership] + (f" ({step.owner})" if step.owner else "")
    words += f", by {step.rule}" if step.rule else ""
    words += "; feeds an irreversible step (AO5)" if step.feeds_irreversible else ""
    return words + (f"; behind the gate {' or '.join(step.gates)}" if step.gates else "")
