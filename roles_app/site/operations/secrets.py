"""Finds the stored secrets that this machine's encryption keys cannot read."""

from collections.abc import Iterator

from allauth.mfa.models import Authenticator

from handoffs import encryption
from handoffs.delivery.models import Channel
from handoffs.models import Endpoint

_MOST_NAMED = 5


def _stored() -> Iterator[tuple[str, str]]:
    for agent, secret in Endpoint.objects.values_list("agent__name", "secret"):
        yield f"a webhook secret of the agent {agent}", secret
    for team, name, address in Channel.objects.values_list("team", "name", "address"):
        yield f"the channel {name} of the team {team}", address
    for email, data in Authenticator.objects.values_list("user__email", "data"):
        yield f"the second factor of {email}", data.get("secret") or data["seed"]


def unreadable() -> str | None:
    """A sentence that names them, if there are any."""
    found = set()
    for name, stored in _stored():
        try:
            encryption.decrypt(stored)
        except encryption.WrongKey:
            found.add(name)
    if not found:
        return None
    more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return (
        f"This machine cannot read {', '.join(sorted(found)[:_MOST_NAMED])}{more}. Give every"
        " machine the same HANDRAIL_ENCRYPTION_KEY, and list any other that was used in"
        " HANDRAIL_OLD_ENCRYPTION_KEYS. If that key is lost, replace those secrets."
    )
