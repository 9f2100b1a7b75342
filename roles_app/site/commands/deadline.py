from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import click
import msgspec

from handoffs.domain import jsontext
from handoffs.domain.calendars import Calendar, OutOfReach
from handoffs.domain.payloads import suggestion
from handoffs.domain.slas import DEFAULT_SITE_HOURS, Deadlines, Sla
from roles_app.site.commands._reading import FILE, report_on
from roles_app.spec import Spec
from roles_app.spec.compiler.calendars import time_zone
from roles_app.spec.findings import Findings
from roles_app.spec.notation import duration_text, slug


def _instant(context: click.Context, parameter: click.Parameter, text: str) -> datetime:
    if text.strip().lower() == "now":
        return datetime.now(UTC).replace(microsecond=0)
    try:
        instant = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        instant = None
    if instant is None or instant.tzinfo is None or not 1900 <= instant.year <= 9000:
        raise click.BadParameter(
            f"'{text}' is not an instant from 1900 to 9000 with its offset. "
            "Write 2027-03-12T15:00:00Z or 2027-03-12T09:00:00-06:00."
        )
    return instant.astimezone(UTC)


def _zone(context: click.Context, parameter: click.Parameter, text: str) -> str:
    zone = time_zone(text, 1, found := Findings())
    for finding in found.in_order():
        raise click.BadParameter(finding.message)
    return zone


@click.command()
@click.argument("file", type=FILE)
@click.option("--sla", "id", required=True, help="A key of slas, or a handoff's id.")
@click.option(
    "--from", "start", default="now", callback=_instant, help="When it opens.  [default: now]"
)
@click.option(
    "--time-zone",
    "zone",
    default="UTC",
    callback=_zone,
    show_default=True,
    help="The site's, for an SLA on the site's working hours.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the instants as JSON, in UTC.")
def command(file: Path, id: str, start: datetime, zone: str, as_json: bool) -> None:
    """Show when an SLA would be due, with the working."""
    report = report_on(file)
    if report.spec is None:
        for finding in report.errors:
            click.echo(f"{file}:{finding}", err=True)
        raise click.ClickException(f"{file} has errors. Mend them first.")
    sla = _find(report.spec, id)
    site = msgspec.structs.replace(DEFAULT_SITE_HOURS, time_zone=zone)
    if sla.outside_hours and not (sla.calendar or site).is_open(start):
        sla = sla.outside_hours
        click.echo(f"That is outside working hours, so the SLA {sla.id} counts.", err=True)
    calendar = sla.calendar or site
    if sla.calendar is None:
        click.echo(
            f"This SLA counts on the site's working hours, taken here as Monday to Friday, "
            f"09:00 to 17:00 in {zone}.",
            err=True,
        )
    try:
        deadlines = sla.deadlines(start, calendar)
    except OutOfReach as error:
        raise click.ClickException(f"The SLA '{sla.id}' has no deadline: {error}.") from None
    if as_json:
        click.echo(jsontext.dumps(_as_json(sla, calendar, start, deadlines)))
    else:
        click.echo("\n".join(_as_text(sla, calendar, start, deadlines)))


def _find(spec: Spec, id: str) -> Sla:
    # A staged handoff has a deadline for each stage, and none of its own.
    plain = {kind.id: kind.sla for kind in spec.kinds if not kind.stages}
    staged = {f"{kind.id}/{each.id}": each.sla for kind in spec.kinds for each in kind.stages}
    known = {"oversight": spec.oversight, **plain, **staged, **spec.slas}
    if id in known:
        return known[id]
    for name, sla in known.items():
        if name.casefold() == id.casefold():
            return sla
    of_team = {sla for sla in known.values() if sla.team == slug(id)}
    if len(of_team) == 1:
        return of_team.pop()
    raise click.ClickException(f"There is no SLA or handoff '{id}'.{suggestion(id, list(known))}")


def _as_json(sla: Sla, calendar: Calendar, start: datetime, deadlines: Deadlines) -> object:
    steps = zip(sla.escalate, deadlines.escalate_at, strict=True)
    return {
        "sla": sla.id,
        "team": sla.team,
        "time_zone": calendar.time_zone,
        "opened_at": start,
        "warn_at": deadlines.warn_at,
        "due_at": deadlines.due_at,
        "escalations": [{"at": at, "to": step.to} for step, at in steps],
        "expires_at": deadlines.expires_at,
        "working": [
            {"from": opens, "to": closes, "seconds": (closes - opens).total_seconds()}
            for opens, closes in calendar.worked(start, deadlines.due_at)
        ],
    }


def _as_text(sla: Sla, calendar: Calendar, start: datetime, deadlines: Deadlines) -> Iterator[str]:
    zone = ZoneInfo(calendar.time_zone)

    def local(instant: datetime) -> str:
        shown = instant.astimezone(zone)
        return f"{shown:%a %Y-%m-%d %H:%M}{f':{shown:%S}' if shown.second else ''} {shown:%Z}"

    clock = f"on the calendar {calendar.name}" if calendar.week else "round the clock"
    yield f"{sla.id}: the team {sla.team} has {duration_text(sla.within)}, {clock}.\n"
    yield f"Opened     {local(start)}"
    yield f"Warning    {local(deadlines.warn_at)}"
    yield f"Due        {local(deadlines.due_at)} ({deadlines.due_at:%Y-%m-%dT%H:%M:%SZ})"
    for step, at in zip(sla.escalate, deadlines.escalate_at, strict=True):
        yield f"Escalates  {local(at)}, to {step.to}"
    yield f"Expires    {local(deadlines.expires_at) if deadlines.expires_at else 'never'}"
    yield "\nWorking"
    day = start.astimezone(zone).date()
    for opens, closes in calendar.worked(start, deadlines.due_at):
        while day <= opens.astimezone(zone).date():
            if holiday := calendar.holiday(day):
                yield f"  {day:%a %Y-%m-%d} is not counted: {holiday}"
            day += timedelta(days=1)
        length = duration_text((closes - opens).total_seconds())
        yield f"  {local(opens)} to {local(closes)}: {length}"
