import click

from roles_app.site import cli
from roles_app.site.commands._accounts import say, table


@click.group()
def command() -> None:
    """Add, list and revoke people's API tokens."""


@command.command()
@click.argument("email")
@click.option("--label", default="", help="What it is for.")
@click.option("--days", type=int, help="How long it lasts.  [default: 90]")
def add(email: str, label: str, days: int | None) -> None:
    """Print a personal API token, which has that person's rights."""
    with cli.database():
        from handoffs.account_actions import tokens

        days = tokens.TOKEN_DAYS if days is None else days
        click.echo(tokens.add_token(email, label=label, days=days, actor=cli.operator()))
    say(f"It expires in {days} day{'s' * (days > 1)}, and cannot be shown again.")


@command.command("list")
@click.argument("email", required=False)
def list_(email: str | None) -> None:
    """List the tokens that work: one person's, or everyone's."""
    with cli.database():
        from handoffs.accounts import queries

        live = queries.live_keys().filter(agent=None).select_related("user")
        rows = (
            (key.id, key.user, key.hint, key.expires_at and key.expires_at.date(), key.label)
            for key in (live.filter(user=queries.person(email)) if email else live)
        )
        table(("ID", "EMAIL", "ENDS IN", "EXPIRES", "LABEL"), rows)


@command.command()
@click.argument("email")
@click.argument("id", type=int)
def revoke(email: str, id: int) -> None:
    """Revoke a token, by the ID that `token list` shows."""
    with cli.database():
        from handoffs.account_actions import tokens

        tokens.revoke_token(email, id, actor=cli.operator())
    click.echo(f"Token {id} is revoked.")


@command.group()
def deploy() -> None:
    """Tokens that can apply one workflow's spec, and do nothing else."""


@deploy.command("add")
@click.argument("workflow")
@click.option("--label", default="", help="What it is for.")
@click.option("--days", type=int, default=90, show_default=True, help="How long it lasts.")
def add_deploy(workflow: str, label: str, days: int) -> None:
    """Print a deploy token for WORKFLOW."""
    with cli.database():
        from handoffs.account_actions.deploy_tokens import add_deploy_token

        click.echo(add_deploy_token(workflow, label=label, days=days, actor=cli.operator()))
    say(f"It expires in {days} day{'s' * (days > 1)}, and cannot be shown again.")


@deploy.command("list")
def list_deploy() -> None:
    """List the deploy tokens that work."""
    with cli.database():
        from handoffs.accounts.deploy_tokens import live_deploy_tokens

        rows = (
            (t.id, t.workflow, t.hint, t.expires_at.date(), t.label) for t in live_deploy_tokens()
        )
        table(("ID", "WORKFLOW", "ENDS IN", "EXPIRES", "LABEL"), rows)


@deploy.command("revoke")
@click.argument("id", type=int)
def revoke_deploy(id: int) -> None:
    """Revoke a deploy token, by the ID that `token deploy list` shows."""
    with cli.database():
        from handoffs.account_actions.deploy_tokens import revoke_deploy_token

        revoke_deploy_token(id, actor=cli.operator())
    click.echo(f"Deploy token {id} is revoked.")
