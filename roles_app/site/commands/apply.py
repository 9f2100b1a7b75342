import os
from pathlib import Path
from typing import Any

import click

from roles_app.site import cli
from roles_app.site.commands import _specs
from roles_app.site.commands._reading import FILE, counted
from roles_app.site.settings import env
from roles_app.spec.findings import visible

_ADVICE = "Wait for that work to finish, or add --end-pending."
_BASE_ADDRESS = "Give the site's base address."
# What a version did, and what it would do.
_EFFECTS = {
    "moved": ("Changed who must agree to", "Would change who must agree to", "pending handoff"),
    "ended": ("Ended", "Would end", "pending handoff"),
    "reopened": ("Reopened", "Would reopen", "unused approval"),
    "voided": ("Voided", "Would void", "unused approval"),
}


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--end-pending",
    is_flag=True,
    help="End the pending handoffs, and void the unused approvals, that this version forbids.",
)
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@click.option("--url", help="Apply it to the Handrail there, with the token in HANDRAIL_TOKEN.")
def command(file: Path, end_pending: bool, dry_run: bool, url: str | None) -> None:
    """Check a spec and, if it has changed, make it the workflow's current version."""
    report, spec = _specs.checked(file)
    # An empty --url, as from a build's unset variable, must not mean this machine.
    if url is not None:
        options = {"name": file.stem, "dry_run": dry_run, "end_pending": end_pending}
        return _print(_send(url, report.source, options), dry_run)
    with cli.database():
        from roles_app.actions import deploying
        from roles_app.actions.applying import EndsPendingWork

        if dry_run:
            return _print(deploying.dry_run(report, spec), dry_run)
        try:
            done = deploying.deploy(report, spec, actor=cli.operator(), end_pending=end_pending)
        except EndsPendingWork as refusal:
            raise click.ClickException(f"{refusal.detail} {_ADVICE}") from None
        return _print(done, dry_run)


def _send(url: str, source: str, options: dict[str, Any]) -> Any:
    import httpx2

    if not env.is_private_url(url):
        raise click.ClickException("--url must start with https://, unless it is this machine.")
    token = os.environ.get("HANDRAIL_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise click.ClickException("Put a deploy token, or an administrator's, in HANDRAIL_TOKEN.")
    try:
        response = httpx2.post(
            f"{url.rstrip('/')}/api/v1/specs",
            params=options,
            content=source.encode(),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/yaml"},
            timeout=60,
            trust_env=url.startswith("https:"),  # no proxy can reach this machine's own
        )
        answer = response.json()
        if response.is_success and "workflow" in answer:
            return answer
        advice = {"ends_pending": _ADVICE, "not_found": _BASE_ADDRESS}.get(answer["code"], "")
        raise click.ClickException(visible(f"{answer['detail']} {advice}".strip()))
    except (httpx2.TransportError, httpx2.InvalidURL) as error:
        raise click.ClickException(f"No answer ({error}). It is safe to run this again.") from None
    except (ValueError, LookupError, TypeError):
        said = f"That address answered {response.status_code}, and not as Handrail does."
        raise click.ClickException(f"{said} {_BASE_ADDRESS}") from None


def _print(done: dict[str, Any], dry_run: bool) -> None:
    workflow, version = done["workflow"], done["version"]
    if dry_run:
        now = f"is at version {version}" if version else "would be new"
        click.echo(f"Dry run: nothing was applied. The workflow {workflow} {now}.")
    elif not done["applied"]:
        click.echo(f"The workflow {workflow} is unchanged, at version {version}.")
    elif version == 1:
        click.echo(f"Made a new workflow, {workflow}, at version 1.")
    else:
        click.echo(f"The workflow {workflow} is now at version {version}.")
    for sentence in done["changes"]:
        click.echo(visible(f"  {sentence}"))
    for what, (did, would, noun) in _EFFECTS.items():
        if count := done["handoffs"][what]["count"]:
            click.echo(f"{would if dry_run else did} {counted(count, noun)}.")
    if replay := done["replay"]:
        for each in replay["changes"]:
            change = "{role}, {type} {name}: {before} -> {after}".format_map(each)
            click.echo(visible(f"{change} ({counted(each['count'], 'call')})"))
        calls = counted(replay["replayed"], "recorded call")
        click.echo(f"Replayed {calls}: {replay['changed'] or 'none'} would change.")
    if done["new_teams"]:
        click.echo(f"New teams: {', '.join(done['new_teams'])}.")
    for team in done["empty_teams"]:
        advice = f"Add one with: handrail user add EMAIL --team {team}"
        click.echo(f"The team {team} has no members. {advice}", err=True)
