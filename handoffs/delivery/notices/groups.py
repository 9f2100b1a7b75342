"""Notices of one sort, counted together."""

from collections.abc import Iterable, Sequence
from uuid import UUID

import msgspec

from handoffs.domain import jsontext
from handoffs.domain.callers import Person
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Handoff, Notice
from handoffs.queries.decisions import Summary, summaries
from handoffs.queries.handoffs import can_see
from handoffs.queries.kinds import kind_name, rules_by_id

SAMPLE = 5

# For one, and for several.
_HEADINGS: dict[str, tuple[str, str]] = {
    Notice.Topic.ALERT: ("Alert", "{} alerts"),
    Notice.Topic.ESCALATION: ("Escalated to your team", "{} escalated to your team"),
    Notice.Topic.BREACH: ("Overdue", "{} overdue"),
    Notice.Topic.WARNING: ("Due soon", "{} due soon"),
    Notice.Topic.ANSWER: ("Answered", "{} answered"),
    Notice.Topic.ASSIGNMENT: ("Assigned", "{} assigned"),
    Notice.Topic.ARRIVAL: ("New", "{} new"),
}
TOPICS = tuple(_HEADINGS)  # the most pressing first


class Group(msgspec.Struct, frozen=True, kw_only=True):
    """Holds ids and no words. It is stored as JSON, so a new field needs a default."""

    topic: str
    kind_id: int | None  # None for alerts
    urgent: bool
    count: int
    ids: tuple[str, ...]  # of the first few handoffs, or alerts

    def joined(self, later: "Group") -> "Group":
        ids = tuple(dict.fromkeys(self.ids + later.ids))
        repeats = len(self.ids) + len(later.ids) - len(ids)
        count = self.count + later.count - repeats
        return msgspec.structs.replace(self, count=count, ids=ids[:SAMPLE])


read_group = jsontext.decoder(Group).decode
read_digest = jsontext.decoder(list[Group]).decode


def heading(topic: str, count: int) -> str:
    return _HEADINGS[topic][count > 1].format(f"{count:,}")


def merged(groups: Iterable[Group]) -> list[Group]:
    sorts: dict[tuple[str, int | None, bool], Group] = {}
    for group in groups:
        sort = (group.topic, group.kind_id, group.urgent)
        sorts[sort] = sorts[sort].joined(group) if sort in sorts else group
    return sorted(sorts.values(), key=lambda group: TOPICS.index(group.topic))


class Seen(msgspec.Struct, frozen=True):
    """A group, with those of its handoffs or alerts that a reader may see now."""

    group: Group
    handoffs: list[Handoff]
    alerts: list[Alert]
    summaries: dict[UUID, Summary]

    @property
    def summarized(self) -> list[tuple[Handoff, Summary]]:
        return [(handoff, self.summaries[handoff.id]) for handoff in self.handoffs]

    @property
    def kind_name(self) -> str:
        """One rule can cover many tools, and its own name is then only a pattern."""
        if not self.group.kind_id:
            return ""
        rules, names = rules_by_id(self.group.kind_id), set(map(kind_name, self.handoffs))
        if names == {rules.name} or not rules.id.startswith("tool:"):
            return rules.name
        return names.pop() if len(names) == 1 and not self.more else "Tool calls"

    @property
    def more(self) -> int:
        return self.group.count - len(self.group.ids)

    @property
    def count(self) -> int:
        return len(self.handoffs) + len(self.alerts) + self.more

    @property
    def is_open(self) -> bool:
        return bool(
            self.more
            or any(handoff.status == PENDING for handoff in self.handoffs)
            or any(alert.resolved_at is None for alert in self.alerts)
        )


def as_seen_by(reader: Person, groups: Sequence[Group]) -> list[Seen]:
    """Rights are read now: a handoff may have gone to another team since its notice."""
    handoffs = Handoff.objects.in_bulk(
        [UUID(id) for group in groups if group.kind_id for id in group.ids]
    )
    alerts = Alert.objects.in_bulk(
        [int(id) for group in groups if not group.kind_id and reader.is_manager for id in group.ids]
    )
    mine = {str(id): handoff for id, handoff in handoffs.items() if can_see(reader, handoff)}
    decided = summaries(mine.values())
    return [
        Seen(group, [mine[id] for id in group.ids if id in mine], [], decided)
        if group.kind_id
        else Seen(group, [], [alerts[int(id)] for id in group.ids if int(id) in alerts], {})
        for group in groups
    ]


def audience_of(email: str) -> str:
    return f"person:{email}"
