"""Turns Notice rows into feed items for the app, and into messages for mail and chat.

PostgreSQL counts a batch of notices into a few groups, so the work in Python grows with the sorts
of notice and with the readers, and not with the handoffs. One dispatch runs at a time: bulletins
then commit in the order of their numbers, and one number can stand for all that a person has read.

A message that has not been tried yet takes in the notices that follow it. The first after a quiet
spell is due at once, and each later one a set time after the last.

It uses raw SQL, because every open makes a notification.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from handoffs import clock, db
from handoffs.accounts.keys import active_people
from handoffs.delivery.models import (
    MAIL,
    Channel,
    FeedItem,
    Message,
    Preferences,
    TeamPreferences,
)
from handoffs.delivery.notices.digests import STALE_AFTER
from handoffs.delivery.notices.groups import (
    SAMPLE,
    TOPICS,
    Group,
    audience_of,
    merged,
    read_digest,
    read_group,
)
from handoffs.delivery.notices.rotas import on_duty_by_team
from handoffs.delivery.slack import outbox as slack
from handoffs.domain import jsontext
from handoffs.domain.callers import Person
from handoffs.domain.states import PRIORITIES
from handoffs.models import Notice
from handoffs.queries.eligibility import away

BATCH = 5000

# Each pace has messages of its own, so that a flood of one sort holds up no other.
ROUTINE, DUE_SOON, PRESSING, URGENT = "routine", "due_soon", "pressing", "urgent"
ROUTINE_PAUSES = 20  # An arrival is routine if the time to its deadline is at least so many pauses.

_WAITING = "SELECT id FROM handoffs_notice WHERE NOT dispatched ORDER BY id LIMIT"
# LIMIT keeps each look-up an index probe: a join could be planned over all the handoffs.
_TAKE = f"""
    WITH taken AS (
        UPDATE handoffs_notice SET dispatched = true
        WHERE id = ANY(ARRAY({_WAITING} {BATCH})) RETURNING *)
    SELECT n.teams, n.person, CASE WHEN n.person IS NULL THEN n.teams ELSE h.teams END AS about,
           h.unable, max(n.at), min(h.due_at - n.at), n.topic, h.definition_id,
           coalesce(h.priority = {PRIORITIES.index("urgent")}, false) AS urgent, count(*),
           (array_agg(coalesce(n.handoff_id::text, n.alert_id::text) ORDER BY n.id))[:{SAMPLE}]
    FROM taken n LEFT JOIN LATERAL (
        SELECT definition_id, priority, due_at, ended_at, team || escalated_to AS teams,
               CASE WHEN n.topic = '{Notice.Topic.ARRIVAL}' THEN barred || voters END AS unable
        FROM handoffs_handoff WHERE id = n.handoff_id LIMIT 1) h ON true
    WHERE (h.ended_at IS NULL OR n.at > %s) AND num_nonnulls(h.definition_id, n.alert_id) > 0
    GROUP BY n.teams, n.person, about, h.unable, n.topic, h.definition_id, urgent
    ORDER BY max(n.id)"""
_NUMBERS = """
    SELECT nextval(pg_get_serial_sequence('delivery_bulletin', 'id')) FROM generate_series(1, %s)"""
_LATEST = """
    SELECT m."to", m.pace, m.id, greatest(m.send_at, m.delivered_at)
    FROM unnest(%s::text[], %s::text[]) AS wanted("to", pace), LATERAL (
        SELECT * FROM delivery_message WHERE "to" = wanted."to" AND pace = wanted.pace
        ORDER BY send_at DESC LIMIT 1) m"""


class News(NamedTuple):
    teams: list[str]
    person: str | None
    about: list[str]  # the teams whose preferences count: for one person's notice, the handoff's
    unable: list[str] | None  # who cannot decide an arrival: they are barred, or have voted
    at: datetime
    time_left: timedelta | None  # to the nearest deadline; None for alerts
    group: Group
    on_duty: Mapping[str, list[str]] = {}  # for each team whose rota says whom to tell

    def teams_of(self, person: Person) -> set[str]:
        """Those for whose sake the person is told."""
        own = person.teams.intersection(self.about)
        return {team for team in own if person.email in self.on_duty.get(team, [person.email])}

    @property
    def audiences(self) -> list[str]:
        people = [email for team in self.teams for email in self.on_duty.get(team, ())]
        people += [self.person] if self.person else []
        teams = (team for team in self.teams if team not in self.on_duty)
        return list(dict.fromkeys([*teams, *map(audience_of, people)]))

    @property
    def key(self) -> str:
        """The same for one sort of notice, to the same people, in one minute."""
        sort = (self.group.topic, self.group.kind_id, self.group.urgent)
        return jsontext.dumps([int(self.at.timestamp() // 60), *sort, self.audiences])

    @property
    def pace(self) -> str:
        if self.group.urgent:
            return URGENT
        if self.group.topic != Notice.Topic.ARRIVAL or self.time_left is None:
            return PRESSING
        return DUE_SOON if self.time_left < ROUTINE_PAUSES * _gap(ROUTINE) else ROUTINE


def dispatch() -> None:
    """Takes a backlog in full, and leaves what arrives meanwhile to the next tick."""
    while waiting := db.query(f"SELECT count(*) FROM ({_WAITING} {BATCH}) AS n")[0][0]:
        with transaction.atomic():
            if not db.try_lock("handrail.dispatch"):
                return
            now = clock.now()
            if news := _with_rotas(list(_take(now)), now):
                _post(news)
                _queue(news, now)
                slack.queue(news, now)
        if waiting < BATCH:
            return


def _take(now: datetime) -> Iterator[News]:
    for teams, person, about, unable, at, time_left, topic, kind_id, urgent, count, ids in db.query(
        _TAKE, [now - STALE_AFTER]
    ):
        once = tuple(dict.fromkeys(ids))
        count -= len(ids) - len(once)
        group = Group(topic=topic, kind_id=kind_id, urgent=urgent, count=count, ids=once)
        yield News(teams, person, about, unable, at, time_left, group)


def _with_rotas(news: list[News], now: datetime) -> list[News]:
    """Only arrivals follow a rota. If nobody acts, the warning reaches the whole team."""
    arrival = Notice.Topic.ARRIVAL
    on_duty = on_duty_by_team({t for n in news if n.group.topic == arrival for t in n.teams}, now)

    def with_rota(item: News) -> News:
        unable = set(item.unable or ())
        able = {team: emails for team, emails in on_duty.items() if not unable.issuperset(emails)}
        return item._replace(on_duty=able)

    return [with_rota(n) if n.group.topic == arrival else n for n in news]


def _post(news: Sequence[News]) -> None:
    """A group that grows is posted afresh, so that it is unread and at the top again."""
    earlier = FeedItem.objects.filter(key__in=[item.key for item in news])
    groups = {key: read_group(text) for key, text in earlier.values_list("key", "group")}
    earlier.delete()
    latest = {}
    for item in news:
        key = item.key
        groups[key] = groups[key].joined(item.group) if key in groups else item.group
        latest[key] = item
    batch = db.Batch()
    numbers = db.query(_NUMBERS, [len(latest)])
    for (key, item), (number,) in zip(latest.items(), numbers, strict=True):
        shared = {"topic": item.group.topic, "number": number, "key": key, "at": item.at}
        for audience in item.audiences:
            batch.insert(FeedItem(audience=audience, group=jsontext.dumps(groups[key]), **shared))
    batch.save()


def _readers(news: Sequence[News]) -> Iterator[tuple[str, str, News]]:
    """Each destination and address that wants an item."""
    for channel in Channel.objects.filter(team__in={team for item in news for team in item.teams}):
        for item in news:
            if channel.team in item.teams and item.group.topic in channel.topics:
                yield channel.destination, channel.destination, item
    if not settings.MAIL_CONFIGURED:
        return
    usual = dict(TeamPreferences.objects.values_list("team", "mail"))
    chosen = dict(Preferences.objects.exclude(mail={}).values_list("user__email", "mail"))
    absent = set(away().values_list("email", flat=True))
    for email, person in active_people().items():
        for item in () if email in absent else news:
            topic, teams = item.group.topic, item.teams_of(person)
            if item.person == email if item.person else teams:
                default = any(topic in usual.get(team, TOPICS) for team in teams)
                if chosen.get(email, {}).get(topic, default):
                    yield MAIL, email, item


def _queue(news: Sequence[News], now: datetime) -> None:
    wanted: dict[tuple[str, str, str], list[Group]] = defaultdict(list)
    for destination, to, item in _readers(news):
        wanted[destination, to, item.pace].append(item.group)
    if not wanted:
        return
    _, addresses, paces = map(list, zip(*wanted, strict=True))
    latest = {(to, pace): (id, at) for to, pace, id, at in db.query(_LATEST, [addresses, paces])}
    untried = Message.objects.filter(id__in=[id for id, _ in latest.values()], tries=0)
    growing = {(row.to, row.pace): row for row in untried.select_for_update(no_key=True)}
    batch = db.Batch()
    for (destination, to, pace), groups in wanted.items():
        if message := growing.get((to, pace)):
            message.digest = jsontext.dumps(merged(read_digest(message.digest) + groups))
            batch.update(message, ("digest",))
            continue
        due = max(now, latest[to, pace][1] + _gap(pace)) if (to, pace) in latest else now
        digest = jsontext.dumps(merged(groups))
        batch.insert(
            Message(
                destination=destination, to=to, pace=pace, digest=digest, send_at=due, next_at=due
            )
        )
    batch.save()


def _gap(pace: str) -> timedelta:
    return timedelta(seconds=settings.GROUP_SECONDS) / (1 if pace == ROUTINE else 4)
