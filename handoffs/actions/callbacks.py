"""Callback addresses, with which a workflow engine is woken when its handoff ends.

An address is checked before the open and added after it, in a transaction of its own. So an open
without one pays nothing, and a new handoff, a repeat and a rejoin all go the same way. The agent
has no answer until both have committed, and its retry adds the address that a crash left out.
"""

from typing import NamedTuple
from uuid import UUID

from handoffs.actions.locking import as_agent
from handoffs.domain import urls
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict, Invalid
from handoffs.encryption import decrypt, encrypt, readable
from handoffs.models import Callback
from handoffs.queries.callbacks import prefix_of
from handoffs.queries.handoffs import content_of

FIELD = "callback_url"
MOST_PER_HANDOFF = 20


class Address(NamedTuple):
    url: str
    endpoint_id: int  # of the prefix that allows it


def check_callback(url: str | None, *, actor: AgentCaller) -> Address | None:
    if url is None:
        return None
    url = str(urls.normalize(url, field=FIELD))
    if (prefix := prefix_of(actor.id)) is None:
        message = "This agent has no callback prefix. An administrator can give it one."
        raise Invalid.one(FIELD, message)
    if not urls.is_under(url, decrypt(prefix.url)):
        raise Invalid.one(FIELD, "This address is not under the agent's callback prefix.")
    return Address(url, prefix.id)


def add_callback(id: UUID, address: Address, *, actor: AgentCaller) -> None:
    """If the handoff has ended already, a new address is told at once."""
    with as_agent(id, actor) as change:
        handoff = change.handoff
        if content_of(handoff) is None:
            raise Conflict("erased", "This handoff has been erased. Open a new one.")
        stored = Callback.objects.filter(handoff=id, endpoint=address.endpoint_id)
        known = [readable(url) for url in stored.values_list("url", flat=True)]
        if address.url in known:
            return
        if len(known) >= MOST_PER_HANDOFF:
            detail = (
                f"The handoff {id} has {MOST_PER_HANDOFF} callback addresses, and takes no more."
            )
            raise Conflict("too_many_callbacks", detail)
        callback = Callback(
            handoff_id=id, endpoint_id=address.endpoint_id, url=encrypt(address.url)
        )
        change.batch.insert(callback)
        handoff.has_callbacks = True
        change.record("callback_added", actor=actor, endpoint=address.endpoint_id)
        change.call_back([callback])
