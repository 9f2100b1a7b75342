import click

from roles_app.site import cli
from roles_app.site.commands._accounts import say, table


@click.group()
def command() -> None:
    """Add, change and list people, and let a locked-out one back in."""


@command.command()
@click.argument("email")
@click.option("--team", "teams", multiple=True, metavar="TEAM", help="Repeat it for each team.")
@click.option("--manager", is_flag=True, help="Sees and reassigns every handoff.")
@click.option("--admin", is_flag=True, help="Manages people, agents and specs.")
@click.option("--name", default="", help="Their full name.")
def add(email: str, teams: tuple[str, ...], manager: bool, admin: bool, name: str) -> None:
    """Add a person, and print a one-time link with which they set a password."""
    with cli.database():
        from handoffs.account_actions import links, people, rights

        with rights.accounts_locked():
            slugs, made = _ensure_teams(teams)
            user = people.add_person(
                email,
                name=name,
                teams=slugs,
                is_manager=manager,
                is_admin=admin,
                actor=cli.operator(),
            )
            address = links.password_link(user.email, actor=cli.operator())
    say(f"{made}Added {user.email}. They set a password with this one-time link:")
    click.echo(address)


@command.command()
@click.argument("email")
@click.option("--join", multiple=True, metavar="TEAM", help="Add them to a team.")
@click.option("--leave", multiple=True, metavar="TEAM", help="Take them out of a team.")
@click.option("--manager/--no-manager", default=None)
@click.option("--admin/--no-admin", default=None)
def change(
    email: str,
    join: tuple[str, ...],
    leave: tuple[str, ...],
    manager: bool | None,
    admin: bool | None,
) -> None:
    """Change a person's teams or rights."""
    with cli.database():
        from handoffs.account_actions import people, rights
        from handoffs.accounts import queries

        with rights.accounts_locked():
            joining, made = _ensure_teams(join)
            leaving, unknown = _ensure_teams(leave)
            if unknown:
                raise click.ClickException("--leave names a team that does not exist.")
            people.change_rights(
                email,
                join=joining,
                leave=leaving,
                is_manager=manager,
                is_admin=admin,
                actor=cli.operator(),
            )
        if made:
            say(made.strip())
        _show(queries.person(email).email)


def _ensure_teams(names: tuple[str, ...]) -> tuple[list[str], str]:
    """The teams' ids, whatever their letter case, and a sentence on each that had to be made."""
    from handoffs.account_actions import teams
    from handoffs.actions.versions import lock_teams
    from handoffs.domain.slas import MANAGERS

    known = [MANAGERS, *lock_teams()]
    slugs, made = [], ""
    for name in map(str.strip, names):
        if name not in known:
            name = next((slug for slug in known if slug.lower() == name.lower()), name)
        if name not in known:
            known.append(teams.add_team(name, actor=cli.operator()).slug)
            made += f"Made the team {name}, which no spec names yet.\n"
        slugs.append(name)
    return slugs, made


@command.command("list")
def list_() -> None:
    """List everyone."""
    with cli.database():
        _show()


def _show(email: str | None = None) -> None:
    from handoffs.accounts.models import User

    users = User.objects.filter(email=email) if email else User.objects.all()
    rows = (
        (
            user.email,
            "active" if user.is_active else "deactivated",
            ",".join(["manager"] * user.is_manager + ["admin"] * user.is_admin),
            ",".join(sorted(team.slug for team in user.teams.all())),
        )
        for user in users.order_by("email").prefetch_related("teams")
    )
    table(("EMAIL", "STATE", "RIGHTS", "TEAMS"), rows)


@command.command()
@click.argument("email")
def link(email: str) -> None:
    """Print a new one-time link to set a password. Earlier links stop working."""
    with cli.database():
        from handoffs.account_actions import links

        click.echo(links.password_link(email, actor=cli.operator()))


@command.command("remove-second-factor")
@click.argument("email")
def remove_second_factor(email: str) -> None:
    """Let someone who has lost their authenticator sign in with their password alone."""
    with cli.database():
        from handoffs.account_actions import people

        people.remove_second_factor(email, actor=cli.operator())
    click.echo(f"{email} has no second factor now.")


@command.command()
@click.argument("email")
def deactivate(email: str) -> None:
    """End a person's sessions and tokens, and free what they have claimed."""
    with cli.database():
        from handoffs.account_actions import people

        people.deactivate_person(email, actor=cli.operator())
    click.echo(f"{email} is deactivated.")


@command.command()
@click.argument("email")
def reactivate(email: str) -> None:
    """Let a deactivated person sign in again. Their old tokens stay revoked."""
    with cli.database():
        from handoffs.account_actions import people

        people.reactivate_person(email, actor=cli.operator())
    click.echo(f"{email} is active.")
