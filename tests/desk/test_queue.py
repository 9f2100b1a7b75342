"""Views, filters, search and paging, against a plain reading of the same rows."""

import random
import re
from html import unescape

import pytest

from handoffs.actions import segments
from handoffs.actions.claims import claim_handoff, reassign_handoff
from handoffs.actions.indexing import update_index
from handoffs.actions.locking import changing
from handoffs.actions.monitoring import watch
from handoffs.domain.states import PRIORITIES
from handoffs.models import Alert, Handoff
from handoffs.pages.desk import listing
from handoffs.queries import search
from handoffs.queries.documents import page_path
from tests.cast import REFUND, ago, caller, decide, opened
from tests.desk.forms import fresh, listed, words
from tests.harness import browser_of

COLOURS = ["red"] * 6 + ["green"] * 3 + ["Größe"]


@pytest.fixture
def backlog(agent, clerk, teammate, lead, outsider, manager, monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 8)
    rng = random.Random(5)
    for number in range(70):
        kind = rng.choice(["approve-refund"] * 3 + ["write-off"])
        payload = {"amount": number} if kind == "write-off" else REFUND
        run = f"{rng.choice(COLOURS)}-{number}"
        with ago(minutes=rng.choice([1, 1, 50, 70, 200]), seconds=number):
            handoff = opened(agent, kind, payload, run_id=run, priority=rng.choice(PRIORITIES))
        with changing(handoff.id):
            pass
        roll = rng.random()
        if roll < 0.3:
            decide(teammate, handoff, "reject", rationale="No")
        elif roll < 0.45:
            reassign_handoff(handoff.id, actor=caller(manager), reason="Theirs", team="support")
        elif roll < 0.65:
            claim_handoff(handoff.id, actor=caller(rng.choice([clerk, teammate])))
        elif kind == "write-off":
            decide(clerk, handoff, answers={"ledger": "goodwill"})
    return list(Handoff.objects.all())


def every_page(client, query):
    page = client.get("/", query)
    found = listed(page)
    while more := re.search(r'href="([^"]+)" rel="next"', page.text):
        page = client.get(unescape(more[1]))
        assert listed(page)
        found += listed(page)
    return found


def plainly(rows, user, query):
    person, view = caller(user), query.get("view", "everything")

    def wanted(h):
        ours, pending = bool(person.teams & set(h.teams)), h.status == "pending"
        theirs_to_decide = pending and ours and user.email not in h.voters
        sla = "breached" if h.breached_at else "at-risk" if h.warned and pending else "on-time"
        facts = {"kind": [h.kind], "priority": [PRIORITIES[h.priority]], "sla": [sla]}
        facts |= {"team": h.teams, "q": h.run_id.lower().split("-")}
        return {
            "everything": ours or person.is_manager,
            "all": pending if person.is_manager else theirs_to_decide,
            "teams": theirs_to_decide,
            "mine": h.claimed_by == user.email,
            "escalated": theirs_to_decide and bool(person.teams & set(h.escalated_to)),
            "decided": not pending and (ours or person.is_manager),
        }[view] and all(query[name].lower() in facts[name] for name in facts if name in query)

    def order(h):
        if "q" in query:
            return -h.id.int
        if view == "decided":
            return -h.ended_at.timestamp()
        return h.breached_at is None, h.priority, h.due_at

    return [str(h.id) for h in sorted(filter(wanted, rows), key=order)]


def some_filters(rng):
    choices = {"kind": ["approve-refund", "write-off"], "priority": PRIORITIES}
    choices |= {"sla": list(listing.SLA_STATES), "team": ["finance", "finance-leads", "support"]}
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.25}


def test_every_view_and_filter_lists_what_it_should_in_order(
    backlog, clerk, lead, outsider, manager, api
):
    rng = random.Random(6)
    for user in (clerk, lead, outsider, manager):
        client = browser_of(user)
        for view in ("all", "teams", "mine", "escalated", "decided"):
            for filters in ({}, some_filters(rng), some_filters(rng)):
                query = {"view": view, **filters}
                assert every_page(client, query) == plainly(backlog, user, query), (user, query)
    by_api = [item["id"] for item in api(clerk).get("/queue", limit=100).data["items"]]
    assert every_page(browser_of(clerk), {}) == by_api


