import click

from roles_app.site import cli
from roles_app.site.commands._accounts import say, table

which_workflow = click.option("--workflow", help="Needed where two workflows have such an agent.")


@click.group()
def command() -> None:
    """Add and list agents, and rotate or revoke their keys."""


@command.command()
@click.argument("name")
@click.option("--workflow", required=True, help="The workflow that its key belongs to.")
@click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="ROLE",
    help="Repeat it for each role. Optional where the workflow has one agent role.",
)
@click.option("--webhook", metavar="URL", default="", help="Where to send its webhooks.")
@click.option(
    "--callback-prefix", metavar="URL", default="", help="Allow a callback_url under this address."
)
def add(
    name: str, workflow: str, roles: tuple[str, ...], webhook: str, callback_prefix: str
) -> None:
    """Add an agent. Prints its key, then any signing secret on a second line."""
    with cli.database():
        from roles_app.actions.agents import enrol_agent

        agent, key, secret = enrol_agent(
            name,
            workflow=workflow,
            roles=roles,
            webhook=webhook,
            callback_prefix=callback_prefix,
            actor=cli.operator(),
        )
    click.echo(key)
    if secret:
        click.echo(secret)
    say(f"Added {agent.name} as {', '.join(agent.roles)}. Its key cannot be shown again.")


@command.command("list")
def list_() -> None:
    """List every agent."""
    with cli.database():
        from handoffs.accounts.models import Agent

        rows = (
            (a.name, a.workflow, "active" if a.is_active else "deactivated", ",".join(a.roles))
            for a in Agent.objects.order_by("workflow", "name")
        )
        table(("NAME", "WORKFLOW", "STATE", "ROLES"), rows)


@command.command()
@click.argument("name")
@which_workflow
@click.option("--overlap", default=0, metavar="HOURS", help="Let the old key work this long.")
def rotate(name: str, workflow: str | None, overlap: int) -> None:
    """Print a new key. Without --overlap, the old one stops at once."""
    with cli.database():
        from handoffs.account_actions import agents

        click.echo(
            agents.rotate_key(_find(name, workflow), overlap_hours=overlap, actor=cli.operator())
        )


@command.command("callback-prefix")
@click.argument("name")
@click.argument("url", required=False)
@click.option("--remove", is_flag=True, help="Allow no callbacks, and send none that is waiting.")
@which_workflow
def callback_prefix(name: str, url: str | None, remove: bool, workflow: str | None) -> None:
    """Allow a callback_url under URL. A first prefix prints its signing secret."""
    if (url is None) != remove:
        raise click.UsageError("Give either a URL or --remove.")
    with cli.database():
        from handoffs.account_actions import endpoints

        id, actor = _find(name, workflow), cli.operator()
        if url is None:
            endpoints.remove_callback_prefix(id, actor=actor)
            say(f"{name} has no callback prefix now.")
        elif secret := endpoints.set_callback_prefix(id, url, actor=actor):
            click.echo(secret)
            say("This secret signs its callbacks, and cannot be shown again.")
        else:
            say("Saved. Its signing secret stays the same.")


@command.command()
@click.argument("name")
@which_workflow
def deactivate(name: str, workflow: str | None) -> None:
    """Revoke all of an agent's keys. Its handoffs stay in their queues."""
    with cli.database():
        from handoffs.account_actions import agents

        agents.deactivate_agent(_find(name, workflow), actor=cli.operator())
    click.echo(f"{name} is deactivated, and its keys are revoked.")


command.add_command(deactivate, "revoke")


@command.command()
@click.argument("name")
@which_workflow
def reactivate(name: str, workflow: str | None) -> None:
    """Bring a deactivated agent back, and print its new key."""
    with cli.database():
        from handoffs.account_actions import agents

        click.echo(agents.reactivate_agent(_find(name, workflow), actor=cli.operator()))


def _find(name: str, workflow: str | None) -> int:
    from handoffs.accounts import cleaning
    from handoffs.accounts.models import Agent

    named = Agent.objects.filter(name__iexact=cleaning.line(name, "name")).order_by("workflow")
    found = [agent for agent in named if workflow in (None, agent.workflow)]
    if not found:
        raise click.ClickException(f"There is no agent called {name}. See `handrail agent list`.")
    if len(found) > 1:
        workflows = ", ".join(agent.workflow for agent in found)
        raise click.ClickException(f"{name} is in {workflows}. Say which, with --workflow.")
    return found[0].id
