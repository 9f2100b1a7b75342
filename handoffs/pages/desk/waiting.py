"""Asking the agent, holding, extending, withdrawing and correcting, from a handoff's page."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from handoffs.actions import holding, questions, withdrawing
from handoffs.domain.errors import Conflict, Invalid
from handoffs.pages.access import PageRequest
from handoffs.pages.desk.handoff_context import handoff_page
from handoffs.pages.desk.listing import Listing
from handoffs.pages.desk.review import Review
from handoffs.pages.values.form import Problem
from handoffs.pages.values.typed import newlines
from handoffs.queries.handoffs import get_handoff
from handoffs.wording import times

Action = Callable[[PageRequest, UUID], str]
View = Callable[[PageRequest, UUID], HttpResponse]

_LABELS = {"text": "Question", "reason": "Why", "until": "Until", "by": "Extend by"}


def _form(name: str) -> Callable[[Action], View]:
    """The action returns its receipt. A refusal draws the page again, with what was typed."""

    def decorate(action: Action) -> View:
        @require_POST
        @wraps(action)
        def view(request: PageRequest, id: UUID) -> HttpResponse:
            try:
                receipt = action(request, id)
            except (Invalid, Conflict) as refusal:
                faults = {
                    field: Problem(_LABELS.get(field, ""), message, f"{name}-{field}")
                    for field, message in refusal.errors
                }
                # After a conflict, the page may no longer have the form that this was typed in.
                words = _typed(request, "text") or _typed(request, "reason")
                return handoff_page(
                    request,
                    Review(get_handoff(request.person, id), request.person, {}),
                    status=refusal.status,
                    errors=list(faults.values()) or [Problem("", refusal.detail)],
                    refused={name: {"typed": request.POST, "faults": faults}},
                    unsent_words=isinstance(refusal, Conflict) and words,
                )
            sent = "undo" if "undo" in request.POST else name  # see static/js/drafts.js
            messages.success(request, receipt, extra_tags=f"{sent}:{id}")
            return redirect(f"/handoffs/{id}/{Listing.of(request).query()}")

        return view

    return decorate


def _typed(request: PageRequest, name: str) -> str:
    return newlines(request.POST.get(name, ""))


@_form("ask")
def ask(request: PageRequest, id: UUID) -> str:
    questions.ask_question(id, actor=request.person, text=_typed(request, "text"))
    return "The agent has your question. You will be told when it answers."


@_form("hold")
def hold(request: PageRequest, id: UUID) -> str:
    until, reason = _instant(request.POST.get("until", "").strip()), _typed(request, "reason")
    held = holding.hold_handoff(id, actor=request.person, reason=reason, until=until)
    if until and held.held_until != until:
        return "It is on hold, but for less time than you asked: its SLA allows no more."
    return "It is on hold."


def _instant(text: str) -> datetime | None:
    """One with no offset, as from a `datetime-local` control, is in the reader's time zone."""
    if not text:
        return None
    try:
        local = datetime.fromisoformat(text)
        return (local if local.tzinfo else timezone.make_aware(local)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Invalid.one("until", "Give a date and a time, or leave this empty.") from None


@_form("end-hold")
def end_hold(request: PageRequest, id: UUID) -> str:
    shown_at = _instant(request.POST.get("shown_at", ""))
    holding.end_hold(id, actor=request.person, shown_at=shown_at)
    return "The hold has ended."


@_form("extend")
def extend(request: PageRequest, id: UUID) -> str:
    by, reason = request.POST.get("by", "")[:200], _typed(request, "reason")
    shown = _instant(request.POST.get("seen", ""))
    moved = holding.extend_deadline(id, actor=request.person, by=by, reason=reason, shown_due=shown)
    return f"It is now due {times.instant(moved.due_at)}."


@_form("withdraw")
def withdraw(request: PageRequest, id: UUID) -> str:
    withdrawing.withdraw_vote(
        id,
        actor=request.person,
        reason=_typed(request, "reason"),
        voter=request.POST.get("voter") or None,
        undo="undo" in request.POST,
        shown_at=_instant(request.POST.get("shown_at", "")),
    )
    return "That is taken back. The agent has not acted on it."


@_form("correct")
def correct(request: PageRequest, id: UUID) -> str:
    withdrawing.correct_decision(id, actor=request.person, reason=_typed(request, "reason"))
    return "It is marked as wrong. That does not undo what was done."
