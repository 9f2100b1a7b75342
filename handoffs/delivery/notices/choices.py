"""What people and teams choose to hear of, and where."""

from collections.abc import Collection, Mapping

from django.db import transaction
from django.db.models.functions import Greatest

from handoffs import clock
from handoffs.accounts.models import Team, User
from handoffs.actions.audit import record
from handoffs.delivery.circuit_breakers import FAILING, reset_breaker
from handoffs.delivery.endpoints import require_admin
from handoffs.delivery.mail_queue import queue_mail
from handoffs.delivery.models import (
    MAIL,
    Channel,
    CircuitBreaker,
    Message,
    Preferences,
    TeamPreferences,
)
from handoffs.delivery.notices.feed import page_of
from handoffs.delivery.notices.groups import TOPICS
from handoffs.delivery.sending.chat import service_for
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound
from handoffs.domain.slas import MANAGERS
from handoffs.domain.urls import URL_LENGTH
from handoffs.encryption import encrypt

SUMMARY = "summary"  # the managers' weekly mail: a choice beside the topics
TEST_SUBJECT = "A test from Handrail"


def teams_for(actor: Person) -> dict[str, str]:
    """The names of the teams whose notices the actor may set, by slug."""
    if not (actor.is_manager or actor.is_admin):
        raise Forbidden("managers_only", "A team's notices are set by managers and administrators.")
    return dict(Team.objects.order_by("name").values_list("slug", "name")) | {MANAGERS: "Managers"}


def team_name(team: str, *, actor: Person) -> str:
    if (name := teams_for(actor).get(team)) is None:
        raise NotFound("team")
    return name


def mark_read(number: int, *, actor: Person) -> None:
    """Up to the newest notice that was on the page: what came since stays unread."""
    newest = max((entry.number for entry in page_of(actor).entries), default=0)
    mine = Preferences.objects.filter(pk=_preferences(actor).pk)
    mine.update(read_to=Greatest("read_to", min(number, newest)))


@transaction.atomic
def set_preferences(*, mail: Mapping[str, bool], hidden: Collection[str], actor: Person) -> None:
    """A topic that `mail` leaves out follows the team."""
    chosen = {
        "mail": {str(topic): mail[topic] for topic in (*TOPICS, SUMMARY) if topic in mail},
        "hidden": _topics(hidden),
    }
    Preferences.objects.filter(pk=_preferences(actor).pk).update(**chosen)
    record("notices.preferences_set", actor=actor, subject=f"user:{actor.email}", data=chosen)


@transaction.atomic
def set_team_preferences(
    team: str, *, mail: Collection[str], send_titles: bool, actor: Person
) -> None:
    team_name(team, actor=actor)
    chosen = {"mail": _topics(mail), "send_titles": send_titles}
    TeamPreferences.objects.update_or_create(team=team, defaults=chosen)
    record("notices.preferences_set", actor=actor, subject=f"team:{team}", data=chosen)


def add_channel(
    team: str, *, name: str, address: str, topics: Collection[str] = TOPICS, actor: Person
) -> Channel:
    require_admin(actor)
    team_name(team, actor=actor)
    address = address.strip()
    is_one = len(address) <= URL_LENGTH and " " not in address and address.isprintable()
    if (service := service_for(address) if is_one else None) is None:
        message = "Give one Slack or Teams webhook URL, or another address that Apprise knows."
        raise Invalid.one("address", message)
    fields = {
        "address": encrypt(address),
        "service": str(service.service_name),
        "topics": _topics(topics),
    }
    with transaction.atomic():
        channel, is_new = Channel.objects.get_or_create(team=team, name=name, defaults=fields)
        if not is_new:
            raise Invalid.one("name", "The team already has a channel of this name.")
        _record("channel.added", channel, actor)
    return channel


@transaction.atomic
def set_channel_topics(id: int, topics: Collection[str], *, team: str, actor: Person) -> None:
    channel = _lock(id, team, actor)
    channel.topics = _topics(topics)
    channel.save(update_fields=["topics"])
    _record("channel.changed", channel, actor)


@transaction.atomic
def remove_channel(id: int, *, team: str, actor: Person) -> None:
    require_admin(actor)
    channel = _lock(id, team, actor)
    Message.objects.filter(destination=channel.destination, next_at__isnull=False).update(
        next_at=None
    )
    reset_breaker(channel.destination, FAILING, actor=actor)
    _record("channel.removed", channel, actor)
    channel.delete()


@transaction.atomic
def send_test_message(id: int, *, team: str, actor: Person) -> None:
    destination = _lock(id, team, actor).destination
    text = encrypt("This channel is set up. Notices will arrive here.")
    Message.objects.create(
        destination=destination,
        to=destination,
        subject=TEST_SUBJECT,
        text=text,
        next_at=clock.now(),
    )
    CircuitBreaker.objects.filter(destination=destination).update(paused_until=None)


@transaction.atomic
def send_test_mail(*, actor: Person) -> None:
    teams_for(actor)
    if not queue_mail(actor.email, subject=TEST_SUBJECT, text="Mail from Handrail reaches you.\n"):
        raise Conflict("no_mail_server", "No mail server is set up.")
    CircuitBreaker.objects.filter(destination=MAIL).update(paused_until=None)


def _preferences(person: Person) -> Preferences:
    return Preferences.objects.get_or_create(user=User.objects.get(email=person.email))[0]


def _topics(chosen: Collection[str]) -> list[str]:
    return [str(topic) for topic in TOPICS if topic in chosen]


def _lock(id: int, team: str, actor: Person) -> Channel:
    team_name(team, actor=actor)
    if channel := Channel.objects.filter(id=id, team=team).select_for_update().first():
        return channel
    raise NotFound("channel")


def _record(type: str, channel: Channel, actor: Person) -> None:
    data = {"channel": channel.id, "service": channel.service, "topics": channel.topics}
    subject = f"team:{channel.team}"
    record(type, actor=actor, subject=subject, data=data, content={"name": channel.name})
