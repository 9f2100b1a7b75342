"""`handrail demo`, as a visitor meets it."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from roles_app.site.processes import children
from tests.harness import assert_accessible, eventually, folders


@pytest.fixture
def demo():
    """Its address, and a way to read what it has printed."""
    folder = folders.make()
    log = folder / "output"
    env = {
        "HANDRAIL_DATA_DIR": str(folder / "data"),
        "HANDRAIL_DATABASE_URL": "postgresql:///unused",
    }
    with log.open("wb") as output, closing(children.ProcessGroup(output)) as group:
        group.start(
            children.Child("demo", children.python("roles_app.site", "demo", "--port=0"), env)
        )
        address = eventually(lambda: re.search(r"Open (http\S+)", log.read_text()), timeout=180)
        yield address[1], log.read_text
        group.stop(["demo"], patience=30)
    print(log.read_text())
    assert not (folder / "data").exists()
    folders.remove(folder)


def test_a_visitor_decides_with_one_click_and_sees_the_agent_resume(demo, make_page):
    url, output = demo
    eventually(lambda: "waiting for permit-clerks" in output(), timeout=60)
    page = make_page(base_url=url)
    page.goto("/")
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)
    page.get_by_role("button", name="Sign in as a clerk").click()
    expect(page.get_by_text("made up")).to_be_visible()
    page.get_by_role("link", name=re.compile(r"^Close .* for \d+ h")).first.click()
    page.get_by_role("button", name="Close the road").click()
    eventually(lambda: "resuming on the branch dispatch-barriers" in output())

    booking = page.get_by_role("link", name="Book LIS to YUL")
    eventually(lambda: page.goto("/?workflow=airline-desk") and booking.count(), timeout=60)
    booking.click()
    page.locator("#outcome .primary").click()
    expect(page.get_by_text("It now goes to Airline leads (stage 2 of 2)")).to_be_visible()

    page.goto("/?workflow=airline-desk")
    page.get_by_role("link", name="Cancel Q69X3R and refund $6178").click()
    expect(page.locator(".why")).to_contain_text("says the agent")
    expect(page.locator(".chat").last).to_contain_text("for all three of us")
    page.get_by_role("button", name="Ask the agent").click()
    page.get_by_label("Question").last.fill("When does it leave now?")
    page.get_by_role("button", name="Send the question").click()
    eventually(lambda: page.reload() and page.get_by_text("leaves at 23:40").count())
    page.locator("#outcome .primary").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("That is taken back.")).to_be_visible()
    waiver = page.get_by_role("link", name="for the chess club")
    eventually(lambda: page.goto("/?q=chess") and waiver.count())
    waiver.click()
    expect(page.get_by_text("because it names you")).to_be_visible()

    page.goto("/demo/")
    page.get_by_role("button", name="Sign in as an engineer").click()
    expect(page.get_by_text("On hold")).to_be_visible()
    booking.click()
    expect(page.locator(".stages")).to_contain_text("clerk@example.org")

    page.goto("/demo/")
    page.get_by_role("button", name="Sign in as a manager").click()
    expect(page).to_have_url(f"{url}/dashboard/")
    assert "Traceback" not in output()


def test_one_click_sign_in_exists_only_in_the_demo(client, clerk):
    assert client.post("/demo/", {"email": clerk.email}).status_code == 404
