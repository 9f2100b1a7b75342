"""What a message should show now. It is worked out again for every change."""

from html import unescape
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils.html import strip_tags

from handoffs import clock
from handoffs.delivery.notices.groups import as_seen_by, heading, read_digest
from handoffs.delivery.notices.plain import plain
from handoffs.domain import jsontext, votes
from handoffs.domain.callers import Person
from handoffs.domain.kinds import NEEDS_INFO, Outcome
from handoffs.domain.states import BY_FALLBACK, PENDING
from handoffs.pages.desk.timers import timer
from handoffs.pages.desk.waiting_context import waiting_context
from handoffs.queries.decisions import outcome_label, status_words
from handoffs.queries.documents import page_path
from handoffs.queries.kinds import kind_name
from handoffs.slack import blocks, dialogs
from handoffs.slack.blocks import Block, Text
from handoffs.slack.requests import Request

DECIDE, UNDO, LINK = "decide", "undo", "link"
_MOST_KINDS = 15


class Message(NamedTuple):
    text: str  # for a notification, which can show on a locked screen. It holds no value
    blocks: list[Block]
    fingerprint: str  # of all but the time left, which alone is no reason for an update

    def sent_as(self, id: UUID) -> dict[str, Any]:
        """The first block has the post's id, by which a message can be found again."""
        first, *rest = self.blocks
        return {"text": self.text, "blocks": [first | {"block_id": id.hex}, *rest]}


def _message(text: str, body: list[Block], *clock_state: object) -> Message:
    lasting = [block for block in body if block.get("block_id") != "clock"]
    return Message(plain(text), body, jsontext.fingerprint([lasting, *map(str, clock_state)]))


def blank(words: str) -> Message:
    text = Text()
    text.line(words)
    return _message(words, [text.block()])


def of_digest(person: Person, digest: str) -> Message | None:
    """Counts and a link. None if nothing in it is still open."""
    if not (groups := [seen for seen in as_seen_by(person, read_digest(digest)) if seen.is_open]):
        return None
    lines = [f"{heading(seen.group.topic, seen.count)}: {seen.kind_name}" for seen in groups]
    text = Text("Too many to show one by one")
    for line in lines[:_MOST_KINDS]:
        text.line(blocks.cut(line, 200))
    if lines[_MOST_KINDS:]:
        text.line("And more")
    return _message(lines[0], [text.block(), _actions([_link("Open the queue", "/")])])


def of_request(request: Request, *, was_refused: bool = False) -> Message:
    handoff, name = request.handoff, kind_name(request.handoff)
    why = "Slack cannot show it in full." if was_refused else request.why_link_only
    link, status = _link("Open in Handrail", page_path(handoff)), _status(request)
    if handoff.status != PENDING:
        text = Text(name if why else request.review.title)
        text.line(status)
        if not why:
            request.changes(text)
        ending = "marked as wrong" if handoff.corrected_at else status_words(handoff)
        return _message(f"{name}: {ending}", [text.block(), _actions([link])])
    text = Text(name if why else "")
    advice = " Decide it in Handrail." if request.review.is_eligible else ""
    for line in filter(None, [status, why and why + advice]):
        text.line(line)
    body = [] if why else list(request.body)
    body += [text.block()] if why or status else []
    body += [] if handoff.final_at else [_clock(request)]
    body.append(_actions([link] if why else [*_buttons(request), link]))
    state = (handoff.due_at, handoff.warned, handoff.breached_at, handoff.teams, handoff.held_until)
    return _message(f"To decide: {name}", body, *state)


def _status(request: Request) -> str:
    """It holds no value, and nothing that anyone wrote."""
    handoff, review, names = request.handoff, request.review, request.names

    def chose(decision: votes.Decision) -> str:
        label = outcome_label(request.rules, decision.outcome)
        if decision.decision_origin == BY_FALLBACK or not decision.by:
            return f"It got “{label}” with nobody's decision."
        return f"{' and '.join(map(names.actor, decision.by))} chose “{label}”."

    if handoff.status != PENDING:
        ending = status_words(handoff).capitalize()
        ending += ", now void." if handoff.void_cause and handoff.outcome else "."
        ending += f" {chose(review.decision)}" if review.decision else ""
        if by := request.correction.get("by"):
            ending += f" Marked as wrong by {names.actor(by)}."
        return ending
    if handoff.final_at:
        decision = votes.read_decision(str(handoff.rejection or handoff.decision))
        return f"{chose(decision)} It can be undone for a moment, and is then final."
    found = []
    if handoff.escalation_level:
        found.append(f"It was escalated to {names.team(handoff.escalated_to[-1])}.")
    if handoff.held_until:
        found.append("It is on hold.")
    if review.holder:
        found.append(f"Claimed by {review.holder if review.is_held_by_another else 'you'}.")
    if review.has_voted:
        found.append("You have agreed. It now needs someone else.")
    if not review.is_eligible:
        found.append(review.why_barred or f"It is now with {names.team(handoff.team)}.")
    return " ".join(found)


def _clock(request: Request) -> Block:
    """Slack writes each date in its reader's own time zone."""
    now, due = clock.now(), request.handoff.due_at
    left = unescape(strip_tags(timer(request.handoff, now, request.names)))
    as_of, deadline = (
        f"<!date^{int(at.timestamp())}^{{date_short_pretty}} {{time}}|{at:%d %b %H:%M} UTC>"
        for at in (now, due)
    )
    dates = {"type": "mrkdwn", "text": f"As of {as_of}. The deadline: {deadline}."}
    return {"type": "context", "block_id": "clock", "elements": [blocks.label(left, 300), dates]}


def _buttons(request: Request) -> list[Block]:
    review, found = request.review, []
    if request.handoff.final_at:
        may_undo = waiting_context(review, request.names)["undo"]["allowed"]
        is_own = may_undo and request.person.email in request.handoff.voters
        return [blocks.button(UNDO, "Undo", value=request.shown().packed())] if is_own else []
    if not review.can_decide:
        return []
    for outcome, key in review.outcomes:
        if review.has_voted and outcome.accepts:
            continue
        mark, label = mark_of(outcome), outcome.label + "…" * dialogs.is_needed(request, outcome)
        button = blocks.button(f"{DECIDE}:{mark}", label, value=request.shown(mark).packed())
        if key == "a" or not (outcome.accepts or outcome.id == NEEDS_INFO.id):
            button["style"] = "primary" if outcome.accepts else "danger"
        found.append(button)
    if dialogs.accepting(request):
        label = "Edit or add a reason…" if dialogs.edits(request) else "Add a reason…"
        found.append(blocks.button(DECIDE, label, value=request.shown().packed()))
    return found


def mark_of(outcome: Outcome) -> str:
    """Covers its meaning too, so that an old button cannot choose something else."""
    return jsontext.fingerprint([outcome.id, outcome.accepts, outcome.branch])[:16]


def _link(words: str, path: str) -> Block:
    return blocks.button(LINK, words, url=settings.BASE_URL + path)


def _actions(buttons: list[Block]) -> Block:
    return {"type": "actions", "elements": buttons}
