"""A handoff's timeline in sentences."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from handoffs.domain import paths
from handoffs.domain.kinds import Rules, humanize
from handoffs.pages.values.nodes import path_label
from handoffs.queries.decisions import outcome_label
from handoffs.queries.timeline import Entry
from handoffs.wording import times
from handoffs.wording.names import Names

_TONES = {
    "accepted": "ok",
    "resumed": "ok",
    "warned": "warn",
    "escalated": "warn",
    "voided": "warn",
    "restored": "warn",
    "reopened": "warn",
    "breached": "danger",
    "rejected": "danger",
    "stalled": "danger",
}
_FIXED = {
    "warned": "The deadline came near",
    "breached": "The deadline passed",
    "expired": "It expired with no decision",
    "stalled": "The agent had still not resumed, so the managers were alerted",
    "voided": "The approval became void, so nothing will go ahead",
    "fallback_lost": "A new version of the spec took away its fallback",
    "restored": "It was restored from a backup",
}
_QUOTED = ("rationale", "text", "reason", "detail")


class Line(NamedTuple):
    at: datetime
    sentence: str
    quote: str
    tone: str


def story(entries: list[Entry], rules: Rules, names: Names) -> list[Line]:
    lines = []
    for entry in entries:
        verb, data = entry.type.removeprefix("handoff."), entry.data
        sentence = _FIXED.get(verb) or _sentence(verb, names.actor(entry.actor), data, rules, names)
        quote = next((str(data[name]) for name in _QUOTED if data.get(name)), "")
        tone = "danger" if data.get("ok") is False else _TONES.get(verb, "")
        lines.append(Line(entry.at, sentence, quote, tone))
    return lines


def _sentence(verb: str, who: str, data: dict[str, Any], rules: Rules, names: Names) -> str:
    def chose() -> str:
        label = outcome_label(rules, data.get("outcome"))
        if data.get("origin") == "fallback":
            return f"Nobody decided in time, so it fell back to “{label}”"
        edited = [path_label(paths.split(name), rules.fields) for name in data.get("edits") or ()]
        changed = f", and changed {', '.join(edited[:5])}{'…' if edited[5:] else ''}"
        return f"{who} chose “{label}”{changed if edited else ''}"

    def released() -> str:
        return {
            "idle": f"The claim of {data['holder']} lapsed",
            "ineligible": f"{data['holder']} can no longer decide it, so their claim ended",
        }.get(data["cause"], f"{who} released it")

    sentences: dict[str, Callable[[], str]] = {
        "opened": lambda: f"{who} opened it for {names.team(data['team'])}",
        "claimed": lambda: (
            f"{who} took it over from {data['taken_from']}"
            if data.get("taken_from")
            else f"{who} claimed it"
        ),
        "released": released,
        "reassigned": lambda: (
            f"{who} reassigned it to {data['person'] or names.team(data['team'])}"
        ),
        "commented": lambda: f"{who} commented",
        "escalated": lambda: f"It was escalated to {names.team(data['to'])}",
        "voted": lambda: f"{chose()} ({data['votes']} of {data['needed']})",
        "moved": lambda: (
            f"It went on to {names.team(data['team'])}"
            if data["cause"] == "vote"
            else f"Who must agree has changed, and it is with {names.team(data['team'])}"
        ),
        "reopened": lambda: (
            "A new version of the spec asks for more than this unused approval has"
            if data.get("cause")
            else "It was restored from a backup, so its unused approval needs confirming again"
        ),
        "accepted": chose,
        "rejected": chose,
        "cancelled": lambda: "It was ended" if data.get("cause") else f"{who} cancelled it",
        "resumed": lambda: f"{who} resumed at {data['branch']}",
        "result": lambda: f"{who} reported that the action {'worked' if data['ok'] else 'failed'}",
        "erased": lambda: f"{who} erased its content",
        "grace_given": lambda: (
            f"After downtime, expiry was put off until "
            f"{times.instant(datetime.fromisoformat(data['until']))}"
        ),
    }
    return sentences[verb]() if verb in sentences else f"{humanize(verb)}: {who}"
