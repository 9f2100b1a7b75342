"""Takes old events out of the chain, in a way that only the audit key can.

A seal loses the links of the events that go, and what is left of it is signed again. An event that
is deleted any other way leaves its link behind, for `audit verify` to find. Nothing that is already
altered is deleted or signed again, so retention never hides a fault.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from django.db.models import OuterRef, Subquery, TextField
from django.db.models.functions import Cast

from handoffs import audit_keys, db
from handoffs.audit import chain
from handoffs.audit.erasure import HANDOFF_ERASED
from handoffs.audit.models import Seal
from handoffs.domain.callers import SYSTEM
from handoffs.models import Event, EventContent, LogEvent

K = TypeVar("K")
_SEALS_AT_ONCE = 1000


def delete_events(groups: Mapping[K, Sequence[int]], cutoff: datetime) -> list[K]:
    """Deletes each group whose events are all intact and older than `cutoff`, and returns those.

    The caller deletes, in the same transaction, the records that they were about.
    """
    chain.lock()
    covering = Seal.objects.filter(last_event__gte=OuterRef("id")).order_by("last_event")
    found = LogEvent.objects.filter(id__in=[id for ids in groups.values() for id in ids])
    found = found.defer("data", "content").annotate(
        seal=Subquery(covering.values("number")[:1]), text=Cast("data", TextField())
    )
    events = {event.id: event for event in found}
    seals = _intact({event.seal for event in events.values() if event.seal})
    links = {seal.number: dict(chain.links_of(seal)) for seal in seals}
    keys = audit_keys.known()

    def may_go(id: int) -> bool:
        if (event := events.get(id)) is None:
            return False
        # Retention's own erasure of a handoff does not make that handoff young again.
        if event.at >= cutoff and (event.type, event.actor) != (HANDOFF_ERASED, str(SYSTEM)):
            return False
        if event.seal is None:
            key = keys.get(audit_keys.key_id(event.mark))
            return key is not None and audit_keys.is_marked_by(key, event)
        event.data = event.text
        return links.get(event.seal, {}).get(id) == chain.event_hash(event)

    going = [name for name, ids in groups.items() if all(map(may_go, ids))]
    gone = {id for name in going for id in groups[name]}
    db.allow_rewriting()
    for seal in seals:
        left = [link for link in links[seal.number].items() if link[0] not in gone]
        if len(left) < len(links[seal.number]):
            seal.links = b"".join(chain.LINK.pack(*link) for link in left)
            _sign_again(seal, follows=chain.number_before(seal))
    hashes = [hash for id in gone if (hash := events[id].content_hash)]
    db.delete(EventContent.objects.filter(hash__in=hashes))
    db.delete(Event.objects.filter(id__in=gone))
    return going


def delete_empty_seals() -> None:
    """An empty seal stays while the next is whole, because that one's signature covers it."""
    empty, after = Seal.objects.filter(links=b"").order_by("number"), 0
    following = Seal.objects.filter(number__gt=OuterRef("number")).order_by("number")
    pairs = empty.annotate(next=Subquery(following.values("number")[:1]))
    while True:
        with chain.locked():
            nexts = dict(
                pairs.filter(number__gt=after).values_list("number", "next")[:_SEALS_AT_ONCE]
            )
            if not nexts:
                return
            after = max(nexts)
            seals = {seal.number: seal for seal in _intact({*nexts, *filter(None, nexts.values())})}
            gone, changed = [], {}
            for number, next in nexts.items():
                if number in seals and next in seals and seals[next].follows == number:
                    seals[next].follows = chain.number_before(seals[number])
                    changed[next] = seals[next]
                    changed.pop(number, None)
                    gone.append(number)
            db.allow_rewriting()
            db.delete(Seal.objects.filter(number__in=gone))
            for seal in changed.values():
                _sign_again(seal, follows=chain.number_before(seal))


def _intact(numbers: Iterable[int]) -> list[Seal]:
    before = Seal.objects.filter(number=OuterRef("number") - 1).values("signature")
    seals = Seal.objects.filter(number__in=numbers).annotate(previous=Subquery(before))
    keys = audit_keys.known()
    return [
        seal
        for seal in seals
        if seal.key_id in keys and chain.is_signed(keys[seal.key_id], seal, seal.previous or "")
    ]


def _sign_again(seal: Seal, *, follows: int) -> None:
    key = audit_keys.current()
    seal.follows, seal.key_id = follows, key.id
    seal.pruned = chain.pruned_signature(key, seal)
    seal.save(update_fields=["links", "follows", "key_id", "pruned"])
