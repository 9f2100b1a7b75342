from collections import Counter

import click

from handoffs.domain import jsontext
from handoffs.domain.errors import NotFound
from roles_app.gate.verifying import probes
from roles_app.site import cli
from roles_app.site.commands._reading import counted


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
    tried = list(probes(spec))
    failures = sum(not probe.held for probe in tried)
    if as_json:
        attempts = [
            {
                "role": probe.role,
                "what": probe.what,
                "name": probe.name,
                "verdict": probe.ruling.verdict,
                "code": probe.ruling.code,
                "held": probe.held,
            }
            for probe in tried
        ]
        report = {
            "workflow": workflow,
            "version": version,
            "ok": not failures,
            "attempts": attempts,
        }
        click.echo(jsontext.dumps(report))
    else:
        width = max(len(probe.role) for probe in tried)
        lines = (
            f"{'denied' if p.held else 'FAILED'}  {p.role:{width}}  {p.what:13}  {p.name}"
            + ("" if p.held else f"  ({p.ruling.verdict}: {p.ruling.reason})")
            for p in tried
        )
        click.echo("\n".join(lines))
        tally = ", ".join(counted(n, what) for what, n in Counter(p.what for p in tried).items())
        outcome = f"{failures} FAILED." if failures else "All were denied."
        click.echo(f"\n{workflow}, version {version}: tried {tally}. {outcome}")
    if failures:
        raise click.exceptions.Exit(1)
