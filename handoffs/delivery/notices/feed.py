"""A person's notices in the app.

It uses raw SQL, because every page counts them, with a lateral join that the ORM lacks.
"""

from datetime import datetime
from typing import NamedTuple

from handoffs import db
from handoffs.delivery.models import Preferences
from handoffs.delivery.notices.groups import (
    TOPICS,
    Seen,
    as_seen_by,
    audience_of,
    heading,
    read_group,
)
from handoffs.domain.callers import Person

PAGE = 25
MOST_COUNTED = 99
NEWEST = 2**63 - 1

# Each audience's and topic's part is read in order from an index, so the time does not depend on
# how many notices there are. Someone in two of a feed item's audiences gets it once.
_FEED = """
    SELECT DISTINCT ON (b.number) {columns}
    FROM unnest(%(audiences)s::text[]) a, unnest(%(topics)s::text[]) t, LATERAL (
        SELECT {columns} FROM delivery_bulletin b
        WHERE audience = a AND topic = t AND number > %(after)s::int8 AND number < %(before)s::int8
        ORDER BY number DESC LIMIT %(most)s) b
    ORDER BY b.number DESC LIMIT %(most)s"""


class Entry(NamedTuple):
    number: int
    at: datetime
    is_unread: bool
    seen: Seen

    @property
    def heading(self) -> str:
        return heading(self.seen.group.topic, self.seen.count)


class Page(NamedTuple):
    entries: list[Entry]
    has_older: bool
    unread: int


def preferences_of(person: Person) -> Preferences:
    return Preferences.objects.filter(user__email=person.email).first() or Preferences()


def unread_count(person: Person) -> int:
    """Stops counting just past MOST_COUNTED."""
    return _unread(person, preferences_of(person))


def page_of(person: Person, *, topic: str = "", before: int = NEWEST) -> Page:
    preferences = preferences_of(person)
    rows = db.query(
        _FEED.format(columns='b.number, b.at, b."group"'),
        _scope(person, preferences)
        | {"after": 0, "before": before, "most": PAGE + 1}
        | ({"topics": [topic]} if topic else {}),
    )
    groups = as_seen_by(person, [read_group(text) for *_, text in rows[:PAGE]])
    entries = [
        Entry(number, at, number > preferences.read_to, seen)
        for (number, at, _), seen in zip(rows, groups, strict=False)
    ]
    return Page(entries, len(rows) > PAGE, _unread(person, preferences))


def _unread(person: Person, preferences: Preferences) -> int:
    span = {"after": preferences.read_to, "before": NEWEST, "most": MOST_COUNTED + 1}
    return len(db.query(_FEED.format(columns="b.number"), _scope(person, preferences) | span))


def _scope(person: Person, preferences: Preferences) -> dict[str, object]:
    return {
        "audiences": [*person.teams, audience_of(person.email)],
        "topics": [str(topic) for topic in TOPICS if topic not in preferences.hidden],
    }
