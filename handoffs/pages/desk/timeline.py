"""A handoff's timeline in sentences."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from handoffs.domain import paths, votes
from handoffs.domain.kinds import NEEDS_INFO, Rules, humanize
from handoffs.domain.requirements import CLEARED, NOT_BY, SPEC_CHANGED
from handoffs.domain.votes import VOTER_LEFT
from handoffs.models import Attachment
from handoffs.pages.desk.review import Review
from handoffs.pages.values.nodes import path_label
from handoffs.queries import desk
from handoffs.queries.decisions import candidate_label, outcome_label
from handoffs.queries.timeline import Entry
from handoffs.wording.names import Names

_TONES = {
    "accepted": "ok",
    "resumed": "ok",
    "warned": "warn",
    "escalated": "warn",
    "voided": "warn",
    "restored": "warn",
    "reopened": "warn",
    "withdrawn": "warn",
    "corrected": "danger",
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
    "used": "The approval was used",
    "fallback_lost": "A new version of the spec took away its fallback",
    "restored": "It was restored from a backup",
}
_QUOTED = ("rationale", "text", "reason", "detail")


class Line(NamedTuple):
    at: datetime
    sentence: str
    quote: str
    tone: str
    files: Sequence[Attachment] = ()


def story(entries: list[Entry], review: Review, names: Names) -> list[Line]:
    lines = []
    for entry in entries:
        verb, data = entry.type.removeprefix("handoff."), entry.data
        who = names.actor(entry.actor)
        sentence = _FIXED.get(verb) or _sentence(verb, who, data, review, names)
        if data.get("via") and verb in ("voted", "accepted", "rejected", "withdrawn"):
            sentence += f", in {humanize(data['via'])}"
        quote = next((str(data[name]) for name in _QUOTED if data.get(name)), "")
        tone = "danger" if data.get("ok") is False else _TONES.get(verb, "")
        if verb == "rejected" and data["outcome"] == NEEDS_INFO.id:
            tone = "warn"
        # The questions have a card of their own, and a vote has shown its reason already.
        if verb.startswith("question_") or data.get("after_undo_window"):
            quote = ""
        files = desk.attachments(list(map(UUID, data.get("attachments") or ())))
        lines.append(Line(entry.at, sentence, quote, tone, files))
    return lines


def last_said(entries: list[Entry], email: str) -> dict[str, str]:
    """This person's latest text for each verb, by which a draft is known to have been sent."""
    own = (entry for entry in entries if entry.actor == email and "text" in entry.data)
    return {entry.type.removeprefix("handoff."): entry.data["text"] for entry in own}


def edited_labels(vote: dict[str, Any], rules: Rules, payload: Any) -> str:
    """What this voter changed. Only a vote that follows a colleague's edits has `changed`."""
    own = vote.get("changed", vote.get("edits")) or ()
    edited = [path_label(paths.split(name), rules.fields, payload) for name in own]
    return ", ".join(edited[:5]) + ("…" if edited[5:] else "")


def _picks(vote: dict[str, Any], review: Review) -> str:
    words = f", by the route “{humanize(vote['condition'])}”" if vote.get("condition") else ""
    position = votes.picked(review.evidence, vote.get("candidate")) if review.evidence else None
    if position is not None:
        option = candidate_label(review.rules, review.evidence["candidates"][position])
        words += f", with the option “{option}”"
    return words


