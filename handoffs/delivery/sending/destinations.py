"""The destinations: an endpoint, the mail server or a chat channel. None waits for another.

It uses raw SQL, because the sender polls them, and leases every webhook here.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any, ClassVar

import httpx2
from django.conf import settings

from handoffs import clock, db, hooks
from handoffs.delivery.models import MAIL, Message, channel_destination, endpoint_destination
from handoffs.delivery.notices.digests import channel_words, mail_words
from handoffs.delivery.notices.outages import merge_overdue
from handoffs.delivery.sending import chat, http, smtp
from handoffs.delivery.sending.retries import Outcome
from handoffs.domain.urls import is_under
from handoffs.encryption import decrypt
from handoffs.models import Callback, Webhook

Row = Webhook | Message
Job = Callable[[], Awaitable[Outcome]]
Clients = dict[tuple[str, str], httpx2.AsyncClient]

# How much longer than its attempt a lease lasts: time to start it, and to record the outcome.
LEASE_MARGIN = 10


def _first_due(model: type[Row], match: str) -> str:
    table = model._meta.db_table
    return f"(SELECT min(next_at) FROM {table} WHERE next_at IS NOT NULL AND {match})"


_ENDPOINTS = f"""
    SELECT e.id, e.url, e.secret, e.is_prefix, a.id, a.name
    FROM handoffs_endpoint e JOIN accounts_agent a ON a.id = e.agent_id
    WHERE e.disabled_at IS NULL AND a.is_active
    AND {_first_due(Webhook, "endpoint_id = e.id")} <= %s"""
_CHANNELS = f"""
    SELECT c.id, c.team, c.name, c.address FROM delivery_channel c
    WHERE {_first_due(Message, "lane = 'chat:' || c.id")} <= %s"""
_MAIL = f"SELECT WHERE {_first_due(Message, 'lane = %s')} <= %s"


@cache
def _lease(model: type[Row], column: str) -> str:
    table = model._meta.db_table
    return f"""
        UPDATE {table} t SET next_at = %(until)s, tries = tries + 1
        WHERE id = ANY(ARRAY(
            SELECT id FROM {table} WHERE {column} = %(owner)s AND next_at <= %(now)s
            ORDER BY next_at LIMIT %(most)s FOR NO KEY UPDATE SKIP LOCKED))
        AND NOT EXISTS (SELECT FROM handoffs_site WHERE held_since IS NOT NULL)
        RETURNING {db.columns(model, "t")}"""


@dataclass
class Destination:
    key: str
    label: str  # for alerts
    link: str

    width: ClassVar[int]  # the most that one worker has on their way at once

    def lease(self, most: int) -> list[Any]:
        """Takes due rows by moving `next_at` on: if this worker dies, they fall due again."""
        return merge_overdue(self.key, self._take(Message, "lane", self.key, most))

    def longest_attempt(self) -> int:
        return int(settings.DELIVERY_SECONDS)

    def prepare(self, row: Any, clients: Clients) -> Job | None:
        """Does all that needs the database. None where there is no longer anything to say."""
        raise NotImplementedError

    def _take(self, model: type[Row], column: str, owner: object, most: int) -> list[Any]:
        now = clock.now()
        until = now + timedelta(seconds=self.longest_attempt() + LEASE_MARGIN)
        params = {"owner": owner, "now": now, "until": until, "most": most}
        return [db.build(model, row) for row in db.query(_lease(model, column), params)]


@dataclass
class EndpointDestination(Destination):
    id: int
    url: str  # encrypted, like the secret
    secret: str

    width = 16

    def lease(self, most: int) -> list[Any]:
        return self._take(Webhook, "endpoint_id", self.id, most)

    def prepare(self, row: Webhook, clients: Clients) -> Job | None:
        url, secret = decrypt(self.url), decrypt(self.secret)
        return partial(http.post, self._client(url, clients), url, secret, row.id, row.body)

    def _client(self, url: str, clients: Clients) -> httpx2.AsyncClient:
        if (place := (self.key, url)) not in clients:
            clients[place] = http.new_client(url)
        return clients[place]


class CallbackDestination(EndpointDestination):
    """All the addresses under one prefix. They share a host, and so a circuit breaker."""

    def prepare(self, row: Webhook, clients: Clients) -> Job | None:
        prefix, secret = decrypt(self.url), decrypt(self.secret)
        callback = Callback.objects.filter(id=row.callback_id).first() if row.callback_id else None
        # An administrator may have changed the prefix since the address was given.
        if callback is None or not is_under(url := decrypt(callback.url), prefix):
            return None
        client = self._client(prefix, clients)
        return partial(http.post_callback, client, url, secret, row.id, row.body)


class MailDestination(Destination):
    width = 4

    def longest_attempt(self) -> int:
        return int(settings.DELIVERY_SECONDS + settings.SMTP_CONFIRM_SECONDS)

    def prepare(self, row: Message, clients: Clients) -> Job | None:
        if row.digest:
            if (words := mail_words(row)) is None:
                return None
            row.subject, row.text = words.subject, words.letter()
        else:
            row.text, row.html = decrypt(row.text), row.html and decrypt(row.html)
        return partial(asyncio.to_thread, smtp.send, row)


@dataclass
class ChannelDestination(Destination):
    team: str
    address: str

    width = 1  # chat services allow about one message a second

    def prepare(self, row: Message, clients: Clients) -> Job | None:
        if row.digest:
            if (words := channel_words(row, self.team)) is None:
                return None
            title, text, markdown = words.subject, words.text(), words.markdown()
        else:
            title, text = row.subject, decrypt(row.text)
            markdown = text
        send = partial(chat.send, decrypt(self.address), title=title, text=text, markdown=markdown)
        return partial(asyncio.to_thread, send)


def due_destinations(now: datetime) -> Iterator[Destination]:
    for id, url, secret, is_prefix, agent_id, agent in db.query(_ENDPOINTS, [now]):
        label = f"the {'callback addresses' if is_prefix else 'endpoint'} of the agent {agent}"
        link = hooks.page_urls["agent"](agent_id)
        destination = CallbackDestination if is_prefix else EndpointDestination
        yield destination(endpoint_destination(id), label, link, id, url, secret)
    if settings.MAIL_CONFIGURED and db.query(_MAIL, [MAIL, now]):
        yield MailDestination(MAIL, "the mail server", "/notices/teams/")
    for id, team, name, address in db.query(_CHANNELS, [now]):
        label, link = f"the channel {name} of the team {team}", f"/notices/teams/{team}/"
        yield ChannelDestination(channel_destination(id), label, link, team, address)
