"""Each number against the list that it links to, and against that list's export."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.test import Client

from handoffs.actions.claims import reassign_handoff
from handoffs.models import Handoff
from handoffs.pages.dashboard import views
from handoffs.queries.handoffs import can_see
from handoffs.reports import measures
from tests import cast
from tests.harness import browser_of
from tests.reports import oracle
from tests.reports.helpers import read_csv
from tests.reports.history import NOW

WHOLE = "from=2026-08-01&to=2026-11-19"


def numbers(page):
    """Each link's address, with the number of handoffs that it claims."""
    found = re.findall(r'<a class="figure" href="([^"]+)"(?: title="Of |>)([\d,]+)', page)
    return {(html.unescape(href), int(count.replace(",", ""))) for href, count in found}


def listed(client, address):
    """The rows of every page of a list, and the total that it states."""
    rows = []
    while True:
        page = client.get(address).text
        rows += re.findall(r'<th scope="row">\s*(?:<a href="/handoffs/([^/]+)/"|Moved)', page)
        if not (more := re.search(r'rel="next" href="([^"]+)"', page)):
            return rows, int(re.search(r'id="total">(\d+)', page)[1])
        address = "/dashboard/handoffs/" + html.unescape(more[1])


@pytest.mark.parametrize(
    ("reader", "query"),
    [
        ("manager", WHOLE),
        ("clerk", "from=2026-11-11T09:30:00Z&to=2026-11-19T20:00:00Z&kind=approve"),
    ],
)
def test_every_number_links_to_a_list_of_just_that_many_handoffs(history, reader, query):
    client = browser_of(history.manager if reader == "manager" else history.staff["finance"][0])
    found = numbers(client.get(f"/dashboard/?{query}").text)

    if reader == "manager":
        figures = {dict(parse_qsl(urlsplit(href).query))["figure"] for href, _ in found}
        # Time on hold is shown only where something was held.
        assert figures == set(measures.MEASURES) - {"upcoming", "held-time"}
    assert len(found) > 30
    for href, count in found:
        rows, total = listed(client, href)
        ids = [id for id in rows if id]
        assert (len(rows), total, len(set(ids))) == (count, count, len(ids)), href


@pytest.mark.parametrize(
    ("figure", "query"),
    [
        ("breached", "figure=sla&result=breached"),
        ("at_risk", "figure=pending&state=at-risk"),
        ("unresumed", "figure=unresumed"),
        ("failed", "figure=failed"),
        ("escalated", "figure=escalated"),
        ("overruled", "figure=advised&agreement=overruled"),
    ],
)
@pytest.mark.parametrize("rare", [0, 5000])
def test_a_list_and_its_export_hold_the_right_handoffs(history, monkeypatch, figure, query, rare):
    monkeypatch.setattr(views, "_RARE", rare)
    monkeypatch.setattr(views, "PAGE_SIZE", 7)
    client = browser_of(history.manager)
    expected = sorted(str(fact[1].id) for fact in oracle.facts(NOW) if fact[0] == figure)

    ids, _ = listed(client, f"/dashboard/handoffs/?{WHOLE}&{query}")
    exported = read_csv(client.get(f"/dashboard/handoffs.csv?{WHOLE}&{query}"))

    assert sorted(ids) == expected
    assert [row["id"] for row in exported] == ids
    if figure == "breached":
        assert {row["sla_result"] for row in exported} == {"breached"}


def test_a_breach_that_moved_on_still_counts_but_shows_nothing_of_the_handoff(history):
    clerk = history.staff["finance"][0]
    client, query = browser_of(clerk), f"{WHOLE}&figure=sla&result=breached"
    with cast.ago(hours=3):
        late = cast.opened(history.agents["refunds"], "approve", {"amount": 1, "note": "secret"})
    reassign_handoff(late.id, actor=cast.caller(history.manager), reason="Theirs", team="audit")
    held = Handoff.objects.filter(sla_team="finance", sla_result="breached")
    gone = {str(h.id) for h in held if not can_see(cast.caller(clerk), h)}

    ids, _ = listed(client, f"/dashboard/handoffs/?{query}")
    exported = read_csv(client.get(f"/dashboard/handoffs.csv?{query}"))

    assert ids.count("") == len(gone) > 0
    for row in exported:
        shown = {name for name, value in row.items() if value}
        assert (shown == {"id", "workflow", "kind"}) == (row["id"] in gone)
    assert {row["decided_by"] for row in exported} == {"", clerk.email}


def test_a_reviewer_cannot_reach_other_teams_or_the_load_of_others(history):
    clerk, teammate = history.staff["finance"]
    client = browser_of(clerk)

    page = client.get(f"/dashboard/?{WHOLE}").text

    assert clerk.email in page
    assert teammate.email not in page
    assert "planning" not in page.lower()
    for path in ("", "handoffs/", "handoffs.csv", "figures.csv"):
        assert client.get(f"/dashboard/{path}?team=planning").status_code == 403
        assert Client(headers={"host": "localhost"}).get(f"/dashboard/{path}").status_code == 302
    for path in ("handoffs/", "handoffs.csv"):
        for figure in ("votes", "pending"):
            query = {"figure": figure, "reviewer": teammate.email}
            assert client.get(f"/dashboard/{path}", query).status_code == 403


def test_the_exported_figures_are_those_of_the_api(history):
    report = cast.Api(history.manager).get(f"/reports/sla?{WHOLE}").json()
    rows = read_csv(browser_of(history.manager).get(f"/dashboard/figures.csv?{WHOLE}"))

    groups = [report["totals"], *report["by_workflow"], *report["by_kind"], *report["by_team"]]
    for row, group in zip(rows, groups, strict=True):
        assert (row["team"], int(row["met"])) == (group.get("team", ""), group["met"])
        assert float(row["attainment"]) == group["attainment"]
        assert float(row["time_to_decide_p90_seconds"]) == group["time_to_decide"]["p90"]


@pytest.mark.parametrize(
    "query",
    [
        "figure=x",
        "figure=votes",
        "figure=edits",
        "after=x",
        "after=0001-01-01T00:00%2B05:00_1",
        "to=x",
    ],
)
def test_a_bad_list_address_names_its_fault(history, query):
    assert browser_of(history.manager).get(f"/dashboard/handoffs/?{query}").status_code == 422
