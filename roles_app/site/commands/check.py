from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from handoffs.domain import jsontext
from handoffs.domain.calendars import DAY, Calendar
from handoffs.domain.hours import format_period
from roles_app.gate.cases import Result, run_cases, unreached
from roles_app.site.commands._reading import FILE, counted, report_on
from roles_app.spec import MAX_BYTES, Spec, Step, changes
from roles_app.spec.autonomy import plan_documents, plan_id
from roles_app.spec.findings import Unreadable, visible

_OWNERSHIP = {
    "human": "a person's",
    "joint": "jointly owned",
    "conditional": "the agent's, with a conditional handoff",
    "agent": "the agent's",
    "unowned": "unowned",
}


@click.command()
@click.argument("file", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option("--cases", type=FILE, help="Example calls, each with the answer that it must get.")
def command(file: Path, as_json: bool, cases: Path | None) -> None:
    """Check a spec, without a database. Exits 1 if it has errors or misses a case."""
    report = report_on(file)
    results = _run(report.spec, cases) if report.spec and cases else []
    idle = unreached(report.spec, results) if report.spec and cases else []
    ok = report.ok and not any(result.misses for result in results)
    if as_json:
        told = [{"name": r.name, "line": r.line, "misses": r.misses} for r in results]
        tested = {"cases": told, "unreached": idle} if cases else {}
        plans = (
            {"autonomy": plan_documents(report.spec)} if report.spec and report.spec.plans else {}
        )
        click.echo(jsontext.dumps({"ok": ok, **tested, **plans, "findings": report.findings}))
    else:
        for finding in report.findings:
            click.echo(f"{file}:{finding}")
        errors, warnings = len(report.errors), len(report.warnings)
        click.echo(f"{file}: {counted(errors, 'error')}, {counted(warnings, 'warning')}.")
        for line in _summary(report.spec) if report.spec and not cases else ():
            click.echo(line)
        for line in _account(cases, results, idle) if cases and results else ():
            click.echo(visible(line))
    if not ok:
        raise click.exceptions.Exit(1)


def _run(spec: Spec, cases: Path) -> list[Result]:
    try:
        with cases.open("rb") as stream:
            return run_cases(spec, stream.read(MAX_BYTES + 1))
    except Unreadable as error:
        raise click.ClickException(visible(f"{cases}:{error.line}: {error.message}")) from None


def _account(cases: Path, results: list[Result], idle: list[str]) -> Iterator[str]:
    missed = [result for result in results if result.misses]
    for result in missed:
        yield f"{cases}:{result.line}: miss: {result.name}: {'; '.join(result.misses)}."
        yield f"  {result.reason}"
    yield f"{cases}: {counted(len(results), 'case')}, {len(missed) or 'none'} missed."
    if idle:
        yield "No case reaches:"
        yield from (f"  {name}" for name in idle)


def _summary(spec: Spec) -> Iterator[str]:
    yield f"\nWorkflow {spec.workflow}"
    yield from (f"  {sentence}" for sentence in changes(None, spec))
    for (role, kind), plan in spec.plans.items():
        yield f"\nSpot checks on {plan_id(kind)}, for {role}"
        yield from (f"  {sentence}" for sentence in (plan.terms, *plan.limits))
    if any(step.owner or step.classification for step in spec.steps.values()):
        yield "\nOwnership"
        width = max(map(len, spec.steps))
        yield from (f"  {step.id:{width}}  {_ownership(step)}" for step in spec.steps.values())
    for name, calendar in spec.calendars.items():
        if days := list(_coming_days(calendar)):
            yield f"\nDays off in the next year, on the calendar {name}"
            yield from days


def _coming_days(calendar: Calendar) -> Iterator[str]:
    today, special = datetime.now(ZoneInfo(calendar.time_zone)).date(), dict(calendar.special_days)
    for day in (today + ahead * DAY for ahead in range(366)):
        hours = ", ".join(map(format_period, special.get(day, ())))
        if words := calendar.holiday(day) or (hours and f"Open {hours}"):
            yield f"  {day:%a %Y-%m-%d}  {words}"


def _ownership(step: Step) -> str:
    words = _OWNERSHIP[step.ownership] + (f" ({step.owner})" if step.owner else "")
    words += f", by {step.rule}" if step.rule else ""
    words += "; feeds an irreversible step (AO5)" if step.feeds_irreversible else ""
    return words + (f"; behind the gate {' or '.join(step.gates)}" if step.gates else "")
