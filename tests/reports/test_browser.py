"""A manager's shift in Chromium."""

import pytest
from playwright.sync_api import expect

from handoffs import clock
from handoffs.actions.alerts import raise_alert
from handoffs.models import Alert
from tests.cast import opened
from tests.harness import assert_accessible, assert_fits, browser_of
from tests.reports.history import make_history

PHONE = {"width": 360, "height": 740}
DRAWN = "() => [...document.querySelectorAll('canvas')].every(c => window.Chart?.getChart(c))"


@pytest.fixture
def site(transactional_db):
    history = make_history(seed=11, handoffs=45, now=clock.now())
    for team in ("audit", "legal", "parks", "roads"):
        raise_alert("test", about=team, message=f"Nobody is in {team}.")
    return history


def open_dashboard(page):
    page.goto("/dashboard/")
    page.evaluate("document.fonts.ready.then(() => {})")
    assert page.evaluate(DRAWN)


def tab_to(page, target):
    for _ in range(150):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"The Tab key never reached {target}")


def press(page, target):
    tab_to(page, target)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def tile(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator(".stat-value a")


def test_a_manager_works_a_shift_by_keyboard(site, make_page):
    page = make_page(site.manager)
    refused = []
    page.on("console", lambda note: "Security Policy" in note.text and refused.append(note.text))
    open_dashboard(page)

    press(page, page.get_by_role("button", name="Dismiss").first)
    expect(page.get_by_text("Nobody is in roads.")).to_have_count(0)
    press(page, page.get_by_role("link", name="90 days"))
    tab_to(page, page.get_by_label("Team", exact=True))
    page.keyboard.type("Fin")
    press(page, page.get_by_role("button", name="Apply"))
    expect(page.get_by_role("table", name="By team").locator("tbody th")).to_have_text(["Finance"])

    tab_to(page, page.get_by_text("Show as a table").first)
    page.keyboard.press("Enter")
    expect(page.get_by_role("table", name="Arrivals").locator("tbody tr")).to_have_count(90)
    page.reload()
    breached = int(tile(page, "Breached").inner_text())
    press(page, tile(page, "Breached"))
    expect(page.get_by_role("heading", level=1)).to_have_text("Breached")
    expect(page.locator("tbody tr")).to_have_count(breached)

    tab_to(page, page.get_by_role("link", name="Export as CSV"))
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert len(download.value.path().read_text().splitlines()) == breached + 1
    press(page, page.locator("tbody a").first)
    assert "/handoffs/" in page.url
    assert "dashboard" not in page.url
    assert not refused


def test_a_manager_works_a_shift_on_a_phone(site, make_page):
    page = make_page(site.manager, viewport=PHONE, has_touch=True)

    def check_page():
        assert_fits(page)
        assert_accessible(page)

    open_dashboard(page)
    check_page()
    page.get_by_role("button", name="Dismiss").first.tap()
    expect(page.get_by_text("Alert dismissed.")).to_be_visible()
    overdue = int(tile(page, "Overdue").inner_text())
    tile(page, "Overdue").tap()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overdue")
    expect(page.locator("tbody tr")).to_have_count(overdue)
    page.wait_for_load_state()
    check_page()


def test_pages_are_accessible_in_light_and_dark_and_a_bar_leads_to_its_handoffs(site, make_page):
    for scheme in ("light", "dark"):
        page = make_page(site.manager, color_scheme=scheme)
        for address in ("/dashboard/handoffs/", "/dashboard/?from=soon", "/dashboard/?kind=none"):
            page.goto(address)
            assert_accessible(page)
        open_dashboard(page)
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert_accessible(page)

    canvas = page.locator("[data-chart=columns] canvas")
    tallest = canvas.evaluate("""canvas => {
        const chart = Chart.getChart(canvas), {data} = chart.data.datasets[1];
        const count = Math.max(...data);
        return {count, at: chart.getDatasetMeta(1).data[data.indexOf(count)].getCenterPoint()};
    }""")
    canvas.click(position=tallest["at"])
    expect(page.get_by_role("heading", level=1)).to_have_text("Breached")
    expect(page.locator("tbody tr")).to_have_count(tallest["count"])


def test_an_empty_dashboard_says_what_comes_next(make_page, manager):
    page = make_page(manager)
    page.goto("/dashboard/")

    expect(page.get_by_text("as soon as an agent opens its first handoff")).to_be_visible()
    assert_accessible(page)


def test_only_a_manager_sees_an_alert_and_only_a_post_dismisses_it(agent, clerk, manager):
    opened(agent, payload={"order_id": "<b>A</b>", "amount": 1, "reason": ""})
    raise_alert("test", about="x", message="CircuitBreaker <i>here</i>")
    address = f"/dashboard/alerts/{Alert.objects.get().id}/dismiss/"

    page = browser_of(manager).get("/dashboard/").text

    assert "CircuitBreaker &lt;i&gt;here" in page
    assert "order &lt;b&gt;A" in page
    assert "CircuitBreaker" not in browser_of(clerk).get("/dashboard/").text
    assert browser_of(clerk).post(address).status_code == 403
    assert browser_of(manager).get(address).status_code == 405
    assert Alert.objects.get().resolved_at is None
    assert browser_of(manager).post(address).status_code == 302
    assert Alert.objects.get().resolved_at
