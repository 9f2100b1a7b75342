"""A handoff's page, and what a reviewer does there. Each POST calls one action."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HTMX_STOP_POLLING, HttpResponseClientRefresh

from handoffs import clock
from handoffs.actions import claims
from handoffs.actions.deciding import decide_handoff
from handoffs.domain import jsontext
from handoffs.domain.errors import Conflict, Forbidden, Invalid, NotFound, Refusal
from handoffs.domain.states import PENDING
from handoffs.domain.votes import Vote
from handoffs.downloads import Download, handoff_attachment
from handoffs.models import Handoff
from handoffs.pages.access import PageRequest
from handoffs.pages.desk import drafts, uploads
from handoffs.pages.desk.handoff_context import handoff_page, state_of
from handoffs.pages.desk.listing import Listing
from handoffs.pages.desk.queue import next_for
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.stages import what_follows
from handoffs.pages.desk.timers import timer
from handoffs.pages.text import plain
from handoffs.pages.values.changes import changes
from handoffs.pages.values.form import Problem
from handoffs.pages.values.typed import newlines
from handoffs.queries.decisions import outcome_label, summaries
from handoffs.queries.handoffs import get_handoff
from handoffs.queries.kinds import rules_of
from handoffs.queries.seen import require_seen
from handoffs.wording import times
from handoffs.wording.names import Names

UNDOABLE = messages.SUCCESS + 1  # it has no tag, so desk/receipt.html gives it an Undo button


def _review(request: PageRequest, id: UUID, *, posted: bool = False) -> Review:
    form = request.POST.dict() if posted else {}
    return Review(get_handoff(request.person, id), request.person, form)


def _back(request: PageRequest, id: UUID, anchor: str = "") -> HttpResponse:
    return redirect(f"/handoffs/{id}/{Listing.of(request).query()}{anchor}")


@require_http_methods(["GET", "HEAD", "POST"])
def handoff(request: PageRequest, id: UUID) -> HttpResponse:
    """A POST with no outcome only draws the form again, with a row added or more shown."""
    try:
        uploads.store(request, id)
        return _show_or_decide(request, id)
    except NotFound:
        return _gone(request, id)


def _gone(request: PageRequest, id: UUID) -> HttpResponse:
    """The same for a handoff that never was, so this tells nobody which ones exist."""
    if request.htmx and request.POST.get("editing"):
        return HttpResponseClientRefresh()
    posted = request.POST.dict()
    is_decision = posted.keys() & {"outcome", "confirmed"}
    context = {
        "id": id,
        "heading": "Your decision was not recorded" if is_decision else "Handoff not found",
        "set_aside": drafts.as_typed(posted),
        "unsent_reason": posted.get("rationale"),
    }
    status = 200 if request.htmx else 404
    return render(request, "desk/handoff_gone.html", context, status=status)


def _show_or_decide(request: PageRequest, id: UUID) -> HttpResponse:
    listing, review = Listing.of(request), _review(request, id, posted=True)
    if request.htmx and review.posted.get("editing", review.editing) != review.editing:
        return HttpResponseClientRefresh()  # new values must not appear in an old page
    pressed = review.posted.get("confirmed") or review.posted.get("outcome") or ""
    outcome_id = pressed.removesuffix("+grant")
    if not outcome_id:
        return handoff_page(request, review)
    try:
        if review.can_decide and not review.is_stale:
            # The action checks under the lock. But a page drawn again would count as seen.
            require_seen(review.handoff, review.was_seen)
        vote, outcome = review.vote(outcome_id), review.rules.outcome(outcome_id)
        vote.grant = pressed != outcome_id
        if outcome and outcome.irreversible and review.can_decide and not review.is_stale:
            # A confirmation covers exactly what it was asked about.
            confirms = jsontext.fingerprint(vote.model_dump(exclude={"rationale"}))
            if "confirmed" not in review.posted or review.posted.get("confirms") != confirms:
                review.check(vote)
                unsent = changes(review.shown, review.typed[0], review.rules.fields)
                asking = {"confirming": outcome, "confirms": confirms, "unsent": unsent}
                return handoff_page(request, review, status=200, **asking)
        decided = decide_handoff(id, vote, actor=request.person, seen=review.was_seen)
    except (Invalid, Conflict, Forbidden) as refusal:
        return _refused(request, review, refusal, outcome_id)
    level = UNDOABLE if decided.final_at else messages.SUCCESS
    tags = f"decision:{id}" + (f" {clock.now().isoformat()}" if decided.final_at else "")
    messages.add_message(request, level, _receipt(review, decided, vote), tags)
    # Someone who works by claiming gets the next one claimed. Anyone else is only shown it.
    following = next_for(listing, claim=review.holder == request.person.email)
    return _back(request, following) if following else redirect("/" + listing.query())


def _refused(request: PageRequest, review: Review, refusal: Refusal, tried: str) -> HttpResponse:
    """The page as things now stand, with all that was typed."""
    if isinstance(refusal, Invalid) and review.can_decide:
        review.blame(refusal.errors)
        return handoff_page(request, review, status=refusal.status, tried=tried)
    review = _review(request, review.handoff.id, posted=True)
    conflict = (
        "It is no longer yours to decide." if isinstance(refusal, Invalid) else refusal.detail
    )
    return handoff_page(request, review, status=refusal.status, conflict=conflict)


def _receipt(review: Review, decided: Handoff, vote: Vote) -> str:
    title = plain(Review(decided, review.person, {}).title)
    chosen = f"You chose “{outcome_label(review.rules, vote.outcome)}” for {title}"
    chosen += ", and for later calls like it." if vote.grant else "."
    if decided.status != PENDING:
        return chosen
    if decided.final_at:
        return f"{chosen} You have {times.duration(rules_of(decided).undo_window)} to undo that."
    return f"{chosen} {what_follows(review.handoff, decided, review.person)}"


@require_safe
def live(request: PageRequest, id: UUID) -> HttpResponse:
    """The timer, and word of any change. The form lies outside what this replaces."""
    try:
        found = get_handoff(request.person, id)
    except NotFound:
        if not request.htmx:
            raise
        gone = {"id": id, "has_changed": True}
        return render(request, "desk/handoff_live.html", gone, status=HTMX_STOP_POLLING)
    context = {
        "id": id,
        "handoff": found,
        "timer": timer(found, clock.now(), Names(request.person)),
        "has_changed": state_of(found) != request.GET.get("state"),
        "is_answered": str(found.answer_count or 0) != request.GET.get("answers", "0"),
        "query": Listing.of(request).query(),
    }
    return render(request, "desk/handoff_live.html", context)


@require_POST
def claim(request: PageRequest, id: UUID) -> HttpResponse:
    try:
        shown = request.POST.get("take_over", "")
        claims.claim_handoff(id, actor=request.person, take_over=bool(shown), shown_holder=shown)
    except Conflict as conflict:
        messages.error(request, conflict.detail)
    return _back(request, id)


@require_POST
def renew(request: PageRequest, id: UUID) -> HttpResponse:
    claims.renew_claim(id, actor=request.person)
    return HttpResponse(status=204)


@require_POST
def release(request: PageRequest, id: UUID) -> HttpResponse:
    try:
        claims.release_handoff(id, actor=request.person)
    except Conflict as conflict:
        messages.error(request, conflict.detail)
    return _back(request, id)


@require_POST
def comment(request: PageRequest, id: UUID) -> HttpResponse:
    text = newlines(request.POST.get("text", ""))
    uploads.store(request, id)
    files = uploads.ticked(request.POST)
    try:
        claims.comment_on_handoff(id, actor=request.person, text=text, attachments=files)
    except (Invalid, Conflict) as refusal:
        return _side_form_refused(request, id, refusal)
    messages.success(request, "Your comment is on the timeline.", extra_tags=f"comment:{id}")
    return _back(request, id, "#comment")


@require_POST
def reassign(request: PageRequest, id: UUID) -> HttpResponse:
    sort, _, name = request.POST.get("to", "").partition(":")
    team, person = (name if sort == each else None for each in ("team", "person"))
    reason = newlines(request.POST.get("reason", ""))
    shown = request.POST.get("seen")
    try:
        moved = claims.reassign_handoff(
            id, actor=request.person, reason=reason, team=team, person=person, shown_holder=shown
        )
    except (Invalid, Conflict) as refusal:
        return _side_form_refused(request, id, refusal)
    whom = person or Names(request.person).team(moved.team)
    told = f"{plain(summaries([moved])[moved.id].title)} is now with {whom}."
    messages.success(request, told, extra_tags=f"reassign:{id}")
    return redirect("/" + Listing.of(request).query())


_SIDE_FIELDS = {
    "text": ("Comment", "text"),
    "reason": ("Why", "reason"),
    "team": ("Reassign to", "to"),
    "person": ("Reassign to", "to"),
}


def _side_form_refused(request: PageRequest, id: UUID, refusal: Refusal) -> HttpResponse:
    problems = {
        _SIDE_FIELDS[field][1]: Problem(_SIDE_FIELDS[field][0], message, _SIDE_FIELDS[field][1])
        for field, message in refusal.errors
        if field in _SIDE_FIELDS
    }
    errors = list(problems.values()) or [Problem("", refusal.detail)]
    review, typed = _review(request, id), request.POST
    return handoff_page(
        request, review, status=refusal.status, errors=errors, problems=problems, side=typed
    )


@require_safe
def attachment(request: PageRequest, id: UUID, attachment_id: UUID) -> Download:
    return handoff_attachment(request.person, id, attachment_id)
