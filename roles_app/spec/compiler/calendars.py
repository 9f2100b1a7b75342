"""Calendars: time zones, working hours and holidays."""

from datetime import date
from functools import cache
from itertools import chain
from zoneinfo import available_timezones

import holidays

from handoffs.domain.calendars import MINUTES_A_DAY, Calendar, Hours, Week
from handoffs.domain.days import days_in_file, parse_range
from handoffs.domain.hours import parse_days, parse_period, parse_week, require_plain
from roles_app.spec.findings import Findings
from roles_app.spec.schema import handoffs as written

WHOLE_WEEK: Week = (((0, MINUTES_A_DAY),),) * 7
_SAMPLE_YEAR = 2027


def compile_calendar(name: str, node: written.Calendar, found: Findings) -> Calendar:
    days_off = node.holidays or written.Holidays()
    country, subdivision = _region(days_off, found)
    zone, week = time_zone(node.time_zone, node.line("time_zone"), found), _week(node, found)
    return Calendar(
        name=name,
        time_zone=zone,
        week=week,
        country=country,
        subdivision=subdivision,
        dates=tuple(sorted({*chain(*days_off.dates), *_from_file(days_off, zone, found)})),
        special_days=_special_days(days_off, week, found),
    )


def _from_file(node: written.Holidays, zone: str, found: Findings) -> set[date]:
    if "icalendar" not in node.model_fields_set:
        return set()
    try:
        return days_in_file(node.icalendar.encode(), zone)
    except ValueError as error:
        message = f"'icalendar' cannot be used. {error}"
        if node.icalendar and "\n" not in node.icalendar:
            message = (
                f"The file '{node.icalendar}' was not read. The commands look beside the spec "
                "for a UTF-8 file. In a spec that you upload, paste its text here."
            )
        found.error("bad-holidays", node.line("icalendar"), message)
        return set()


def _special_days(
    node: written.Holidays, week: Week, found: Findings
) -> tuple[tuple[date, Hours], ...]:
    """A make-up day has the hours of the week's first working day."""
    special = dict.fromkeys(chain(*node.working_days), next(filter(None, week)))
    for text, periods in node.half_days.items():
        try:
            hours = tuple(sorted(set(map(require_plain, periods))))
            special |= dict.fromkeys(parse_range(text), hours)
        except ValueError as error:
            found.error("bad-holidays", node.line("half_days", text), str(error))
    for day in sorted(special.keys() & set(chain(*node.dates)))[:1]:
        message = f"{day} is a day off under 'dates', and also has hours. Remove one of the two."
        found.error("bad-holidays", node.line("dates"), message)
    return tuple(sorted(special.items()))


@cache
def _depends_on_subdivision(country: str) -> bool:
    national = holidays.country_holidays(country, years=_SAMPLE_YEAR)
    regional = (
        holidays.country_holidays(country, subdiv=code, years=_SAMPLE_YEAR)
        for code in national.subdivisions
    )
    return any(days.keys() != national.keys() for days in regional)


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
    if not node.subdivision and _depends_on_subdivision(country):
        message = (
            f"Days off in {country} differ by region, and this counts only the national ones. Add "
            f"a 'subdivision', such as {known.subdivisions[0]}, or write 'subdivision: none'."
        )
        found.warning("no-subdivision", node.line("country"), message)
    if node.subdivision.casefold() not in ("", "none") and subdivision is None:
        fix = found.hint(node.subdivision, names) or " Remove it."
        message = f"{country} has no subdivision '{node.subdivision}'.{fix}"
        found.error("bad-holidays", node.line("subdivision"), message)
    return country, subdivision