def _sentence(verb: str, who: str, data: dict[str, Any], review: Review, names: Names) -> str:
    rules = review.rules

    def chose() -> str:
        label = outcome_label(rules, data.get("outcome"))
        if data.get("origin") == "fallback":
            return f"Nobody decided in time, so it fell back to “{label}”"
        if data.get("origin") == "earned":
            return f"The agent has earned spot checks, so it got “{label}” with no review"
        if data.get("after_undo_window"):
            return f"“{label}” became final"
        if data.get("outcome") == NEEDS_INFO.id:
            return f"{who} sent it back for more information"
        edited = edited_labels(data, rules, review.shown)
        changed = f", and changed {edited}" if edited else ""
        return f"{who} chose “{label}”{_picks(data, review)}{changed}"

    def voted() -> str:
        if data.get("final_at"):
            return f"{chose()}, with time to undo it"
        if not data["votes"]:
            return f"{chose()}. The change sent it to other people"
        stages = {stage.id: stage.name or humanize(stage.id) for stage in rules.stages}
        stage = stages.get(data.get("stage") or "")
        tally = f" ({data['votes']} of {data['needed']})" if data["needed"] > 1 else ""
        return f"{chose()}{f', at the stage {stage}' if stage else ''}{tally}"

    def moved() -> str:
        was, now = names.team(data["from_team"]), names.team(data["team"])
        if data["cause"] == "vote":
            return f"It went on to {now}" if was != now else f"It stays with {now}"
        if data["cause"] == NOT_BY:
            return f"A vote no longer counts, because the spec bars its voter. It is with {now}"
        if data["cause"] == VOTER_LEFT:
            return f"A vote no longer counts, because its voter has left. It is with {now}"
        if data["cause"] == "withdrawn":
            return f"It went back to {now}"
        cause = "A new version of the spec" if data["cause"] == SPEC_CHANGED else "A restore"
        if was == now:
            return f"{cause} changed who must agree, and it is with {now}"
        return f"{cause} moved it from {was} to {now}"

    def released() -> str:
        return {
            "idle": f"The claim of {data['holder']} lapsed",
            "away": f"{data['holder']} is away, so their claim ended",
            "ineligible": f"{data['holder']} can no longer decide it, so their claim ended",
        }.get(data["cause"], f"{who} released it")

    def withdrawn() -> str:
        what = "approval" if data["was"] == "accepted" else "vote"
        if data["voter"] is None:
            return f"{who} took back the approval, which no person had given"
        if names.actor(data["voter"]) != who:
            return f"{who} took back the {what} of {data['voter']}"
        return (
            f"{who} undid that" if data["was"] == "undo_window" else f"{who} took back the {what}"
        )

    def when(name: str) -> str:
        return names.instant(datetime.fromisoformat(data[name]))

    sentences: dict[str, Callable[[], str]] = {
        "opened": lambda: (
            f"Handrail picked this call for {names.team(data['team'])} to review"
            if rules.hook == "review"
            else f"{who} opened it for {names.team(data['team'])}"
        ),
        "claimed": lambda: (
            f"{who} took it over from {data['taken_from']}"
            if data.get("taken_from")
            else f"{who} claimed it"
        ),
        "released": released,
        "reassigned": lambda: (
            f"{who} reassigned it to {data['person'] or names.team(data['team'])}"
        ),
        "assigned": lambda: (
            f"It passed to {data['person']}, as cover"
            if data["cause"] == "cover"
            else f"It was assigned to {data['person']}, whom it names"
        ),
        "callback_added": lambda: f"{who} asked to be told when it ends",
        "commented": lambda: f"{who} commented",
        "escalated": lambda: f"It was escalated to {names.team(data['to'])}",
        "voted": voted,
        "moved": moved,
        "reopened": lambda: (
            "Spot checks no longer cover this unused approval, so it needs a person"
            if data.get("cause") == "plan_restarted"
            else "Its fallback no longer counts, so it needs a person"
            if data.get("cause") == "fallback_lost"
            else "Its unused approval was given by someone whom the spec now bars"
            if data.get("cause") == NOT_BY
            else "A new version of the spec asks for more than this unused approval has"
            if data.get("cause")
            else "It was restored from a backup, so its unused approval needs confirming again"
        ),
        "granted": lambda: f"{who} also approved up to {data['max_uses']} later calls like it",
        "grant_revoked": lambda: (
            f"{who} revoked the approval of later calls"
            if data["cause"] == "revoked"
            else f"The approval of later calls ended: {humanize(data['cause']).lower()}"
        ),
        "question_asked": lambda: f"{who} asked the agent a question",
        "question_answered": lambda: f"{who} answered",
        "held": lambda: f"{who} put it on hold until {when('until')}",
        "hold_ended": lambda: (
            "The hold ran out" if "scheduled_at" in data else f"{who} ended the hold"
        ),
        "extended": lambda: (
            f"{who} moved the deadline from {when('was_due_at')} to {when('due_at')}"
        ),
        "withdrawn": withdrawn,
        "corrected": lambda: f"{who} marked the decision as wrong",
        "accepted": chose,
        "rejected": chose,
        "cancelled": lambda: {
            None: f"{who} cancelled it",
            CLEARED: f"{who} cancelled it, with all else that its paused agent had pending",
        }.get(data.get("cause"), "It was ended"),
        "resumed": lambda: f"{who} resumed at {data['branch']}",
        "result": lambda: f"{who} reported that the action {'worked' if data['ok'] else 'failed'}",
        "exported": lambda: f"{who} downloaded the case file",
        "erased": lambda: f"{who} erased its content",
        "grace_given": lambda: f"After downtime, expiry was put off until {when('until')}",
    }
    return sentences[verb]() if verb in sentences else f"{humanize(verb)}: {who}"
