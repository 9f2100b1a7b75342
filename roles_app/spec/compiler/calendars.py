"""Calendars: time zones, working hours and holidays."""

from functools import cache
from zoneinfo import available_timezones

import holidays

from handoffs.domain.calendars import MINUTES_A_DAY, Calendar, Week
from handoffs.domain.hours import parse_days, parse_period, parse_week, require_plain
from roles_app.spec.findings import Findings
from roles_app.spec.schema import handoffs as written

WHOLE_WEEK: Week = (((0, MINUTES_A_DAY),),) * 7


def compile_calendar(name: str, node: written.Calendar, found: Findings) -> Calendar:
    days_off = node.holidays or written.Holidays()
    country, subdivision = _region(days_off, found)
    return Calendar(
        name=name,
        time_zone=time_zone(node.time_zone, node.line("time_zone"), found),
        week=_week(node, found),
        country=country,
        subdivision=subdivision,
        dates=tuple(sorted(set(days_off.dates))),
    )


@cache
def _zones() -> dict[str, str]:
    # `localtime` is whatever this machine is set to, and would differ between machines.
    return {zone.casefold(): zone for zone in sorted(available_timezones() - {"localtime"})}


def time_zone(text: str, line: int, found: Findings) -> str:
    if zone := _zones().get(text.replace(" ", "_").casefold()):
        return zone
    # Near `CST` is `UCT`, which is six hours out. Only a place is worth suggesting.
    hint = found.hint(text, [zone for zone in _zones().values() if "/" in zone])
    fix = hint if "Did you" in hint else " Use an IANA name, such as America/Chicago."
    found.error("bad-time-zone", line, f"'{text}' is not a time zone.{fix}")
    return "UTC"


def _week(node: written.Calendar, found: Findings) -> Week:
    if node.hours is None and not node.has("hours"):
        return WHOLE_WEEK
    line = node.line("hours")
    try:
        for days, periods in (node.hours or {}).items():
            line = node.line("hours", days)
            parse_days(days)
            for row, period in enumerate(periods):
                line = node.line("hours", days, row)
                parse_period(period)
                try:
                    require_plain(period)
                except ValueError as slip:  # a stored spec keeps the hours that it had
                    found.error("bad-hours", line, str(slip))
        return parse_week(node.hours or {})
    except ValueError as error:
        found.error("bad-hours", line, str(error))
        return WHOLE_WEEK


def _region(node: written.Holidays, found: Findings) -> tuple[str | None, str | None]:
    if not node.country:
        if node.subdivision:
            message = "A subdivision needs its country. Add one, as in country: US."
            found.error("bad-holidays", node.line("subdivision"), message)
        return None, None
    country = node.country.upper()
    try:
        # The library looks a country up among all of its own names, so only a code goes to it.
        code = country if country.isalpha() and len(country) in (2, 3) else "unknown"
        known = holidays.country_holidays(code)
    except NotImplementedError:
        message = f"No holidays are known for '{node.country}'. Use an ISO code, such as US or DE."
        found.error("bad-holidays", node.line("country"), message)
        return None, None
    names = {**{code: code for code in known.subdivisions}, **known.subdivisions_aliases}
    subdivision = {n.casefold(): c for n, c in names.items()}.get(node.subdivision.casefold())
    if node.subdivision and subdivision is None:
        fix = found.hint(node.subdivision, names) or " Remove it."
        message = f"{country} has no subdivision '{node.subdivision}'.{fix}"
        found.error("bad-holidays", node.line("subdivision"), message)
    return country, subdivision
