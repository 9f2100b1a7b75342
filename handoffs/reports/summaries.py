"""The managers' weekly mail. It leaves the app, so it holds no title and no payload value."""

from datetime import datetime, time
from urllib.parse import urlencode

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string

from handoffs import clock
from handoffs.accounts.models import User
from handoffs.accounts.queries import team_names
from handoffs.delivery.mail_queue import queue_mail
from handoffs.delivery.models import Preferences
from handoffs.domain.callers import SYSTEM, Person
from handoffs.models import Alert, Handoff
from handoffs.reports import links
from handoffs.reports.figures import make_report
from handoffs.reports.models import Summary
from handoffs.reports.periods import DAY, Period, day_of
from handoffs.reports.rollups import site_zone
from handoffs.reports.scopes import Scope
from handoffs.reports.wording import period_name

SEND_AT = time(7)  # on Monday, in the site's time zone
WEEK = 7 * DAY

_ANY_MANAGER = Person(SYSTEM, frozenset(), is_manager=True, is_admin=False)


def send_weekly_summary() -> None:
    """Queues last week's, once. After downtime it goes late, and older weeks are passed over."""
    now, zone = clock.now(), site_zone()
    today = day_of(now, zone)
    monday = today - DAY * today.weekday() - WEEK
    week = Period.of_days(monday, monday + WEEK - DAY, zone)
    if (
        not settings.MAIL_CONFIGURED
        or now < datetime.combine(monday + WEEK, SEND_AT, zone)
        or Summary.objects.filter(monday=monday).exists()
        or not Handoff.objects.filter(opened_at__lt=week.end).exists()
    ):
        return
    scope = Scope(_ANY_MANAGER, week, now)
    report = make_report(scope)
    before = Period.of_days(monday - WEEK, monday - DAY, zone)
    context = {
        "scope": scope,
        "report": report,
        "team_names": team_names(),
        "totals": report.totals,
        "before": make_report(Scope(_ANY_MANAGER, before, now)).totals,
        "findings": [r for r in report.agreement if r.verdict in ("could-relax", "overconfident")],
        "alert_count": Alert.objects.filter(resolved_at=None).count(),
        "site": settings.BASE_URL,
        "link": f"{settings.BASE_URL}{links.DASHBOARD}?{urlencode(week.params())}",
    }
    subject = f"Handrail's week: {period_name(week)}"
    text = render_to_string("reports/summary.txt", context)
    declined = Preferences.objects.filter(mail__summary=False).values("user")
    managers = User.objects.filter(is_manager=True, is_active=True).exclude(id__in=declined)
    with transaction.atomic():
        if Summary.objects.get_or_create(monday=monday)[1]:
            for manager in managers:
                queue_mail(manager.email, subject=subject, text=text)
