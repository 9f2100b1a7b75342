"""A team's rota: who is on duty, from an iCalendar file or feed.

It says only who is told of new work. Everyone in the team may still decide it.
"""

import re
import time
import unicodedata
import zlib
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import httpx2
from django.conf import settings
from django.db import transaction

from handoffs import clock, periodic
from handoffs.accounts.models import User
from handoffs.accounts.queries import members
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.audit import record
from handoffs.delivery.endpoints import require_admin
from handoffs.delivery.models import Rota
from handoffs.delivery.notices.choices import team_name
from handoffs.domain import ical, jsontext
from handoffs.domain.callers import Person
from handoffs.domain.errors import Invalid
from handoffs.domain.exclusions import addresses
from handoffs.domain.urls import check_url
from handoffs.encryption import encrypt, readable
from handoffs.models import Alert
from handoffs.queries.eligibility import away
from handoffs.queries.kinds import site_calendar

FAILING = "rota_failing"
AHEAD = timedelta(days=31)
FEED_EVERY = timedelta(minutes=5)
FILE_EVERY = timedelta(hours=6)
_GZIP_START = b"\x1f\x8b"

_read_shifts = jsontext.decoder(list[ical.Event]).decode


def shifts_of(rota: Rota) -> list[ical.Event]:
    shifts: list[ical.Event] = _read_shifts(rota.shifts)
    return shifts


def working(shift: ical.Event, people: Collection[User]) -> list[User]:
    """By the emails of its attendees or in its title, and failing those by a name in its title."""
    people = [person for person in people if person.email not in shift.declined]
    if emails := shift.attendees or addresses(shift.summary):
        return [person for person in people if person.email in emails]
    title = _plain(shift.summary)
    return [
        person
        for person in people
        if person.name and re.search(rf"(?<!\w){re.escape(_plain(person.name))}(?!\w)", title)
    ]


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


class Duty(NamedTuple):
    emails: list[str]
    why_nobody: str = ""


def on_duty(rota: Rota, at: datetime) -> Duty:
    """For the page and for notifications alike. With nobody, the whole team is told."""
    if rota.error:
        return Duty([], f"The rota cannot be read. {rota.error}")
    if not (shifts := [shift for shift in shifts_of(rota) if shift.start <= at < shift.end]):
        return Duty([], "The rota has a gap now." if rota.read_at else "The feed is not read yet.")
    present = list(members(rota.team).exclude(id__in=away()))
    emails = sorted({person.email for shift in shifts for person in working(shift, present)})
    why_nobody = "Whoever has this shift is away, has declined it, or is not in the team."
    return Duty(emails, "" if emails else why_nobody)


def on_duty_by_team(teams: Collection[str], at: datetime) -> dict[str, list[str]]:
    rotas = Rota.objects.filter(team__in=teams).defer("file")
    return {rota.team: duty.emails for rota in rotas if (duty := on_duty(rota, at)).emails}


def set_file(team: str, data: bytes, *, actor: Person) -> None:
    team_name(team, actor=actor)
    try:
        shifts = _expand(data)
    except ical.BadCalendar as error:
        raise Invalid.one("file", str(error)) from None
    now = clock.now()
    _save(Rota(team=team, file=data, shifts=shifts, read_at=now, next_at=now + FILE_EVERY), actor)


def set_feed(team: str, url: str, *, actor: Person) -> None:
    """Only an administrator, because the server will call this address. A worker reads it."""
    require_admin(actor)
    team_name(team, actor=actor)
    url = check_url(re.sub(r"(?i)^webcals?://", "https://", url.strip()))
    _save(Rota(team=team, url=encrypt(url), next_at=clock.now()), actor)


@transaction.atomic
def _save(rota: Rota, actor: Person) -> None:
    Rota.objects.filter(team=rota.team).delete()
    rota.save()
    source = "feed" if rota.url else "file"
    record("rota.set", actor=actor, subject=f"team:{rota.team}", data={"source": source})
    _resolve(rota.team)


@transaction.atomic
def remove_rota(team: str, *, actor: Person) -> None:
    team_name(team, actor=actor)
    if Rota.objects.filter(team=team).delete()[0]:
        record("rota.removed", actor=actor, subject=f"team:{team}")
        _resolve(team)


def _resolve(team: str) -> None:
    resolve_alerts(Alert.objects.filter(key=f"{FAILING}:{team}"))


def refresh_due() -> None:
    for rota in Rota.objects.filter(next_at__lte=clock.now()):
        periodic.still_working()
        # A rota that is replaced meanwhile has another id.
        row, next_at = Rota.objects.filter(id=rota.id), clock.now()
        next_at += FEED_EVERY if rota.url else FILE_EVERY
        if not row.filter(next_at=rota.next_at).update(next_at=next_at):
            continue  # another worker has it
        try:
            shifts = _expand(_fetch(rota.url) if rota.url else bytes(rota.file))
        except ical.BadCalendar as error:
            if row.update(error=str(error)):
                message = (
                    f"The rota of the team {rota.team} cannot be read, so the whole team is told"
                    f" of new work. {error}"
                )
                link = f"/notices/teams/{rota.team}/rota/"
                raise_alert(FAILING, about=rota.team, message=message, link=link)
        else:
            row.update(shifts=shifts, error="", read_at=clock.now())
            _resolve(rota.team)


def _expand(data: bytes) -> str:
    now, zone = clock.now(), ZoneInfo(site_calendar().time_zone)
    # A day early, because the library takes a time with no zone as UTC when it compares.
    shifts = ical.events_between(data, now - timedelta(days=1), now + AHEAD, zone)
    return jsontext.dumps(shifts)


def _fetch(stored_url: str) -> bytes:
    """Its errors are in our own words, because a feed's address is a secret."""
    if (url := readable(stored_url)) is None:
        raise ical.BadCalendar("This machine lacks the key that encrypted its address.")
    data, until = b"", time.monotonic() + settings.DELIVERY_SECONDS
    is_local = httpx2.URL(url).host in ("localhost", "127.0.0.1", "::1")
    headers = {"user-agent": "Handrail", "accept-encoding": "identity"}
    try:
        with httpx2.stream(
            "GET", url, headers=headers, timeout=settings.DELIVERY_SECONDS, trust_env=not is_local
        ) as response:
            if not response.is_success:
                moved = " Redirects are not followed." if response.is_redirect else ""
                raise ical.BadCalendar(f"The feed answered {response.status_code}.{moved}")
            for chunk in response.iter_raw():
                data += chunk
                if time.monotonic() > until:
                    raise ical.BadCalendar("The feed is too slow.")
                if len(data) > ical.MOST_BYTES:
                    break
    except httpx2.HTTPError:
        raise ical.BadCalendar("The feed did not answer.") from None
    return _unzipped(data) if data.startswith(_GZIP_START) else data


def _unzipped(data: bytes) -> bytes:
    """Some servers compress a file whatever they are asked for. It stops just past the limit."""
    try:
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(data, ical.MOST_BYTES + 1)
    except zlib.error:
        raise ical.BadCalendar("The feed sent damaged gzip data.") from None
