"""Teams. A spec makes those that it names, and an administrator can make more."""

from handoffs.account_actions.rights import Actor, as_admin
from handoffs.accounts import cleaning
from handoffs.accounts.models import Team
from handoffs.actions.audit import record
from handoffs.actions.versions import lock_teams
from handoffs.domain.errors import Invalid, NotFound
from handoffs.domain.slas import MANAGERS


def add_team(slug: str, *, name: str = "", actor: Actor) -> Team:
    slug = cleaning.team_id(slug, "slug")
    name = cleaning.line(name, "name") or slug
    with as_admin(actor):
        if slug.lower() == MANAGERS:
            raise Invalid.one("slug", "That team is built in: every manager is in it.")
        if twin := next((id for id in lock_teams() if id.lower() == slug.lower()), None):
            raise Invalid.one("slug", f"There is already a team called {twin}.")
        team = Team.objects.create(slug=slug, name=name)
        record("team.added", actor=actor, subject=f"team:{slug}", content={"name": name})
        return team


def rename_team(slug: str, name: str, *, actor: Actor) -> None:
    """Specs and handoffs know a team by its id, which stays."""
    name = cleaning.line(name, "name", required=True)
    with as_admin(actor):
        team = Team.objects.filter(slug=slug).first()
        if team is None:
            raise NotFound("team")
        if team.name != name:
            team.name = name
            team.save()
            record("team.renamed", actor=actor, subject=f"team:{slug}", content={"name": name})
