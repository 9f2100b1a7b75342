"""The tags and filters that docs/develop/contributing.md lists."""

import base64
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django import template
from django.conf import settings
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import get_text_list

from handoffs import clock
from handoffs.domain.callers import Person
from handoffs.domain.kinds import humanize
from handoffs.pages import text
from handoffs.pages.icons import icon
from handoffs.pages.values.render import show
from handoffs.queries.decisions import status_words
from handoffs.queries.site import site_and_pauses, sweep_has_stalled
from handoffs.wording import times
from handoffs.wording.pauses import given_reason, what_is_paused

register = template.Library()
NOTHING = "–"

register.filter("visible", text.visible)
register.filter("plain", text.plain)
register.filter(what_is_paused)
register.filter(given_reason)
register.filter("status", status_words)
register.simple_tag(icon)
register.simple_tag(show, name="show_value")


@register.filter
def words(name: object) -> str:
    return humanize(str(name))


@register.filter
def listed(names: Sequence[str]) -> str:
    """As `a, b and c`."""
    return get_text_list(list(names), "and")


def _time(at: datetime, shown: str) -> SafeString:
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', at.isoformat(), times.exact(at), shown
    )


@register.filter
def instant(at: datetime | None) -> str:
    return _time(at, times.instant(at)) if at else NOTHING


@register.filter
def exact_instant(at: datetime | None) -> str:
    return _time(at, times.exact(at)) if at else NOTHING


@register.filter
def ago(at: datetime | None) -> str:
    if not at:
        return NOTHING
    since = clock.now() - at
    length = times.duration(since)
    return _time(at, f"{length} ago" if since >= timedelta() else f"in {length}")


@register.filter
def duration(length: float | timedelta | None) -> str:
    # A template gives a missing variable as "".
    return NOTHING if length is None or isinstance(length, str) else times.duration(length)


@register.simple_tag(takes_context=True)
def current(context: template.Context, *sections: str) -> str:
    """Marks a link as current where the address starts with one of `sections`."""
    here = context["request"].path.split("/")[1]
    return SafeString('aria-current="page"') if here in sections else ""


@register.simple_tag(takes_context=True)
def draft(context: template.Context, form: str, subject: UUID | str) -> str:
    """The attributes by which static/js/keeping.js keeps what is typed in a form.

    The browser's own copy is turned off: on Back, it would refill a form that has been sent.
    """
    name, owner = f"{form}:{subject}", context["request"].user.id
    key = salted_hmac("handrail.draft", f"{name} {owner}", algorithm="sha256").digest()
    attributes = 'data-draft="{}" data-owner="{}" data-draft-key="{}" autocomplete="off"'
    return format_html(attributes, name, owner, base64.b64encode(key).decode())


@register.inclusion_tag("parts/banners.html")
def site_banners(person: Person, away_until: datetime | None = None) -> dict[str, Any]:
    site, pauses = site_and_pauses()
    return {
        "is_admin": person.is_admin,
        "may_pause": person.is_manager or person.is_admin,
        "pauses": pauses,
        "away_until": away_until if away_until and away_until > clock.now() else None,
        "demo": settings.DEMO,
        "stalled": (person.is_manager or person.is_admin) and sweep_has_stalled(site),
        "held_since": site.held_since,
    }
