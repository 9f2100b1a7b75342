"""Every stored secret: finds those that this machine cannot read, and changes their key."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from allauth.mfa.models import Authenticator
from django.db import connection
from django.db.models import QuerySet

from handoffs import encryption
from handoffs.actions.audit import record
from handoffs.delivery.models import Channel, Message, Rota
from handoffs.delivery.slack.models import Installation
from handoffs.models import Callback, Endpoint

_MOST_NAMED = 5


class _Secret(NamedTuple):
    name: str
    stored: str
    row: QuerySet[Any]  # matches only while the row holds what was read
    column: str
    within: dict[str, Any] | None = None  # a JSON column's value

    def replace(self, stored: str) -> int:
        """Changes nothing that someone else has changed since it was read."""
        value = self.within and {
            key: stored if old == self.stored else old for key, old in self.within.items()
        }
        return self.row.update(**{self.column: value or stored})


def _in_column(rows: QuerySet[Any], column: str, name: str, *details: str) -> Iterator[_Secret]:
    for id, stored, *values in rows.exclude(**{column: ""}).values_list("id", column, *details):
        yield _Secret(name.format(*values), stored, rows.filter(id=id, **{column: stored}), column)


def _lasting() -> Iterator[_Secret]:
    endpoints, channels = Endpoint.objects.all(), Channel.objects.all()
    yield from _in_column(endpoints, "url", "a webhook address of the agent {}", "agent__name")
    yield from _in_column(endpoints, "secret", "a webhook secret of the agent {}", "agent__name")
    yield from _in_column(channels, "address", "the channel {} of the team {}", "name", "team")
    # Keys are checked before an upgrade too, and older releases have no such table.
    if Rota._meta.db_table in connection.introspection.table_names():
        yield from _in_column(Rota.objects.all(), "url", "the rota feed of the team {}", "team")
    if Installation._meta.db_table in connection.introspection.table_names():
        for column in ("bot_token", "app_token"):
            yield from _in_column(Installation.objects.all(), column, "Slack's tokens")
    for id, email, data in Authenticator.objects.values_list("id", "user__email", "data"):
        row = Authenticator.objects.filter(id=id, data=data)
        stored = data.get("secret") or data["seed"]
        yield _Secret(f"the second factor of {email}", stored, row, "data", data)


def _outdated() -> list[_Secret]:
    """Those that only an old key can read."""
    waiting = Message.objects.filter(next_at__isnull=False)
    mail = (each for part in ("text", "html") for each in _in_column(waiting, part, "a message"))
    callbacks = _in_column(Callback.objects.all(), "url", "a callback address")
    return [
        secret
        for secret in (*_lasting(), *mail, *callbacks)
        if not encryption.is_current(secret.stored) and encryption.readable(secret.stored)
    ]


def count_outdated() -> int:
    return len(_outdated())


def reencrypt(*, actor: str) -> int:
    """Puts under the current key all that an old one wrote. Returns how many."""
    count = 0
    while outdated := _outdated():
        for secret in outdated:
            count += secret.replace(encryption.encrypt(encryption.decrypt(secret.stored)))
    if count:
        record("secrets.reencrypted", actor=actor, subject="site", data={"secrets": count})
    return count


def none_is_readable() -> bool:
    """Whether there are secrets, and this machine can read none of them."""
    return {encryption.readable(secret.stored) for secret in _lasting()} == {None}


def unreadable() -> str | None:
    """A sentence that names them, if there are any."""
    found = {secret.name for secret in _lasting() if encryption.readable(secret.stored) is None}
    if not found:
        return None
    more = f" and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    return (
        f"This machine cannot read {', '.join(sorted(found)[:_MOST_NAMED])}{more}. Give every"
        " machine the same HANDRAIL_ENCRYPTION_KEY, and list any other that was used in"
        " HANDRAIL_OLD_ENCRYPTION_KEYS. If that key is lost, replace those secrets."
    )
