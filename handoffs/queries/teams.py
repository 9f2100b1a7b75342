"""Teams by the names that people know them by."""

from collections.abc import Mapping

from handoffs.accounts.models import Team
from handoffs.domain.kinds import humanize


def team_label(names: Mapping[str, str], slug: str) -> str:
    name = names.get(slug, slug)
    return humanize(name) if name == slug else name


def team_names(*slugs: str) -> str:
    """For a refusal. It costs a query."""
    names = dict(Team.objects.filter(slug__in=slugs).values_list("slug", "name"))
    return ", ".join(team_label(names, slug) for slug in slugs)
