"""Pages stay small however many kinds, teams and comments there are, and need few round trips."""

import re
from html import unescape

import psycopg
import pytest
from django.db import connection

from handoffs.actions.audit import record
from handoffs.actions.deciding import decide_handoff
from handoffs.actions.opening import open_handoff
from handoffs.domain.requests import OpenRequest
from handoffs.domain.votes import Vote
from handoffs.queries.documents import page_path
from handoffs.reports import rollups
from tests.cast import apply, caller, decide, make_agent, make_user, opened
from tests.desk.forms import words
from tests.harness import browser_of

KINDS, TEAMS = 2000, 500
MOST_BYTES = 300_000


def wide_spec():
    slas = "".join(f"\n  sla-{n}: {{team: regional-team-{n}, within: 4 h}}" for n in range(TEAMS))
    kinds = "".join(
        f"\n      - {{handoff_id: approve-request-{n}, payload_to_human: [amount],"
        f" resume_branch: carry-on, sla_ref: sla-{n % TEAMS}}}"
        for n in range(KINDS)
    )
    return f"workflow: wide\nslas:{slas}\nagent_roles:\n  - role_id: a\n    hitl_handoffs:{kinds}\n"


def follow(client, address, link):
    """The page, and each that `link` leads on to."""
    while address:
        page = client.get(unescape(address).partition("#")[0])
        assert len(page.content) < MOST_BYTES, address
        yield page
        address = next(iter(re.findall(link, page.text)), None)


def test_no_page_of_a_wide_site_is_large_and_nothing_is_left_out(db):
    apply(wide_spec())
    teams = (f"regional-team-{n}" for n in range(TEAMS))
    boss = make_user("boss@example.org", *teams, is_manager=True, is_admin=True)
    agent, person = caller(make_agent("bot", "wide", ["a"])), caller(boss)
    for n in range(KINDS):
        fields = {"payload": {"amount": n}, "recommendation": {"outcome": "approve"}, "run_id": "r"}
        request = OpenRequest(kind=f"approve-request-{n}", **fields)
        handoff = open_handoff(request, actor=agent).handoff
        if n % 20 == 0:
            decide_handoff(handoff.id, Vote(outcome="approve"), actor=person)
    rollups.refresh()
    client = browser_of(boss)

    addresses = [
        *("/", "/?view=everything", "/dashboard/", "/dashboard/handoffs/", page_path(handoff)),
        *("/workflows/", "/workflows/wide/roles/a/", "/workflows/wide/runs/?run_id=r"),
        *("/notices/preferences/", "/notices/teams/", "/admin/", "/admin/teams/"),
        *("/admin/people/", f"/admin/people/{boss.id}/", "/admin/specs/"),
    ]
    pages = {address: client.get(address) for address in addresses}
    assert {a: page.status_code for a, page in pages.items() if page.status_code != 200} == {}
    assert {a: len(page.content) for a, page in pages.items() if page.content[MOST_BYTES:]} == {}
    parts = "".join(p.text for p in follow(client, "/workflows/wide/", r'href="([^"]+)">Next'))
    assert len(set(re.findall(r'"under">(approve-request-\d+)<', parts))) == KINDS
    last = words(client.get("/dashboard/?by-kind-page=134"))
    assert "1,996 to 2,000 of 2,000, the busiest first" in last


@pytest.mark.parametrize(("count", "length"), [(250, 10), (20, 19_000)])
def test_a_long_timeline_comes_in_pages(agent, clerk, count, length):
    handoff, person = opened(agent), caller(clerk)
    for n in range(count):
        content = {"text": f"Note {n}: {'x' * length}"}
        record("handoff.commented", actor=person, handoff_id=handoff.id, content=content)

    pages = list(follow(browser_of(clerk), page_path(handoff), r'href="([^"]+)">Show earlier'))

    shown = re.compile(r'(?<!data-last-sent=")Note (\d+):')
    notes = [int(n) for page in pages[::-1] for n in shown.findall(page.text)]
    assert notes == list(range(count))
    assert len(pages) > 2
    assert "opened it" in pages[-1].text


def test_the_dashboard_makes_few_round_trips(transactional_db, agent, clerk, manager, monkeypatch):
    decide(clerk, opened(agent, recommendation={"outcome": "approve"}), edits={"amount": 1})
    opened(agent)
    rollups.refresh()
    client, trips, wait = browser_of(manager), [], psycopg.Connection.wait
    client.get("/dashboard/")

    def counting(link, *args, **kwargs):
        trips.append(link is connection.connection)
        return wait(link, *args, **kwargs)

    monkeypatch.setattr(psycopg.Connection, "wait", counting)
    assert "Approve refund" in client.get("/dashboard/").text
    assert 3 < sum(trips) <= 8
