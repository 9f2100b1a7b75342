import re
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from roles_app.conduct.models import Sample
from roles_app.models import Entry
from roles_app.pages.workflows.roles import MOST_SAMPLES
from tests.cast import ago, make_agent, make_user
from tests.conduct.helpers import inbox
from tests.conduct.specs import MINUTES
from tests.gate.helpers import ok
from tests.harness import assert_accessible, assert_fits

HOME = "/workflows/office/"
ROLE = HOME + "roles/secretary/"
RUN = HOME + "runs/?run_id=r"


@pytest.fixture
def busy(web, office, api):
    bot = api(make_agent("secretary-bot", "office", ["secretary"]))
    for path, body in (
        ("/runs", {"task": "Minute the budget meeting."}),
        ("/handoffs", MINUTES),
        ("/tool-calls", {"tool": "wiki-delete", "arguments": {"page": "Old agendas"}}),
        ("/steps", {"step": "shred-minutes"}),
        ("/delegations", {"to": "archivist", "brief": {"year": 1998}}),
        ("/metrics", {"metric": "meetings", "labels": {"room": "north"}}),
        ("/metrics", {"metric": "backlog", "value": 40}),
        ("/metrics", {"metric": "delay", "value": 1200.5}),
    ):
        assert bot.post(path, {"run_id": "r", **body}).is_success
    return bot


@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 375)])
def test_every_page_is_accessible_and_fits(busy, make_page, manager, scheme, width):
    page = make_page(manager, color_scheme=scheme, viewport={"width": width, "height": 800})
    record = f"{HOME}records/{Entry.objects.get(subject='wiki-delete').id}/"
    for path in ("/workflows/", HOME, ROLE, HOME + "runs/", RUN, record):
        assert page.goto(path).ok
        assert_accessible(page)
        assert_fits(page)


def test_a_reviewer_goes_from_a_handoff_to_its_run_and_presses_a_button(busy, make_page):
    inbox(busy)
    page = make_page(make_user("chair@example.org", "chairs"))
    [handoff] = ok(busy.get("/handoffs", kind="approve-minutes"))["items"]
    page.goto(f"/handoffs/{handoff['id']}/")
    page.goto(page.locator("a[href*='/runs/']").first.get_attribute("href"))
    page.get_by_role("link", name="secretary", exact=True).first.click()
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_role("status")).to_contain_text("“Recap” is in the inbox")
    assert [(item["behavior"], item["by"]) for item in inbox(busy)] == [
        ("recap", "chair@example.org")
    ]


def test_a_manager_unfolds_what_an_agent_sent(busy, make_page, manager):
    page = make_page(manager)
    page.goto(RUN + "&show=tools")
    page.get_by_text("What was sent").press("Enter")
    expect(page.locator("details")).to_contain_text("Old agendas")


def test_a_chart_has_the_recorded_values_and_gaps_for_none(busy, api, make_page, manager):
    with ago(days=2):
        here = api(make_agent("earlier-bot", "office", ["secretary"]), stack=False)
        ok(here.post("/metrics", {"metric": "delay", "value": 7}), 201)
    page = make_page(manager)
    page.goto(ROLE)
    canvas = page.get_by_role("img", name="Chart of Delay over time")
    expect(canvas).to_have_attribute("width", re.compile(r"\d"))
    lines = "c => Chart.getChart(c).data.datasets.map(set => set.data.slice(-3).map(String))"
    assert canvas.evaluate(lines) == [["7", "NaN", "1200.5"]] * 2 + [["96"] * 3]


def test_a_busy_roles_page_comes_first_and_its_charts_follow(busy, make_page, manager):
    sample = Sample.objects.filter(metric="delay").values().get()
    Sample.objects.bulk_create(Sample(**sample | {"id": uuid4()}) for _ in range(MOST_SAMPLES))
    page = make_page(manager)
    assert "Chart of Delay" not in page.goto(ROLE + "?range=day").text()
    canvas = page.get_by_role("img", name="Chart of Delay over time")
    expect(canvas).to_have_attribute("width", re.compile(r"\d"))
    assert canvas.evaluate("c => Chart.getChart(c).data.labels.length") == 12
    expect(page.get_by_role("article", name="Delay")).to_contain_text("10,001")


def test_in_print_nothing_is_cut_off_or_left_out(busy, make_page, manager):
    page = make_page(manager, viewport={"width": 688, "height": 1000})
    page.emulate_media(media="print")
    page.goto(HOME)
    for name in ("Process map", "Role matrix", "Gate inventory", "Exception register", "Org chart"):
        expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect(page.get_by_text("Printed")).to_contain_text(manager.email)
    overflowing = "all => all.filter(e => e.getBoundingClientRect().right > 689).length"
    assert page.locator("main table, .diagram svg").evaluate_all(overflowing) == 0


def test_on_a_phone_the_register_shows_its_marks_and_the_map_can_be_read(busy, make_page, manager):
    page = make_page(manager, viewport={"width": 375, "height": 800})
    page.goto(HOME)
    marks = [mark.bounding_box() for mark in page.locator(".register .badge").all()]
    assert len(marks) > 2
    assert all(mark["x"] + mark["width"] <= 375 for mark in marks)
    lines = [line.bounding_box() for line in page.locator(".diagram text").all()]
    assert min(line["height"] for line in lines) >= 11
