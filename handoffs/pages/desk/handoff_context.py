"""Everything on a handoff's page."""

from typing import Any

from django.conf import settings
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from handoffs import clock, hooks
from handoffs.accounts.models import User
from handoffs.actions.claims import may_take_over
from handoffs.actions.routing import reassignable_to
from handoffs.domain import grants, jsontext, masking, payloads, votes
from handoffs.domain.kinds import humanize
from handoffs.domain.requirements import CAUSES
from handoffs.domain.slas import MANAGERS
from handoffs.domain.states import ACCEPTED, PENDING
from handoffs.models import Handoff
from handoffs.pages.access import PageRequest
from handoffs.pages.desk import drafts, rows, stages, timers, uploads
from handoffs.pages.desk.background import background
from handoffs.pages.desk.listing import Listing
from handoffs.pages.desk.review import Review
from handoffs.pages.desk.timeline import last_said, story
from handoffs.pages.desk.waiting_context import waiting_context
from handoffs.pages.paging import whole_number
from handoffs.pages.values import chat, prose
from handoffs.pages.values.changes import changes
from handoffs.pages.values.render import Renderer
from handoffs.queries import desk
from handoffs.queries.decisions import candidate_label, outcome_label
from handoffs.queries.eligibility import away
from handoffs.queries.handoffs import content_of
from handoffs.queries.kinds import kind_name, route_of
from handoffs.queries.timeline import latest
from handoffs.wording.grants import coverage
from handoffs.wording.names import Names

_MOST_EQUAL = 3
_CONTEXT_BUDGET = 400
_SHORT_REQUEST = 350


def handoff_page(
    request: PageRequest, review: Review, *, status: int = 200, **extra: Any
) -> HttpResponse:
    handoff, person, rules = review.handoff, request.person, review.rules
    names = Names(person)
    takes_over = review.is_held_by_another and review.is_eligible and may_take_over(person, handoff)
    standing, route = desk.Standing([handoff]), route_of(handoff)
    equal = desk.equal_in_run(person, handoff, limit=_MOST_EQUAL)
    before = whole_number(request, "before")
    entries, has_earlier = latest(handoff, before=before)
    context = {
        "review": review,
        "handoff": handoff,
        "rules": rules,
        "kind": kind_name(handoff),
        "here": f"/handoffs/{handoff.id}/",
        "query": Listing.of(request).query(),
        "run_page": hooks.page_urls["run"](handoff.workflow, handoff.run_id),
        "flags": rows.flags(handoff, standing),
        "agent_is_revoked": standing.is_revoked(handoff),
        "counted_voters": standing.voters(handoff),
        "lapsed_voters": [*standing.earlier_leavers(handoff), *standing.lapsed(handoff)],
        "route": route,
        "stages": stages.stage_lines(handoff, rules, names, review.shown),
        "tiers": stages.tiers(rules, names) if payloads.editable_patterns(rules) else [],
        "void": CAUSES.get(handoff.void_cause or ""),
        "is_reopened": review.is_pending and desk.was_reopened_by_spec(handoff),
        "set_aside": review.set_aside,
        "sealed_set_aside": review.set_aside and drafts.seal_set_aside(review.set_aside),
        "unsent_reason": not review.can_decide and review.posted.get("rationale"),
        "timer": timers.timer(handoff, clock.now(), names),
        "state": state_of(handoff),
        "teams": ", ".join(map(names.team, handoff.teams)),
        "working": timers.working(handoff, names),
        "story": story(entries, review, names),
        "last_said": last_said(entries, person.email),
        "earlier": has_earlier and Listing.of(request).query(before=str(entries[0].id)),
        "unsent_files": uploads.unsent(request),
        "most_bytes": settings.MAX_ATTACHMENT_BYTES,
        "has_later": before is not None,
        "can_take_over": takes_over,
        "outcome": outcome_label(rules, review.decision.outcome) if review.decision else "",
        "equal": [
            (other, vote, outcome_label(rules, vote.data["outcome"] if vote else other.outcome))
            for other in equal
            for vote in [desk.cancelled_vote(other)]
        ],
        "may_act_twice": len(equal) == _MOST_EQUAL  # there may be more
        or any(other.status in (PENDING, ACCEPTED) for other in equal),
    }
    context |= waiting_context(review, names)
    is_undecided = review.is_pending and not handoff.final_at
    may_reassign = review.manages if person.is_manager else review.can_decide or takes_over
    if is_undecided and may_reassign:
        context["recipients"] = _recipients(handoff, names)
    if review.needed_by:
        context["needed_by"] = names.team(review.needed_by.team)
    decides_alone = rules.approvals == 1 and not route_of(handoff).is_staged
    may_grant = review.can_decide and decides_alone and rules.sla.team in person.teams
    if rules.grants and may_grant and rules.id == handoff.kind:
        masked = review.evidence.get("masked") or ()
        if not grants.hides_a_fixed_value(rules.grants, review.original, masked):
            context["grant_covers"] = coverage(rules.grants, handoff.agent_name)
    if review.content:
        context |= _evidence(review) | _revision(review) | _form(review) | _values(review)
        context |= background(review)
    return render(request, "desk/handoff.html", context | extra, status=status)


