"""The queue, what keeps it current, and moving on to the next handoff."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from handoffs import clock
from handoffs.actions import claims
from handoffs.domain.errors import Conflict, Invalid
from handoffs.domain.kinds import humanize
from handoffs.domain.states import PENDING, PRIORITIES
from handoffs.pages.access import PageRequest
from handoffs.pages.desk import rows
from handoffs.pages.desk.listing import FILTERS, MOST_COUNTED, PAGE, SLA_STATES, VIEWS, Listing
from handoffs.pages.desk.timers import timer
from handoffs.pages.paging import MOST_OPTIONS
from handoffs.queries import desk, search
from handoffs.queries.handoffs import get_handoff
from handoffs.queries.lists import read_position, write_position
from handoffs.queries.queue import Position, surging_agents
from handoffs.wording.names import Kinds, Names

MOST_NEW = 99
_CANDIDATES = 20
_ROUNDS = 10


class Tab(NamedTuple):
    label: str
    address: str
    number: str
    is_current: bool


class Filter(NamedTuple):
    name: str
    label: str
    options: Mapping[str, str]
    chosen: str


@require_safe
def queue(request: PageRequest) -> HttpResponse:
    listing, names, now = Listing.of(request), Names(request.person), clock.now()
    cursor = request.GET.get("after", "")
    found = listing.page(read_position(cursor) if cursor else None)
    handoffs = desk.by_ids(request.person, [id for *_, id in found.positions])
    last = write_position(found.positions[-1]) if found.has_more else ""
    context: dict[str, Any] = {
        "listing": listing,
        "query": listing.query(),
        "tabs": _tabs(listing),
        "filters": _filters(listing, names),
        "most_options": MOST_OPTIONS,
        "rows": rows.rows(handoffs, now, names),
        "is_indexing": bool(listing.text) and search.lacks_older_handoffs(),
        "has_surge": listing.is_queue and listing.view != "mine" and surging_agents(),
        "is_later_page": bool(cursor),
        "next_page": last and listing.query(after=last),
        "unfiltered": listing.query(**dict.fromkeys(FILTERS, "")),
    }
    shown = ",".join(handoff.id.hex for handoff in handoffs if handoff.status == PENDING)
    since = now.isoformat() if listing.is_queue and not cursor else ""
    if shown or since:
        context["live"] = listing.query(shown=shown, since=since, last=last)
    return render(request, "desk/queue.html", context)


def _tabs(listing: Listing) -> list[Tab]:
    hidden = {"everything": not listing.text, "all": not listing.person.is_manager}
    tabs = []
    for view, label in VIEWS.items():
        if view == listing.view or not hidden.get(view):
            count = 0 if listing.text or view in ("decided", "everything") else listing.count(view)
            number = f"{MOST_COUNTED - 1}+" if count >= MOST_COUNTED else str(count or "")
            tabs.append(Tab(label, "/" + listing.query(view=view), number, view == listing.view))
    return tabs


def _filters(listing: Listing, names: Names) -> list[Filter]:
    kinds = ((group.workflow, group.kind) for group in listing.unfiltered())
    options: dict[str, Mapping[str, str]] = {
        "workflow": {name: humanize(name) for name in listing.options("workflow")},
        "kind": Kinds().options(kinds, listing.asked.get("kind")),
        "team": {slug: names.team(slug) for slug in listing.options("team")},
        "priority": {priority: priority.title() for priority in PRIORITIES},
        "sla": SLA_STATES,
    }
    labels = {"sla": "SLA state"}
    return [
        Filter(name, labels.get(name, name), options[name], listing.asked.get(name, ""))
        for name in FILTERS
    ]


@require_safe
def live(request: PageRequest) -> HttpResponse:
    """New text for the rows that a page already has, and how many it lacks. No row moves."""
    listing, names, now = Listing.of(request), Names(request.person), clock.now()
    try:
        shown = [UUID(id) for id in request.GET.get("shown", "").split(",")[:PAGE] if id]
        since = datetime.fromisoformat(at) if (at := request.GET.get("since")) else None
        since = since and since.astimezone(now.tzinfo)
    except (ValueError, OverflowError):
        raise Invalid.one("The address", "Reload the page.") from None
    last = read_position(cursor) if (cursor := request.GET.get("last")) else None
    new = listing.arrivals(since, shown, last) if since else 0
    handoffs = desk.by_ids(request.person, shown)
    context = {
        "rows": [(str(h.id), rows.holder(h, names), timer(h, now, names)) for h in handoffs],
        "gone": set(shown) - {handoff.id for handoff in handoffs},
        "new": f"{MOST_NEW}+" if new > MOST_NEW else new,
        "query": listing.query(),
    }
    return render(request, "desk/queue_arrivals.html", context)


@require_POST
def take_next(request: PageRequest) -> HttpResponse:
    listing = Listing.of(request)
    if id := next_for(listing, claim=True):
        return redirect(f"/handoffs/{id}/{listing.query()}")
    where = " under these filters" if listing.is_filtered or listing.view == "escalated" else ""
    where += " in these search results" if listing.text else ""
    messages.info(request, f"There is nothing for you to take{where}.")
    return redirect("/" + listing.query())


def next_for(listing: Listing, *, claim: bool, after: Position | None = None) -> UUID | None:
    """If a long run of them cannot be claimed, the one after those is only shown."""
    for _ in range(_ROUNDS if claim else 0):
        if not (found := listing.up_next(after, limit=_CANDIDATES)):
            return None
        if taken := claims.claim_first([id for *_, id in found], actor=listing.person):
            return taken.id
        after = found[-1]
    return next((id for *_, id in listing.up_next(after)), None)


@require_http_methods(["GET", "HEAD", "POST"])
def skip(request: PageRequest, id: UUID) -> HttpResponse:
    """Shows the one after this in the queue. A POST moves the person's claim along with them."""
    listing, handoff = Listing.of(request), get_handoff(request.person, id)
    after = (handoff.rank, handoff.due_at, handoff.id) if handoff.status == PENDING else None
    works_by_claiming = request.method == "POST" and handoff.claimed_by == request.person.email
    # Someone who is going through their own work, or was assigned this, is only looking ahead.
    if works_by_claiming and listing.view != "mine" and not claims.is_assigned(handoff):
        with suppress(Conflict):  # it has ended or been taken over meanwhile
            claims.release_handoff(id, actor=request.person)
    if following := next_for(listing, claim=works_by_claiming, after=after):
        return redirect(f"/handoffs/{following}/{listing.query()}")
    if after:
        where = "in these search results" if listing.text else "in the queue"
        messages.info(request, f"There is nothing for you after that one {where}.")
    return redirect("/" + listing.query())
