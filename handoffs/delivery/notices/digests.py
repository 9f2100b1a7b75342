"""Puts a message's notices into words, at the moment that it is sent.

So a retry follows the rights, the preferences and the erasures of that moment.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import quote

from django.conf import settings

from handoffs import clock
from handoffs.accounts.keys import active_people
from handoffs.delivery.models import Message, TeamPreferences
from handoffs.delivery.notices.groups import Seen, as_seen_by, heading, read_digest
from handoffs.delivery.notices.plain import plain
from handoffs.domain.callers import Person
from handoffs.domain.slas import MANAGERS
from handoffs.domain.states import PENDING
from handoffs.queries.decisions import status_words
from handoffs.queries.documents import page_path
from handoffs.queries.kinds import kind_name

MOST_LINES = 15
STALE_AFTER = timedelta(minutes=1)  # a notice this late, of something that has ended, is dropped


class Line(NamedTuple):
    words: str
    url: str


class Words(NamedTuple):
    subject: str
    lines: list[Line]

    def text(self) -> str:
        return "\n\n".join(f"{words}\n{url}" for words, url in self.lines)

    def markdown(self) -> str:
        return "\n".join(f"- {words} — [Open]({url})" for words, url in self.lines)

    def letter(self) -> str:
        preferences = f"{settings.BASE_URL}/notices/preferences/"
        return f"{self.text()}\n\n-- \nHandrail. Choose what you are mailed about:\n{preferences}\n"


def mail_words(message: Message) -> Words | None:
    reader = active_people([message.to]).get(message.to)
    return _words(message, reader, _teams_that_send_titles()) if reader else None


def channel_words(message: Message, team: str) -> Words | None:
    """A title needs the permission of the channel's team as well as of the handoff's."""
    reader = Person("", frozenset([team]), is_manager=team == MANAGERS, is_admin=False)
    titled = _teams_that_send_titles()
    return _words(message, reader, titled if team in titled else ())


def _teams_that_send_titles() -> set[str]:
    return set(TeamPreferences.objects.filter(send_titles=True).values_list("team", flat=True))


def _words(message: Message, reader: Person, titled: Collection[str]) -> Words | None:
    is_late = clock.now() - message.created_at > STALE_AFTER
    groups = as_seen_by(reader, read_digest(message.digest))
    if not (groups := [seen for seen in groups if (seen.is_open if is_late else seen.count)]):
        return None
    # The more groups, the fewer of each one's handoffs are listed.
    each = max(MOST_LINES // len(groups) - 1, 0)
    lines = [line for seen in groups for line in _lines(seen, titled, each)]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 1 :] = [_line("And more", "/notices/")]
    return Words(_subject(groups), lines)


def _subject(groups: list[Seen]) -> str:
    """Never holds a title: subjects show on locked screens and in mail servers' logs."""
    counts: Counter[str] = Counter()
    for seen in groups:
        counts[seen.group.topic] += seen.count
    names = {seen.kind_name for seen in groups}
    subject = ", ".join(heading(topic, count) for topic, count in counts.items())
    if len(counts) > 1:
        subject = ", ".join(_counted(topic, count) for topic, count in counts.items())
    if len(names) > 1:
        subject += f" in {len(names)} kinds" if len(counts) == 1 else ""
    elif name := names.pop():
        subject += f": {plain(name, 100)}"
    elif groups[0].count == len(groups[0].alerts) == 1:
        subject += f": {plain(groups[0].alerts[0].message, 100)}"
    return subject + (" (urgent)" if any(seen.group.urgent for seen in groups) else "")


def _counted(topic: str, count: int) -> str:
    return heading(topic, count) if count > 1 else f"1 {heading(topic, 1).lower()}"


def _lines(seen: Seen, titled: Collection[str], most: int) -> Iterator[Line]:
    topic, name = seen.group.topic, plain(seen.kind_name, 100)
    most = most or int(seen.count == 1)
    listed = [
        _line(f"Alert: {plain(alert.message, 300)}", alert.link or "/dashboard/")
        for alert in seen.alerts[:most]
    ]
    for handoff, summary in seen.summarized[:most]:
        words = f"{heading(topic, 1)}: {plain(kind_name(handoff), 100)}"
        if handoff.team in titled and summary.title not in ("", kind_name(handoff)):
            words += f" — “{plain(summary.title)}”"
        if handoff.status != PENDING:
            words += f" (since {status_words(handoff)})"
        listed.append(_line(words, page_path(handoff)))
    yield from listed
    if rest := seen.count - len(listed):
        words = f"And {rest:,} more" if listed else heading(topic, rest)
        yield _line(f"{words}: {name}" if name else words, "/" if name else "/dashboard/")


def _line(words: str, path: str) -> Line:
    return Line(words, settings.BASE_URL + quote(path, safe="/?=&%#"))
