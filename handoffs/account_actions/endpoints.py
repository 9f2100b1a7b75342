"""Where an agent's webhooks go. Pausing and redelivering are in `handoffs.delivery.endpoints`."""

import base64
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2

from handoffs.account_actions.agents import changing_agent
from handoffs.account_actions.rights import Actor, as_admin
from handoffs.actions.audit import record
from handoffs.delivery.circuit_breakers import FAILING, GIVEN_UP, GONE, reset_breaker
from handoffs.delivery.endpoints import disable_endpoint, enable_endpoint
from handoffs.delivery.models import Attempt, endpoint_destination
from handoffs.domain.errors import Invalid, NotFound
from handoffs.domain.urls import check_prefix, check_url
from handoffs.encryption import encrypt, readable
from handoffs.models import Callback, Endpoint
from handoffs.queries.callbacks import prefix_of

_PLAIN_SEGMENT = re.compile(r"[a-z]{0,12}([-_][a-z]{1,12})?|v?\d{1,2}")


def add_endpoint(agent_id: int, url: str, *, actor: Actor) -> tuple[Endpoint, str]:
    """Returns the endpoint and its signing secret."""
    url, secret = check_url(url, field="webhook"), _new_secret()
    with changing_agent(agent_id, actor) as agent:
        _require_new(agent.id, url)
        endpoint = Endpoint.objects.create(agent=agent, url=encrypt(url), secret=encrypt(secret))
        _record("added", endpoint, actor)
        return endpoint, secret


def set_callback_prefix(
    agent_id: int, url: str, *, actor: Actor, secret: str | None = None
) -> str | None:
    """Returns the signing secret if the agent had no prefix. A changed one keeps its secret."""
    url, secret = check_prefix(url), secret or _new_secret()
    with changing_agent(agent_id, actor) as agent:
        if prefix := prefix_of(agent.id):
            move_endpoint(prefix.id, url, actor=actor)
            return None
        prefix = Endpoint.objects.create(
            agent=agent, url=encrypt(url), secret=encrypt(secret), is_prefix=True
        )
        _record("added", prefix, actor)
        return secret


def remove_callback_prefix(agent_id: int, *, actor: Actor) -> None:
    """With the addresses that were given under it, so nothing more is sent to them."""
    with changing_agent(agent_id, actor) as agent:
        if (prefix := prefix_of(agent.id)) is None:
            raise NotFound("callback prefix")
    delete_endpoint(prefix.id, actor=actor)


def move_endpoint(id: int, url: str, *, actor: Actor) -> None:
    """The webhooks that are waiting go to the new address. Callbacks go only if it covers them."""
    with _changing(id, actor) as endpoint:
        url = (check_prefix if endpoint.is_prefix else check_url)(url, field="webhook")
        if url != readable(endpoint.url):
            if not endpoint.is_prefix:
                _require_new(endpoint.agent_id, url)
            endpoint.url = encrypt(url)
            endpoint.save(update_fields=["url"])
            _record("moved", endpoint, actor)
            enable_endpoint(id, actor=actor)


def rotate_secret(id: int, *, actor: Actor) -> str:
    secret = _new_secret()
    with _changing(id, actor) as endpoint:
        endpoint.secret = encrypt(secret)
        endpoint.save(update_fields=["secret"])
        _record("secret_rotated", endpoint, actor)
        return secret


def delete_endpoint(id: int, *, actor: Actor) -> None:
    """With its webhooks, sent or waiting."""
    disable_endpoint(id, actor=actor)  # Committed first, so that no more are made meanwhile.
    Callback.objects.filter(
        endpoint=id
    ).delete()  # Likewise: these are queued while it is disabled.
    with _changing(id, actor) as endpoint:
        Attempt.objects.filter(webhook__endpoint=endpoint).delete()
        endpoint.webhooks.all().delete()
        reset_breaker(endpoint_destination(id), FAILING, GIVEN_UP, GONE, actor=actor)
        _record("deleted", endpoint, actor)
        endpoint.delete()


def label_of(endpoint: Endpoint) -> str:
    """For administrators' lists. Of the path it has only plain words: the rest may be a secret."""
    url = readable(endpoint.url)
    segments = httpx2.URL(url).path.rstrip("/").split("/") if url else []
    shown = (each if _PLAIN_SEGMENT.fullmatch(each) else "…" for each in segments)
    return host_of(endpoint) + "/".join(shown)


def host_of(endpoint: Endpoint) -> str:
    """All of its address that is safe to keep on the record: the rest can hold a secret."""
    url = readable(endpoint.url)
    return httpx2.URL(url).netloc.decode() if url else "Unreadable address"


@contextmanager
def _changing(id: int, actor: Actor) -> Iterator[Endpoint]:
    with as_admin(actor):
        endpoint = Endpoint.objects.filter(id=id).first()
        if endpoint is None:
            raise NotFound("endpoint")
        yield endpoint


def _require_new(agent_id: int, url: str) -> None:
    endpoints = Endpoint.objects.filter(agent=agent_id, is_prefix=False)
    if url in (readable(endpoint.url) for endpoint in endpoints):
        raise Invalid.one("webhook", "This agent has an endpoint at that address already.")


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def _record(verb: str, endpoint: Endpoint, actor: Actor) -> None:
    data = {"endpoint": endpoint.id, "host": host_of(endpoint)}
    if endpoint.is_prefix:
        data["callback_prefix"] = True
    record(f"endpoint.{verb}", actor=actor, subject=endpoint.agent.subject, data=data)