@pytest.mark.parametrize(
    ("tuning", "slots"),
    [({}, 6000), ({"FEW": 0}, 6000), ({"FEW": 0, "MOST_KINDS": 1}, 11)],
    ids=["few handoffs", "the newest", "by the index"],
)
def test_each_way_of_searching_finds_the_same(
    backlog, clerk, lead, manager, monkeypatch, tuning, slots
):
    monkeypatch.setattr(segments, "SLOTS", slots)
    monkeypatch.setattr(segments, "LEFT_OUT", 0)
    for name, value in tuning.items():
        monkeypatch.setattr(search, name, value)
    update_index()
    rng = random.Random(7)
    for user in (clerk, lead, manager):
        client = browser_of(user)
        for word in ("RED", "green", "größe", "blue"):
            for more in ({}, {"view": rng.choice(["teams", "decided"]), **some_filters(rng)}):
                query = {"q": word, **more}
                assert every_page(client, query) == plainly(backlog, user, query), (user, query)


def test_an_empty_teams_alert_links_to_its_handoffs(agent, manager):
    handoff = opened(agent)
    watch()
    assert listed(browser_of(manager).get(Alert.objects.get().link)) == [str(handoff.id)]


def test_a_row_can_be_judged_unopened(agent, clerk, teammate):
    with ago(minutes=47, seconds=30):
        claim = opened(agent, priority="urgent")
    claim_handoff(claim.id, actor=caller(teammate))
    shown = words(browser_of(clerk).get("/"))
    for fact in ("Refund 420 on order A-1007", "Urgent", "Reason: Arrived broken", "refund-bot"):
        assert fact in shown
    assert "Held by teammate@example.org" in shown
    assert "At risk: 12 min left, then goes to Finance leads" in shown


def test_no_list_passes_off_the_amount_asked_for_as_the_one_approved(agent, clerk):
    for order, reason in (("short", "Broken"), ("long", "Broken " * 3000)):
        handoff = opened(agent, payload=REFUND | {"order_id": order, "reason": reason})
        decide(clerk, handoff, edits={"amount": 400})
    client = browser_of(clerk)
    shown = words(client.get("/?view=decided"))
    assert "Refund 400 on order short" in shown
    assert "Refund 400 on order long" in shown
    assert words(client.get("/dashboard/handoffs/")).count("Refund 400 on order") == 2


def test_take_next_claims_the_most_urgent_free_one_under_the_filters(agent, clerk, teammate):
    normal, urgent, high = (opened(agent, priority=p) for p in ("normal", "urgent", "high"))
    assert browser_of(teammate).post("/handoffs/next/").url == page_path(urgent)
    client = browser_of(clerk)
    assert client.post("/handoffs/next/?priority=normal").url.startswith(page_path(normal))
    assert client.post("/handoffs/next/").url == page_path(high)
    assert fresh(high).claimed_by == clerk.email
    page = client.post("/handoffs/next/?priority=urgent", follow=True)
    assert "nothing for you to take" in words(page)


def test_only_true_arrivals_count_as_new(agent, clerk, teammate, monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 2)
    client, rows = browser_of(clerk), [opened(agent) for _ in range(4)]
    poll = unescape(re.search(r'hx-get="(/handoffs/live/[^"]+)"', client.get("/").text)[1])
    decide(teammate, rows[0])
    shown = words(client.get(poll))
    assert "Decided by teammate@example.org" in shown
    assert "new" not in shown
    opened(agent, priority="urgent")
    opened(agent, priority="low")
    assert "2 new" in words(client.get(poll))


@pytest.mark.parametrize(
    "address",
    [
        "/?view=theirs",
        "/?priority=9",
        "/?after=x",
        "/?q=a%00",
        "/handoffs/live/?shown=x",
        "/handoffs/live/?since=0001-01-01T00:00:00%2B12:00",
        "/handoffs/bulk/?pick=x",
    ],
)
def test_a_bad_address_is_refused_by_name(clerk, address):
    assert browser_of(clerk).get(address).status_code == 422
