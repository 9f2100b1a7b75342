from pathlib import Path

import click

from handoffs.domain import jsontext
from roles_app.site import cli
from roles_app.site.commands import _specs
from roles_app.site.commands._reading import FILE, counted
from roles_app.spec.findings import visible
from roles_app.spec.model.autonomy import chance


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--limit",
    type=click.IntRange(1, 20_000),
    default=1000,
    show_default=True,
    help="The most calls to replay.",
)
@click.option(
    "--days",
    type=click.IntRange(1, 3650),
    default=30,
    show_default=True,
    help="How far back to look.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON.")
def command(file: Path, limit: int, days: int, as_json: bool) -> None:
    """Show which verdicts on recent calls a spec would change, without applying it."""
    _, spec = _specs.checked(file)
    with cli.database():
        from roles_app.queries import attention
        from roles_app.queries.replay import replay

        found = replay(spec, limit=limit, days=days)
        decisions = attention.recent_decisions(days=days, workflow=spec.workflow)
        tried = [(p, attention.proposal_document(p)) for p in attention.proposals(spec, decisions)]
    if as_json:
        plans = {"autonomy": [document for _, document in tried]} if tried else {}
        click.echo(jsontext.dumps({"changed": found.changed, **found._asdict(), **plans}))
        return
    for change in found.changes:
        what = f"{change.role}, {change.type} {change.name}: {change.before} -> {change.after}"
        click.echo(visible(f"{what} ({counted(change.count, 'call')})"))
        click.echo(visible(f"  {change.reason}"))
    calls = counted(found.replayed, "recorded call")
    click.echo(f"Replayed {calls} of {spec.workflow}: {found.changed or 'none'} would change.")
    for proposal, said in tried:
        if not said["decisions"]:
            click.echo("\n" + visible(f"Its plan for {said['id']} covers no past decision."))
            continue
        whose = "Its plan" if proposal.is_in_spec else "A plan"
        saved = f"{said['saved']:,} of {counted(said['decisions'], 'decision')}"
        click.echo("\n" + visible(f"{whose} for {said['id']} would have saved about {saved}."))
        for sentence in (proposal.trial.plan.terms, *proposal.trial.plan.limits):
            click.echo(visible(f"  {sentence}"))
        for call, share in proposal.trial.let_through:
            click.echo(
                f"  {call.id} was {call.fault}. Its chance of getting through: {chance(share)}."
            )
        if not proposal.is_in_spec:
            click.echo(proposal.lines)
