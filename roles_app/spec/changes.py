"""What a new version changes, in sentences.

Each version is laid out as subjects (a handoff, a role's tool rule, ...) with labelled values,
and the two layouts are compared. The layout walks the structs, so a new field needs no code here.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from handoffs.domain import jsontext
from handoffs.domain.calendars import WEEKDAYS, Calendar
from handoffs.domain.exclusions import Exclusion
from handoffs.domain.grants import GrantTerms
from handoffs.domain.hours import format_period
from handoffs.domain.kinds import Field, Rules
from handoffs.domain.slas import Escalation, Sla
from handoffs.domain.stages import Stage
from roles_app.spec.conditions import Condition
from roles_app.spec.findings import visible
from roles_app.spec.model.autonomy import Plan, ReviewSample, percent
from roles_app.spec.model.conduct import Limit, Schedule
from roles_app.spec.model.roles import Role
from roles_app.spec.model.workflow import Spec
from roles_app.spec.notation import duration_text, squeeze

LONGEST_VALUE = 120

Values = dict[str, str]
Subject = tuple[str, ...]  # what it is, and then what it belongs to

_DURATIONS = {"within", "expire_after", "timeout", "default_timeout", "period"}
_DURATIONS |= {"initial_delay", "max_delay"}
# The spec's own words, where a struct has others.
_LABELS = {
    "attribution": "accountability attribution",
    "classification": "class",
    "fields": "payload",
    "gated": "gate",
    "invocation": "invocation rule",
    "kind": "handoff",
    "rationale_required": "required rationale",
    "rule": "ownership rule",
    "sla": "SLA",
    "spawns": "right to spawn",
    "units": "owned units",
}
# Each of these restates what another subject shows.
_DERIVED = {"from_tier", "hook", "direct", "any_payload", "previous", "resumed_by", "recorders"}


def changes(old: Spec | None, new: Spec) -> list[str]:
    """Empty exactly where the two have the same digest."""
    if old is None:
        return contents(new)
    if old.digest == new.digest:
        return []
    before, after = _layout(old), _layout(new)
    sentences = []
    for verb, these, others in (("Adds", after, before), ("Removes", before, after)):
        for subject, values in these.items():
            # What belongs to an added or removed role goes without saying.
            if subject not in others and (len(subject) == 1 or subject[1:] in others):
                rule = values.get("invocation rule", "").strip("'")
                rule = rule and f" ({rule})"
                sentences.append(f"{verb} the {' of the '.join(subject)}{rule}.")
    for subject in after:
        if subject in before:
            sentences += _differences(" of the ".join(subject), before[subject], after[subject])
    return [visible(sentence) for sentence in sentences] or [
        "Changes the order or the notes of some entries."
    ]


def contents(spec: Spec) -> list[str]:
    """What a spec holds. Reserved kinds and their teams are apart from the declared ones."""
    groups: dict[str, Iterable[str]] = {
        "role": (role.id for role in spec.roles.values() if not role.built_in),
        "handoff kind": (kind.id for kind in spec.declared_kinds),
        "team": (team for team in spec.teams if team not in spec.reserved_teams),
        "step": spec.steps,
    }
    sentences = []
    for what, members in groups.items():
        if names := list(members):
            sentences.append(f"{len(names)} {what}{'s' * (len(names) > 1)}: {_some(names)}.")
    reserved = dict.fromkeys(
        f"{kind.id} (for {', '.join(dict.fromkeys(stage.team for stage in kind.all_stages))})"
        for kind in spec.reserved_kinds
    )
    return [*sentences, f"Reserved for the gate: {_some(list(reserved))}."]


def _some(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _differences(subject: str, before: Values, after: Values) -> Iterator[str]:
    had, has = ({label.partition(" of the ")[2] for label in side} for side in (before, after))
    for label in {**after, **before}:
        was, now = before.get(label), after.get(label)
        member = label.partition(" of the ")[2]
        # The list that gained or lost a member says so.
        if was == now or member not in had or member not in has:
            continue
        if now is None:
            yield f"The {subject} no longer has {label} {_short(was or '')}."
        elif was is None:
            yield f"The {subject} now has {label} {_short(now)}."
        else:
            was, now = _short(was, now), _short(now, was)
            yield f"In the {subject}, {label} changed from {was} to {now}."


def _short(text: str, other: str = "") -> str:
    """A long value, cut to the part where it starts to differ from `other`."""
    if len(text) <= LONGEST_VALUE:
        return text
    alike = next((n for n, letter in enumerate(text) if letter != other[n : n + 1]), len(text))
    start = max(0, alike - LONGEST_VALUE // 4)
    end = start + LONGEST_VALUE
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def _layout(spec: Spec) -> dict[Subject, Values]:
    settings = ("workflow", "name", "description", "oversight", "questions", "completion_owner")
    own = {key: getattr(spec, key) for key in (*settings, "default_role", "max_depth")}
    layout: dict[Subject, Values] = {("workflow",): dict(_labelled(own))}
    for team, name in spec.teams.items():
        layout[f"team {team}",] = {"name": name}
    for name, calendar in spec.calendars.items():
        days = zip(WEEKDAYS, calendar.week or (), strict=False)
        hours = {f"{day} hours": ", ".join(map(format_period, ps)) for day, ps in days if ps}
        hours |= {
            f"hours on {d}": ", ".join(map(format_period, ps)) for d, ps in calendar.special_days
        }
        layout[f"calendar {name}",] = _values(calendar, "week", "special_days") | hours
    for id, sla in spec.slas.items():
        layout[f"SLA {id}",] = _values(sla)
    for kind in spec.declared_kinds:
        trigger = spec.triggers[kind.id]
        extra = {"trigger": trigger.condition, "description": trigger.description}
        layout[f"handoff {kind.id}",] = _values(kind) | dict(_labelled(extra))
    for step in spec.steps.values():
        layout[f"step {step.id}",] = _values(step, "triggers", "kind") | _asks(step.kind)
    for tool in spec.tools.values():
        layout[f"tool {tool.id}",] = _values(tool)
    for role in spec.roles.values():
        layout.update(_role_layout(role))
    return layout


def _role_layout(role: Role) -> Iterator[tuple[Subject, Values]]:
    owner = f"role {role.id}"
    apart = ("tool_rules", "policies", "behaviors", "metrics", "edges", "delegation", "card")
    values = _values(role, *apart, "handoffs", "confirmation_kind")
    yield (owner,), values | _values(role.card)
    yield ("delegation", owner), _values(role.delegation, "rules")
    for rule in reversed(role.tool_rules):  # so that of two for one tool, the stricter stays
        asks = _asks(rule.kind) if rule.runs else {"handoff": _text("", rule.kind)}
        yield (f"tool rule {rule.id}", owner), _values(rule, "kind") | asks
    for item in role.delegation.rules:
        yield (f"delegation rule {item.id}", owner), _values(item, "kind") | _asks(item.kind)
    groups: dict[str, Iterable[Any]] = {
        "policy": role.policies,
        "behavior": role.behaviors,
        "metric": role.metrics.values(),
        "edge to": role.edges.values(),
    }
    for what, members in groups.items():
        for member in members:
            yield (f"{what} {_key(member)}", owner), _values(member)


def _asks(kind: Rules | None) -> Values:
    """The part of a reserved kind that the author sets."""
    keys = ("sla", "title", "editable", "approvals", "stages", "grants", "not_by", "assign_to")
    return dict(_labelled({key: getattr(kind, key) for key in keys})) if kind else {}


def _values(struct: msgspec.Struct, *without: str) -> Values:
    fields = msgspec.structs.asdict(struct)
    return dict(_labelled({k: v for k, v in fields.items() if k != "id" and k not in without}))


def _key(item: Any) -> str:
    return str(getattr(item, "id", None) or getattr(item, "to", None) or item.name)


def _labelled(fields: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    whole = (
        Sla
        | Calendar
        | Condition
        | Schedule
        | Escalation
        | Limit
        | Plan
        | ReviewSample
        | GrantTerms
        | Exclusion
    )
    for key, value in fields.items():
        label = _LABELS.get(key, key.replace("_", " "))
        members = value if isinstance(value, tuple) else (value,)
        if key in (*_DERIVED, "has_plan") or (value in (None, "", (), {}) and key != "calendar"):
            continue
        if not isinstance(members[0], msgspec.Struct) or isinstance(members[0], whole):
            yield label, _text(key, value)
        elif isinstance(value, tuple):
            yield label, _text(key, tuple(map(_key, value)))
            for member in value:
                noun = "field" if isinstance(member, Field) else key.removesuffix("s")
                placed = ("rule", "from_policy", "position") if isinstance(member, Stage) else ()
                for name, text in _values(member, *placed).items():
                    yield f"{name} of the {noun} {_key(member)}", text
        else:
            yield from ((f"{label} {name}", text) for name, text in _values(value).items())


def _text(key: str, value: Any) -> str:
    match value:
        case None:
            return "the site's working hours" if key == "calendar" else "none"
        case bool():
            return "on" if value else "off"
        case int() | float() if key in _DURATIONS:
            return duration_text(value)
        case float() if key == "warn_at":
            return f"{value * 100:g}%"
        case Calendar():
            return value.name or "round the clock"
        case Sla() | Rules():
            return f"'{value.id}'"
        case Condition() | Schedule():
            return f"'{value.text}'"
        case Escalation():
            return f"{value.to} after {duration_text(value.after)}"
        case Plan():
            when = f" when '{value.when}'" if value.when else ""
            return f"{percent(value.sample)} reviewed after {value.after} in a row{when}"
        case ReviewSample():
            return f"{percent(value.rate)} under '{value.kind.sla.id}'"
        case GrantTerms():
            free = f"any {_text('', value.any)}, at most {_text('', value.at_most)}"
            return f"{value.max_uses} uses in {duration_text(value.max_time)} ({free})"
        case Limit():
            return str(value)
        case tuple():
            items = (item if isinstance(item, str) else _text("", item) for item in value)
            return f"[{squeeze(', '.join(items))}]"
        case str():
            return f"'{squeeze(value)}'"
        case Mapping():
            return jsontext.dumps(dict(sorted(value.items())))
    return str(value)
