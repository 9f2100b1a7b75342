"""Sends each post that is due, and keeps it in step with its handoff.

A post is drawn from the handoff as it is at that moment, so many changes make one update, and a
retry follows the rights and erasures of its own moment. No transaction is open during a call.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import UUID

from django.db import OperationalError
from django.db.models import BooleanField, Exists, ExpressionWrapper, Max, OuterRef, Q
from django.utils import timezone
from slack_sdk import WebClient

from handoffs import clock, db
from handoffs.accounts.cleaning import time_zones
from handoffs.accounts.keys import active_people
from handoffs.accounts.models import User
from handoffs.delivery.slack import api
from handoffs.delivery.slack.api import SlackError
from handoffs.delivery.slack.models import Click, Installation, Member, Post
from handoffs.delivery.slack.outbox import FIRST
from handoffs.delivery.slack.setup import opted_in
from handoffs.domain.errors import NotFound
from handoffs.domain.states import PENDING
from handoffs.models import Event, Handoff
from handoffs.models.events import ADMINISTRATIVE
from handoffs.slack import messages, people
from handoffs.slack.messages import Message
from handoffs.slack.requests import Request

log = logging.getLogger(__name__)

BATCH = 20
LEASE = timedelta(minutes=1)
CORRECTIONS_OVERLAP = timedelta(minutes=10)  # One may commit well after the time that it has.
KEPT_FOR = timedelta(days=30)  # the record of a click, and of a digest
ERASED = "This request has been erased."
NOT_YOURS = "This request is no longer yours to see."
_UPDATE = "update"
_GONE = ("message_not_found", "channel_not_found")
_NOT_EDITABLE = ("edit_window_closed", "cant_update_message")
_NOT_TAKEN = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long")


class Sender:
    def __init__(self, web: WebClient) -> None:
        self._web = web
        self._limited_until: dict[str, datetime] = {}  # by method, and by channel for posting
        self._site_event: int | None = None
        self._corrected_since = FIRST
        self._rest_until = clock.now()
        self._outage = ""
        self._refusals: dict[UUID, str] = {}  # of new messages, since Slack last took one

    @property
    def problem(self) -> str:
        """Why messages are not getting through, if they are not."""
        why = self._outage or next(iter(self._refusals.copy().values()), "")
        return why and f"Messages cannot be sent. {why}"

    def send_due(self, app: Installation) -> bool:
        """Returns whether more may be due. One process sends at a time."""
        tried: list[Post] = []

        def send_to_slack() -> None:
            self._find_changes()
            while len(tried) < BATCH and (post := self._next()):
                tried.append(post)
                self._try(app, post)

        if clock.now() >= self._rest_until:
            db.run_exclusively(send_to_slack)
        return len(tried) == BATCH

    def _next(self) -> Post | None:
        """Open requests go first, so that a large erasure delays none of them."""
        now = clock.now()
        due = Post.objects.filter(next_at__lte=now)
        if now < self._limited_until.get(_UPDATE, now):
            due = due.filter(ts="")
        is_open = ExpressionWrapper(Q(ts="") | Q(is_live=True), BooleanField())
        return None if now < self._rest_until else due.order_by(is_open.desc(), "next_at").first()

    def _find_changes(self) -> None:
        """A handoff's events are written under its lock, so a later one has a higher id."""
        now, idle = clock.now(), Post.objects.filter(next_at=None)
        later = Event.objects.filter(handoff=OuterRef("handoff_id"), id__gt=OuterRef("last_event"))
        live = idle.filter(is_live=True)
        # These can change anyone's rights, or pause or revoke an agent.
        others = Event.objects.filter(ADMINISTRATIVE).exclude(type__startswith="user.sign")
        newest = others.order_by("-id").values_list("id", flat=True).first() or 0
        if newest == self._site_event:
            live = live.filter(Exists(later))
        live.update(next_at=now)
        # A decision can be marked as wrong long after its message has stopped being live.
        corrected = Handoff.objects.filter(corrected_at__gt=self._corrected_since).values("id")
        idle.filter(Exists(later), handoff_id__in=corrected).update(next_at=now)
        self._site_event, self._corrected_since = newest, now - CORRECTIONS_OVERLAP

    def _try(self, app: Installation, post: Post) -> None:
        lease, row = clock.now() + LEASE, Post.objects.filter(id=post.id)
        row.update(next_at=lease)
        next_at, tries = None, 0
        try:
            self._send(app, post)
            self._outage = ""
            self._refusals.pop(post.id, None)
        except OperationalError:
            raise
        except Exception as error:
            next_at, tries = self._after_failure(post, error)
        # Whoever made it due again meanwhile, such as an erasure, has the last word.
        row.filter(next_at=lease).update(next_at=next_at, tries=tries)

    def _after_failure(self, post: Post, error: Exception) -> tuple[datetime, int]:
        """Nothing is given up, since a message that is left behind could not be blanked."""
        now = clock.now()
        if not isinstance(error, SlackError):
            log.exception("Could not prepare the Slack message %s.", post.id)
            Post.objects.filter(id=post.id).update(was_refused=True)
        elif error.code == api.RATE_LIMITED:
            if post.ts and post.next_at and now < self._limited_until.get(_UPDATE, now):
                return post.next_at, post.tries  # It keeps its place, and `_next` passes over it.
            return now + timedelta(seconds=error.retry_after), post.tries
        elif error.code in (api.UNREACHABLE, *api.BAD_TOKEN):
            self._outage = str(error)
            self._rest_until = now + timedelta(seconds=min(2**post.tries, 30))
            return self._rest_until, min(post.tries + 1, 5)
        elif error.code in _NOT_TAKEN and not post.was_refused:
            Post.objects.filter(id=post.id).update(was_refused=True)
            return now, post.tries
        else:
            log.warning("%s The message %s will be tried again.", str(error), post.id)
            if not post.ts:
                self._refusals[post.id] = str(error)
        return now + timedelta(seconds=min(5 * 2**post.tries, 3600)), min(post.tries + 1, 10)

    def _send(self, app: Installation, post: Post) -> None:
        row = Post.objects.filter(id=post.id)
        if post.channel and not post.ts:
            post.ts = self._find(post)
            row.update(ts=post.ts)
        if post.handoff_id is None:
            self._send_digest(app, post)
            return
        events = Event.objects.filter(handoff=post.handoff_id)
        last_event = events.aggregate(last=Max("id"))["last"] or 0  # read before the handoff is
        state = Handoff.objects.filter(id=post.handoff_id).exclude(fingerprint="")
        status, awaited = state.values_list("status", "awaited").first() or (None, False)
        if not post.ts and status != PENDING:
            row.delete()
        elif status is None:
            self._update(post, messages.blank(ERASED))
            row.delete()
        else:
            member = self._member(app, post.email)
            if (message := self._draw(app, post, member)) and not post.ts:
                self._post(post, member, message)
            elif post.ts:
                self._update(post, message or messages.blank(NOT_YOURS))
            else:
                row.delete()
            row.update(last_event=last_event, is_live=status == PENDING or awaited)

    def _draw(self, app: Installation, post: Post, member: Member) -> Message | None:
        """None if they should not have it."""
        assert post.handoff_id
        person = active_people([post.email]).get(post.email)
        if person is None or member.problem or (post.ts and post.channel != member.channel):
            return None
        try:
            request = Request(app, post.handoff_id, person)
        except NotFound:
            return None
        is_wanted = request.review.is_eligible and not opted_in().isdisjoint(person.teams)
        if not (post.ts or is_wanted):
            return None
        zone = User.objects.get(email=post.email).time_zone or member.time_zone
        with timezone.override(zone if zone in time_zones() else "UTC"):
            return messages.of_request(request, was_refused=post.was_refused)

    def _send_digest(self, app: Installation, post: Post) -> None:
        person = active_people([post.email]).get(post.email)
        if post.ts or person is None or opted_in().isdisjoint(person.teams):
            return
        member, row = self._member(app, post.email), Post.objects.filter(id=post.id)
        if not member.problem:
            row.update(channel=member.channel)  # From now on nothing more joins it.
            if message := messages.of_digest(person, row.get().digest):
                self._post(post, member, message)

    def _member(self, app: Installation, email: str) -> Member:
        if member := people.known_member(email):
            return member
        with self._calling("lookup"):
            return people.look_up(self._web, app, email)

    def _post(self, post: Post, member: Member, message: Message) -> None:
        row = Post.objects.filter(id=post.id)
        try:
            with self._calling(f"post {member.channel}"):
                row.update(channel=member.channel)
                content = message.sent_as(post.id) | {"unfurl_links": False, "unfurl_media": False}
                sent = self._web.chat_postMessage(channel=member.channel, **content)
        except SlackError as error:
            if error.code == api.RATE_LIMITED:  # It was certainly not sent, so needs no finding.
                row.update(channel="")
            raise
        row.update(ts=sent["ts"], fingerprint=message.fingerprint)
        self._refusals.clear()

    def _update(self, post: Post, message: Message) -> None:
        row = Post.objects.filter(id=post.id)
        if message.fingerprint == post.fingerprint:
            return
        row.update(fingerprint="")  # After a lost answer, nobody knows what it shows.
        try:
            with self._calling(_UPDATE):
                self._web.chat_update(channel=post.channel, ts=post.ts, **message.sent_as(post.id))
        except SlackError as error:
            if error.code in _NOT_EDITABLE:  # The workspace limits editing.
                with self._calling("delete"):
                    self._web.chat_delete(channel=post.channel, ts=post.ts)
            elif error.code not in _GONE:
                raise
            if error.code == "channel_not_found":
                row.delete()
            else:  # It starts again as a new message, which is sent only if they can still decide.
                row.update(channel="", ts="", next_at=clock.now())
        else:
            row.update(fingerprint=message.fingerprint)

    def _find(self, post: Post) -> str:
        """Slack may have taken an attempt whose answer never came."""
        since = f"{(post.send_at - timedelta(hours=1)).timestamp():.0f}"
        try:
            with self._calling("history"):
                for page in self._web.conversations_history(channel=post.channel, oldest=since):
                    for message in page["messages"]:
                        if (message.get("blocks") or [{}])[0].get("block_id") == post.id.hex:
                            return message["ts"]
        except SlackError as error:
            if error.code not in _GONE:
                raise
        return ""

    @contextmanager
    def _calling(self, limit: str) -> Iterator[None]:
        """Obeys Retry-After for every post, and not only for the one that was refused."""
        if (left := (self._limited_until.get(limit, FIRST) - clock.now()).total_seconds()) > 0:
            raise SlackError(api.RATE_LIMITED, left)
        try:
            with api.calling():
                yield
        except SlackError as error:
            if error.retry_after:
                self._limited_until[limit] = clock.now() + timedelta(seconds=error.retry_after)
            raise


def tidy() -> None:
    """Also catches what changes with no event, such as someone's becoming a guest in Slack."""
    now = clock.now()
    Post.objects.filter(is_live=True, next_at=None).update(next_at=now)
    # Retention can delete a handoff that was never erased.
    is_kept = Exists(Handoff.objects.filter(id=OuterRef("handoff_id")))
    Post.objects.filter(~is_kept, next_at=None).exclude(handoff_id=None).update(next_at=now)
    Click.objects.filter(at__lt=now - KEPT_FOR).delete()
    Post.objects.filter(handoff_id=None, next_at=None, send_at__lt=now - KEPT_FOR).delete()