def state_of(handoff: Handoff) -> str:
    """Differs once an open page needs reloading."""
    seen = [handoff.status, handoff.digest, handoff.claimed_by, handoff.teams, handoff.voters]
    waits = [handoff.held_until, handoff.final_at, handoff.questions, handoff.withdrawn_at]
    return jsontext.fingerprint([*seen, *(str(each) for each in waits if each)])[:16]


def _values(review: Review) -> dict[str, Any]:
    rules, decision = review.rules, review.decision
    form = review.payload
    if not review.can_decide:
        form = review.to_read("edits", masking.hidden(review.shown, review.evidence), rules.fields)
    found: dict[str, Any] = {"payload": Renderer(form).html()}
    if (context := chat.split(review.evidence["context"])[1]) not in (None, {}, [], ""):
        form = review.to_read("context", context)
        # It goes wherever there is room on the first screen.
        found["is_long"] = len(jsontext.encode(review.shown)) > _SHORT_REQUEST
        found["agent_context"] = Renderer(form, chatty=True).html(_CONTEXT_BUDGET)
    if decision and decision.edits:
        found["decided_changes"] = changes(review.original, review.shown, rules.fields)
    if decision and decision.answers:
        form = review.to_read("given", decision.answers, rules.answers)
        found["decided_answers"] = Renderer(form, in_form=False).html()
    return found


def _form(review: Review) -> dict[str, Any]:
    found: dict[str, Any] = {
        "problems": review.problems,
        "errors": list(review.problems.values()),
    }
    if review.rules.answers and review.can_decide:
        found["answers"] = Renderer(review.answers).html()
    return found


def _evidence(review: Review) -> dict[str, Any]:
    evidence, rules, decision = review.evidence, review.rules, review.decision
    assert review.content is not None

    def option(sent: dict[str, Any]) -> dict[str, Any]:
        label = candidate_label(rules, sent)
        route = f": {humanize(sent['condition'])}" if sent.get("condition") else ""
        return sent | {"label": label + route}

    candidates = [option(candidate) for candidate in evidence["candidates"]]
    picked = votes.picked(evidence, decision.candidate) if decision else None
    if picked is not None:
        candidates[picked]["is_picked"] = True
    routes = {option.get("condition") or option["outcome"] for option in candidates}
    return {
        # Options that are routes are picked once, as the route, so that the two cannot disagree.
        "may_pick": review.can_decide and not routes <= set(rules.conditions),
        "advice": evidence["recommendation"] and option(evidence["recommendation"]),
        "candidates": candidates,
        "picked": None if picked is None else candidates[picked]["label"],
        "sources": [
            s | {"ref": s.get("ref") and prose.link(s["ref"])}
            for s in sorted(evidence["sources"], key=_is_trusted)
        ],
        "provenance": prose.link(evidence["provenance_ref"]),
        "attachments": desk.attachments(review.content.attachments),
    }


def _revision(review: Review) -> dict[str, Any]:
    ids = [review.handoff.revises_id] if review.handoff.revises_id else []
    for earlier in desk.by_ids(review.person, ids) if ids else ():
        found: dict[str, Any] = {"revised": earlier}
        if (content := content_of(earlier)) and earlier.decision:
            found["revised_decision"] = votes.read_decision(earlier.decision)
            before = jsontext.loads(content.payload)
            found["revision"] = changes(before, review.original, review.rules.fields)
            was, now = jsontext.loads(content.evidence)["context"], review.evidence["context"]
            found["revised_context"] = changes(_as_object(was), _as_object(now), ())
        return found
    return {}


def _as_object(context: Any) -> dict[str, Any]:
    if context is None:
        return {}
    return context if isinstance(context, dict) else {"context": context}


def _recipients(handoff: Handoff, names: Names) -> dict[str, list[tuple[str, str]]]:
    members = Q(teams__in=handoff.teams)
    if MANAGERS in handoff.teams:
        members |= Q(is_manager=True)
    unable = [handoff.claimed_by or "", *handoff.voters, *(handoff.barred or ())]
    people = User.objects.filter(members, is_active=True).exclude(email__in=unable)
    people = people.exclude(id__in=away())
    listed = people.order_by("email").distinct().values_list("email", "name")
    route = route_of(handoff)
    allowed = reassignable_to(route.current.stage) if route.is_staged else [*names.teams, MANAGERS]
    teams = sorted(set(allowed) - {handoff.team})
    return {
        "People": [(f"person:{at}", f"{name} ({at})" if name else at) for at, name in listed],
        "Teams": [(f"team:{slug}", names.team(slug)) for slug in teams],
    }


def _is_trusted(source: dict[str, Any]) -> bool:
    """A long list scrolls, so the doubtful sources go first."""
    return source["confidence_band"] in ("high", "medium")
