"""A role's behaviors, with their schedules parsed."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from croniter import croniter

from handoffs.domain import durations
from roles_app.spec import notation
from roles_app.spec.compiler.calendars import time_zone
from roles_app.spec.compiler.common import condition, named
from roles_app.spec.findings import Findings
from roles_app.spec.model.conduct import Action, ActionType, Behavior, Schedule, TriggerType
from roles_app.spec.schema import conduct as written

_RELATIVE = re.compile(r"([0-9].{0,40}?) (before|after)(?: (?:the )?(.{1,100}))?", re.IGNORECASE)
_SIGNED = re.compile(r"([-+−]) ?([0-9].{0,40})")


def compile_behaviors(
    nodes: tuple[written.Behavior, ...], zone: str | None, found: Findings
) -> tuple[Behavior, ...]:
    behaviors = [(node.enabled, _behavior(node, zone, found)) for node in nodes]
    enabled = (behavior for on, behavior in behaviors if on)
    return tuple(sorted(enabled, key=lambda behavior: -behavior.priority))


def _behavior(node: written.Behavior, zone: str | None, found: Findings) -> Behavior:
    trigger = node.trigger
    keys: tuple[TriggerType, ...] = ("schedule", "event", "condition")
    implied: list[TriggerType] = [*(key for key in keys if getattr(trigger, key)), "manual"]
    type = trigger.type or implied[0]
    if type != "manual" and not getattr(trigger, type):
        message = f"The trigger of '{node.id}' is of type {type}, and has no '{type}'. Add it."
        found.error("missing-key", node.line("trigger"), message)
    if trigger.time_zone:
        zone = time_zone(trigger.time_zone, trigger.line("time_zone"), found)
    timed = type == "schedule" and trigger.schedule
    return Behavior(
        **named(node.id, node),
        context=node.context,
        priority=node.priority,
        trigger=type,
        event=trigger.event,
        schedule=_schedule(trigger, zone, found) if timed else None,
        condition=condition(trigger, "condition", found),
        parameters=trigger.parameters,
        actions=tuple(_action(action, number) for number, action in enumerate(node.actions, 1)),
    )


def _action(node: written.Action, number: int) -> Action:
    usual: ActionType = "tool_call" if node.tool else "workflow" if node.workflow else "message"
    return Action(
        **named(node.id or f"action-{number}", node),
        type=node.type or usual,
        tool=node.tool,
        workflow=node.workflow,
        message=node.message,
        parameters=node.parameters,
    )


def _schedule(node: written.BehaviorTrigger, zone: str | None, found: Findings) -> Schedule:
    text, line = notation.squeeze(node.schedule), node.line("schedule")
    if relative := _RELATIVE.fullmatch(text):
        length, before, event = relative[1], relative[2].lower() == "before", relative[3]
    elif signed := _SIGNED.fullmatch(text):
        length, before, event = signed[2], signed[1] != "+", None
    elif _is_cron(text.lower()):
        return Schedule(text=text, cron=text.lower(), time_zone=zone)
    else:
        message = (
            f"'{text}' is not a schedule that comes round. Write five cron fields, as in "
            "'0 9 * * mon-fri', or an offset, as in '15 minutes before meeting'."
        )
        found.error("bad-schedule", line, message)
        return Schedule(text=text)
    try:
        offset = durations.whole_seconds(length)
    except ValueError as error:
        found.error("bad-schedule", line, str(error))
        return Schedule(text=text)
    if not (event := event or node.event):
        message = (
            f"'{text}' does not say which event it counts from, so it never fires. "
            f"Write '{length} {'before' if before else 'after'} EVENT'."
        )
        found.warning("no-event", line, message)
    return Schedule(text=text, event=event or None, offset=-offset if before else offset)


@lru_cache(maxsize=1024)
def _is_cron(text: str) -> bool:
    """Random and hashed fields are refused, since each process would read them differently."""
    fields = text.split()
    if len(text) > 200 or not (len(fields) == 5 or text.startswith("@")):
        return False
    if any(re.match(r"[rh]($|[(/])", field) for field in fields):
        return False
    try:
        croniter(text, datetime(2024, 1, 1, tzinfo=UTC), max_years_between_matches=8).get_next()
    except ValueError:
        return False
    return True
