"""Where an agent's webhooks go."""

import base64
import secrets
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator

from handoffs.accounts.actions.agents import changing_agent
from handoffs.accounts.actions.rights import Actor
from handoffs.actions.audit import record
from handoffs.domain.errors import Invalid
from handoffs.models import Endpoint


def add_endpoint(agent_id: int, url: str, *, actor: Actor) -> Endpoint:
    url = url.strip()
    try:
        URLValidator(["http", "https"])(url)
    except ValidationError:
        raise Invalid.one("url", "Enter an address that starts with https:// or http://.") from None
    with changing_agent(agent_id, actor) as agent:
        endpoint = Endpoint.objects.create(agent=agent, url=url, secret=_new_secret())
        # The rest of an address can be a secret.
        data = {"endpoint": endpoint.id, "host": urlsplit(url).hostname}
        record("endpoint.added", actor=actor, subject=agent.subject, data=data)
        return endpoint


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
