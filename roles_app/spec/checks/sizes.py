"""Limits on counts. Compiling multiplies some of them together, so these are checked first."""

from collections.abc import Iterator

from roles_app.spec.findings import Findings
from roles_app.spec.schema.workflow import Workflow

MOST_ROLES = 1000

_ROLE_LISTS = (
    "owned_units",
    "owned_branches",
    "tool_authorities",
    "read_only_sources",
    "write_targets",
)


def check_sizes(doc: Workflow, found: Findings) -> bool:
    """Whether the spec is within every limit."""
    excess = [row for row in _counts(doc) if row[1] > row[2]]
    for what, count, most, line in excess:
        message = f"There are {count:,} {what}, and the limit is {most:,}. Split them up."
        found.error("too-large", line, message)
    return not excess


def _counts(doc: Workflow) -> Iterator[tuple[str, int, int, int]]:
    roles, line = doc.agent_roles, doc.line("agent_roles")
    yield "roles", len(roles), MOST_ROLES, line
    yield "handoffs", sum(len(role.hitl_handoffs) for role in roles), 2000, line
    yield "behaviors", sum(len(role.behaviors) for role in roles), 2000, line
    yield "tools", len(doc.tools), 2000, doc.line("tools")
    yield "calendars", len(doc.calendars), 100, doc.line("calendars")
    for role in roles:
        for key in _ROLE_LISTS:
            yield f"{key} in this role", len(getattr(role, key)), 500, role.line(key)
        for handoff in role.hitl_handoffs:
            yield "outcomes of this handoff", len(handoff.outcomes), 50, handoff.line("outcomes")
            yield "steps of this handoff", len(handoff.step), 500, handoff.line("step")
    for tool in doc.tools:
        yield "targets of this tool", len(tool.targets or ()), 100, tool.line("targets")
        yield "operations of this tool", len(tool.operations or ()), 100, tool.line("operations")
    for sla in doc.slas.values():
        yield "escalations in this SLA", len(sla.escalate), 50, sla.line("escalate")
    for calendar in doc.calendars.values():
        periods = sum(map(len, (calendar.hours or {}).values()))
        yield "periods in this calendar", periods, 100, calendar.line("hours")
        if holidays := calendar.holidays:
            yield "dates in this calendar", len(holidays.dates), 1000, holidays.line("dates")
