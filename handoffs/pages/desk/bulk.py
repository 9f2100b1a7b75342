"""Deciding several handoffs of one kind. Each goes through the action that decides one."""

from collections import Counter
from typing import Any, Literal, NamedTuple
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.views.decorators.http import require_http_methods

from handoffs.actions.deciding import decide_handoff
from handoffs.domain import jsontext
from handoffs.domain.errors import Conflict, Invalid, Refusal
from handoffs.domain.states import PENDING
from handoffs.models import Handoff
from handoffs.pages.access import PageRequest
from handoffs.pages.desk.listing import PAGE, Listing
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.rows import flags, why_not_in_bulk
from handoffs.pages.desk.stages import what_follows
from handoffs.pages.values.changes import changes
from handoffs.pages.values.render import Renderer, show
from handoffs.queries import desk
from handoffs.queries.decisions import outcome_label, status_words
from handoffs.queries.handoffs import can_see, with_content
from handoffs.queries.kinds import kind_name

_BUDGET = 200


class Result(NamedTuple):
    review: Review
    state: Literal["decided", "voted", "refused", "left out"]
    words: str


@require_http_methods(["GET", "HEAD", "POST"])
def bulk(request: PageRequest) -> HttpResponse:
    """GET shows what was picked. POST decides each, under the digest that it was shown with."""
    reviews = _picked(request)
    context: dict[str, Any] = {
        "query": Listing.of(request).query(),
        "review": reviews[0],
        "rules": reviews[0].rules,
        "kind": kind_name(reviews[0].handoff),
        "selection": jsontext.fingerprint(sorted(request.GET.getlist("pick"))),  # names its draft
    }
    status = 200
    if request.method == "POST":
        outcome_id = request.POST.get("outcome", "")
        try:
            _check_form(reviews, outcome_id)
        except Invalid as invalid:
            reviews[0].blame(invalid.errors)
            context |= {"problems": reviews[0].problems, "errors": reviews[0].problems.values()}
            context["tried"] = outcome_id
            status = invalid.status
        else:
            results = [_decide(review, outcome_id) for review in reviews]
            counts = Counter(result.state for result in results)
            context |= {"results": results, "decided": counts["decided"], "voted": counts["voted"]}
            context["refused"] = counts["refused"]
            context["sent"] = len(results) - counts["left out"]
            context["unseen"] = len(set(request.GET.getlist("pick"))) - len(results)
            return render(request, "desk/bulk_results.html", context)
    standing = desk.Standing([review.handoff for review in reviews])
    context["items"] = [_item(review, standing) for review in reviews]
    context["ready"] = sum(item["obstacle"] is None for item in context["items"])
    return render(request, "desk/bulk.html", context, status=status)


def _picked(request: PageRequest) -> list[Review]:
    try:
        ids = list(dict.fromkeys(map(UUID, request.GET.getlist("pick"))))
    except ValueError:
        raise Invalid.one("pick", "Tick rows in the queue.") from None
    if len(ids) > PAGE:
        raise Invalid.one("pick", f"Tick at most {PAGE} rows.")
    known = [handoff.id for handoff in desk.by_ids(request.person, ids)]
    handoffs = [handoff for handoff in with_content(known) if can_see(request.person, handoff)]
    if not handoffs:
        raise Conflict("nothing_picked", "Tick some rows in the queue first.")
    if len({(handoff.workflow, handoff.kind) for handoff in handoffs}) > 1:
        raise Conflict("mixed_kinds", "Only rows of one kind can be decided together.")

    def form(handoff: Handoff) -> dict[str, str]:
        shown = {name: request.POST.get(f"{name}:{handoff.id}", "") for name in ("digest", "seen")}
        return shown | {"rationale": request.POST.get("rationale", "")}

    return [Review(handoff, request.person, form(handoff)) for handoff in handoffs]


def _check_form(reviews: list[Review], outcome_id: str) -> None:
    """A missing reason is one mistake in the form, not a failure of every row."""
    for review in reviews:
        if _obstacle(review) is None and review.rules.outcome(outcome_id):
            return review.check(review.vote(outcome_id))
    return None


def _obstacle(review: Review) -> str | None:
    if not review.is_pending:
        return f"It has ended: it was {status_words(review.handoff)}."
    if review.handoff.final_at:
        return "It has just been decided."
    if review.has_voted:
        return "You have voted on it. It now needs someone else."
    if review.is_held_by_another:
        return f"{review.handoff.claimed_by} holds it."
    if not review.is_eligible:
        return review.why_barred or "It belongs to a team that you are not in."
    return _why_by_itself(review)


def _why_by_itself(review: Review) -> str | None:
    """Nobody approves here what only the handoff's own page would show."""
    if why := why_not_in_bulk(review.handoff):
        return why
    renderer = Renderer(review.to_read("value", review.shown, review.rules.fields), in_form=False)
    renderer.html(_BUDGET)
    if not renderer.is_whole:
        return "It is too long to show here in full, so it is decided by itself."
    proposal = review.decision if review.is_pending else None
    if proposal and (proposal.answers or proposal.condition or proposal.candidate is not None):
        return "A colleague has proposed answers, a route or an option, so it is decided by itself."
    return None


def _item(review: Review, standing: desk.Standing) -> dict[str, Any]:
    fields, advice = review.rules.fields, review.evidence.get("recommendation")
    obstacle, context = _obstacle(review), review.evidence.get("context")
    return {
        "handoff": review.handoff,
        "title": review.title,
        "seen": review.seen,
        "flags": flags(review.handoff, standing),
        "obstacle": obstacle,
        "payload": SafeString("") if obstacle else show(review.shown, fields, budget=_BUDGET),
        "advice": advice and advice | {"label": outcome_label(review.rules, advice["outcome"])},
        "lapsed": len(standing.lapsed(review.handoff)),
        "proposed": review.decision and outcome_label(review.rules, review.decision.outcome),
        "changes": review.decision and changes(review.original, review.shown, fields),
        "has_more": bool(review.content and (review.content.attachments or context)),
        "is_repeat": bool(desk.equal_in_run(review.person, review.handoff, limit=1)),
    }


def _decide(review: Review, outcome_id: str) -> Result:
    if not review.posted["digest"]:  # the page showed it as left out, whatever has changed since
        return Result(review, "left out", _obstacle(review) or "It could now be decided.")
    if why := review.is_pending and _why_by_itself(review):
        return Result(review, "refused", why)
    try:
        id, vote = review.handoff.id, review.vote(outcome_id)
        handoff = decide_handoff(id, vote, actor=review.person, bulk=True, seen=review.was_seen)
    except Refusal as refusal:
        return Result(review, "refused", refusal.detail)
    label = outcome_label(review.rules, outcome_id)
    if handoff.status != PENDING:
        return Result(review, "decided", label)
    if handoff.final_at:
        return Result(review, "decided", f"{label}. You can undo that on its page for a moment.")
    follows = what_follows(review.handoff, handoff, review.person)
    return Result(review, "voted", f"{label}. {follows}")
