"""Turns notices into direct messages that wait to be sent.

They are never sent to a channel, because Handrail cannot know who reads one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from handoffs.accounts.keys import active_people
from handoffs.delivery.notices.groups import SAMPLE, Group, merged, read_digest
from handoffs.delivery.slack.models import Installation, OptIn, Post
from handoffs.domain import jsontext
from handoffs.hooks import RecordsHook
from handoffs.models import Notice
from handoffs.queries.eligibility import away

if TYPE_CHECKING:
    from handoffs.delivery.notices.dispatch import News

FIRST = datetime(2000, 1, 1, tzinfo=UTC)  # as `next_at`, it goes before any backlog
# These change a message that the person has already. The others give them a new one.
_REMINDERS = (Notice.Topic.WARNING, Notice.Topic.BREACH)


def queue(news: Sequence["News"], now: datetime) -> None:
    """In the dispatch's transaction, of which only one runs at a time."""
    if not Installation.objects.exclude(bot_token="").exists():
        return
    teams = set(OptIn.objects.values_list("team", flat=True))
    if not (news := [n for n in news if n.group.kind_id and not teams.isdisjoint(n.about)]):
        return
    gap = timedelta(seconds=settings.GROUP_SECONDS)
    recent = Post.objects.filter(send_at__gt=now - gap).exclude(handoff_id=None)
    sent = Counter(recent.values_list("email", "urgent"))
    earlier = Post.objects.filter(handoff_id__in={id for n in news for id in n.group.ids})
    has = set(earlier.values_list("email", "handoff_id"))
    waiting = set(earlier.filter(channel="").values_list("email", "handoff_id"))
    absent = set(away().values_list("email", flat=True))
    posts: list[Post] = []
    bursts: dict[tuple[str, bool], list[Group]] = defaultdict(list)
    for email, person in active_people().items():
        for item in () if email in absent else news:
            if item.person not in (None, email) or teams.isdisjoint(item.teams_of(person)):
                continue
            group, reader = item.group, (email, item.group.urgent)
            known = has if group.topic in _REMINDERS else waiting
            ids = [id for id in map(UUID, group.ids) if (email, id) not in known]
            if group.count > len(group.ids) or (ids and sent[reader] + len(ids) > SAMPLE):
                bursts[reader].append(group)
                continue
            sent[reader] += len(ids)
            for id in ids:
                has.add((email, id))
                waiting.add((email, id))
                posts.append(
                    Post(email=email, handoff_id=id, urgent=group.urgent, send_at=now, next_at=now)
                )
    Post.objects.bulk_create(posts)
    for (email, urgent), groups in bursts.items():
        _add_to_digest(email, urgent, groups, now, gap / 4 if urgent else gap)


def _add_to_digest(
    email: str, urgent: bool, groups: list[Group], now: datetime, gap: timedelta
) -> None:
    digests = Post.objects.filter(email=email, urgent=urgent, handoff_id=None)
    recent = digests.filter(Q(send_at__gt=now - gap) | Q(next_at__isnull=False))
    last = recent.order_by("-send_at").select_for_update().first()
    if last and not last.channel and last.next_at:
        last.digest = jsontext.dumps(merged(read_digest(last.digest) + groups))
        last.save(update_fields=["digest"])
        return
    due = max(now, last.send_at + gap) if last else now
    digest = jsontext.dumps(merged(groups))
    Post.objects.create(email=email, urgent=urgent, digest=digest, send_at=due, next_at=due)


class Posts(RecordsHook):
    def erase_handoffs(self, ids: Sequence[UUID]) -> None:
        Post.objects.filter(handoff_id__in=ids).update(next_at=FIRST)
