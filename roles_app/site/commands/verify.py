from collections import Counter
from itertools import groupby

import click

from handoffs.domain import jsontext
from handoffs.domain.errors import NotFound
from roles_app.gate.verifying import probes
from roles_app.site import cli
from roles_app.site.commands._reading import counted
from roles_app.spec import Spec


@click.command()
@click.argument("workflow")
@click.option("--json", "as_json", is_flag=True, help="Print the attempts as JSON.")
def command(workflow: str, as_json: bool) -> None:
    """Try everything that a workflow's spec forbids against the gate, as a dry run.

    Nothing is recorded. Exits 1 if the gate lets anything through.
    """
    with cli.database():
        from roles_app.queries.specs import current

        try:
            _, version, spec = current(workflow)
        except NotFound:
            raise click.ClickException(
                f"There is no workflow '{workflow}'. Apply its spec."
            ) from None
    if not (_print_json if as_json else _print_lines)(spec, version):
        raise click.exceptions.Exit(1)


def _print_json(spec: Spec, version: int) -> bool:
    every = list(probes(spec))
    untried = [{"role": probe.role, "name": probe.name} for probe in every if not probe.tried]
    attempts = [
        {
            "role": probe.role,
            "what": probe.what,
            "name": probe.name,
            "verdict": probe.ruling.verdict,
            "code": probe.ruling.code,
            "held": probe.held,
        }
        for probe in every
        if probe.tried
    ]
    ok = all(attempt["held"] for attempt in attempts)
    report = {"workflow": spec.workflow, "version": version, "ok": ok, "attempts": attempts}
    click.echo(jsontext.dumps(report | {"not_tried": untried}))
    return ok


def _print_lines(spec: Spec, version: int) -> bool:
    """A role at a time: each is tried against all that the others hold, which is a long list."""
    width, failures, tried = max(map(len, spec.roles)), 0, Counter[str]()
    untried = 0
    for role, own in groupby(probes(spec), lambda probe: probe.role):
        lines = []
        for probe in own:
            line = f"{role:{width}}  {probe.what:13}  {probe.name}"
            if not probe.tried:
                untried += 1
                lines.append(f"UNTRIED {line}  ({probe.ruling.reason})")
                continue
            tried[probe.what] += 1
            if probe.held:
                lines.append(f"denied  {line}")
            else:
                failures += 1
                lines.append(f"FAILED  {line}  ({probe.ruling.verdict}: {probe.ruling.reason})")
        click.echo("\n".join(lines))
    tally = ", ".join(counted(n, what) for what, n in tried.items())
    outcome = f"{failures} FAILED." if failures else "All were denied."
    if untried:
        outcome += f" It could not try {counted(untried, 'stage')}."
    click.echo(f"\n{spec.workflow}, version {version}: tried {tally}. {outcome}")
    return not failures
