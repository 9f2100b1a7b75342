"""A click or a submitted dialog. It calls the action that the browser calls, as the same person."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from slack_sdk import WebClient
from slack_sdk.webhook import WebhookClient

from handoffs import db
from handoffs.actions.deciding import decide_handoff
from handoffs.actions.locking import require_reviewer, require_unheld
from handoffs.actions.withdrawing import withdraw_vote
from handoffs.delivery.slack.api import SlackError, calling
from handoffs.delivery.slack.models import Click, Installation, Post
from handoffs.delivery.slack.outbox import FIRST
from handoffs.domain.callers import Person
from handoffs.domain.errors import Conflict, Forbidden, Invalid, Refusal
from handoffs.domain.kinds import Outcome
from handoffs.models import Handoff
from handoffs.pages.desk.review import Review
from handoffs.pages.text import plain
from handoffs.queries.seen import require_seen
from handoffs.slack import blocks, dialogs, messages, people
from handoffs.slack.requests import Request, Shown

log = logging.getLogger(__name__)

Payload = dict[str, Any]
Acknowledge = Callable[[Payload | None], None]

# Each speaks of this click alone, since an earlier one of theirs may have counted.
_NOT_RECORDED = "This was not recorded."
_NOT_UNDONE = "This undo was not recorded."
_SECOND = "Your earlier decision was recorded. This second one was not recorded."
_UNSURE = "Handrail ran into a fault. Open the request there to see whether this was recorded."
_REPEATED = "Handrail has had this once already. Look at the message to see whether it counted."


def handle(web: WebClient, app: Installation, payload: Payload, acknowledge: Acknowledge) -> None:
    """It acknowledges after the commit. So if this process dies first, Slack tells the person."""
    is_dialog = payload.get("type") == "view_submission"
    try:
        errors = _take(web, app, payload, is_dialog)
    except Refusal as refusal:
        errors = {dialogs.REASON: f"{_NOT_RECORDED} {refusal.detail}"}
    except SlackError as error:
        errors = {dialogs.REASON: f"{_NOT_RECORDED} {error} Try again."}
    except Exception as error:
        if not db.report_outage(error):
            log.exception("Could not take a click from Slack.")
        errors = {dialogs.REASON: _UNSURE}
    errors = {name: blocks.cut(plain(words), 500) for name, words in errors.items()}
    # A dialog that is refused stays open, with all that was typed.
    acknowledge({"response_action": "errors", "errors": errors} if errors and is_dialog else None)
    if errors and not is_dialog and payload.get("response_url"):
        _tell(payload["response_url"], " ".join(errors.values()))


def _take(web: WebClient, app: Installation, payload: Payload, is_dialog: bool) -> dict[str, str]:
    """Returns what is wrong, by the dialog's inputs."""
    if not is_dialog and payload.get("type") != "block_actions":
        return {}
    try:
        action = {} if is_dialog else payload["actions"][0]
        verb = messages.DECIDE if is_dialog else action["action_id"].partition(":")[0]
        if verb not in (messages.DECIDE, messages.UNDO):
            return {}
        shown = Shown.unpacked(
            payload["view"]["private_metadata"] if is_dialog else action["value"]
        )
        state = dict(payload["view"]["state"]["values"]) if is_dialog else None
        user_id, trigger = payload["user"]["id"], payload["trigger_id"]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise Refusal("malformed", "Handrail could not read this click.") from None
    id = hashlib.sha256(f"{user_id} {trigger}".encode()).hexdigest()
    if not Click.objects.get_or_create(id=id)[1]:
        return {dialogs.REASON: _REPEATED} if is_dialog else {}
    person = people.clicker(web, app, user_id)
    try:
        request = Request(app, shown.handoff, person)
        if why := request.why_link_only:
            raise Forbidden("link_only", f"{why} Open it in Handrail.")
        if verb == messages.UNDO:
            _require_current(request, shown)
            require_seen(request.handoff, shown.seen.split())  # It may be for an earlier vote.
            withdraw_vote(shown.handoff, actor=person, voter=person.email, undo=True)
            return {}
        return _decide(web, request, shown, state, trigger)
    except Refusal as refusal:
        return {dialogs.REASON: f"{_what_failed(verb, shown, person)} {refusal.detail}"}
    finally:
        # They are looking at it, so their own message changes before anyone else's.
        Post.objects.filter(handoff_id=shown.handoff, email=person.email).update(next_at=FIRST)


def _what_failed(verb: str, shown: Shown, person: Person) -> str:
    """The votes are read again, as the other half of a double click may have just committed."""
    if verb == messages.UNDO:
        return _NOT_UNDONE
    voters = Handoff.objects.filter(id=shown.handoff).values_list("voters", flat=True).first()
    return _SECOND if person.email in (voters or ()) else _NOT_RECORDED


def _decide(
    web: WebClient, request: Request, shown: Shown, state: Payload | None, trigger: str
) -> dict[str, str]:
    # The action checks all this again under its lock. Here it keeps a useless dialog from opening.
    require_reviewer(request.person, request.handoff)
    if request.review.is_held_by_another:
        require_unheld(request.person, request.handoff)
    _require_current(request, shown)
    request.require_seen(shown)
    outcome = _outcome(request, shown)
    try:
        form = {} if state is None else dialogs.read(request, outcome, state)
        if errors := dialogs.unstorable(form):
            return errors
    except (LookupError, TypeError, AttributeError):
        raise Refusal("malformed", "Handrail could not read this dialog.") from None
    review = Review(request.handoff, request.person, form | {"digest": shown.digest})
    if state is None and (outcome is None or dialogs.is_needed(request, outcome)):
        with calling():
            web.views_open(trigger_id=trigger, view=dialogs.view(request, shown, outcome))
        return {}
    try:
        vote = review.vote(outcome.id if outcome else form.get("outcome", ""))
        if state is None:  # The form would fill in defaults, which the message did not show.
            vote.answers = None
        decide_handoff(shown.handoff, vote, actor=request.person, seen=shown.seen.split())
    except Invalid as invalid:
        if state is None:
            raise
        review.blame(invalid.errors)
        return dialogs.errors(review, state) or {dialogs.REASON: invalid.detail}
    return {}


def _require_current(request: Request, shown: Shown) -> None:
    if shown.digest != request.handoff.digest:
        detail = "This handoff has changed since you saw it. Read its message again."
        raise Conflict("stale_digest", detail)


def _outcome(request: Request, shown: Shown) -> Outcome | None:
    if not shown.outcome:
        return None
    for outcome, _ in request.review.outcomes:
        if messages.mark_of(outcome) == shown.outcome:
            return outcome
    raise Conflict("stale_page", "This choice is no longer offered. Read its message again.")


def _tell(response_url: str, words: str) -> None:
    """Only they see it."""
    with suppress(SlackError), calling():
        WebhookClient(response_url, timeout=5, retry_handlers=[]).send(
            text="About your click",
            blocks=messages.blank(words).blocks,
            response_type="ephemeral",
            replace_original=False,
        )
