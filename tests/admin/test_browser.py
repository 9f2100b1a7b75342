"""Whole journeys in Chromium. Every page on the way is checked in light, in dark and on a phone."""

import json
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from handoffs.account_actions import first_run_link
from handoffs.account_actions.sso import add_group_rule
from handoffs.audit.restoring import mark_restored
from tests.admin.helpers import PASSWORD, totp, with_password
from tests.admin.world import addresses, furnish, with_lookups
from tests.cast import REFUNDS, make_user
from tests.harness import assert_accessible, assert_fits, browser_of


@pytest.fixture
def open_page(make_page):
    """A page that fails the test if the Content-Security-Policy has to block anything."""
    blocked = []

    def make(user=None, **options):
        page = make_page(user, **options)
        page.on("console", lambda m: "Content Security" in m.text and blocked.append(m.text))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    yield make
    assert not blocked


def check(page, heading=None):
    expect(page.get_by_role("heading", name=heading).first).to_be_visible()
    page.wait_for_load_state()
    expect(page.locator(".brand")).to_be_visible()
    assert_accessible(page)
    size = page.viewport_size
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 740})
    page.evaluate("dispatchEvent(new Event('resize'))")
    assert_accessible(page)
    assert_fits(page)
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)


def press(page, name):
    either = page.get_by_role("button", name=name, exact=True)
    either.or_(page.get_by_role("link", name=name, exact=True)).last.click()


def fill(page, **values):
    for name, value in values.items():
        page.locator(f"[name={name}]").fill(value)


def shell(command, **env):
    env = {"PATH": os.environ["PATH"], **env}
    done = subprocess.run(["sh", "-c", command], env=env, capture_output=True, check=True)
    return json.loads(done.stdout)


def test_a_first_run_leads_to_a_resumed_agent(web, open_page):
    page = open_page()
    page.goto("/")
    expect(page.get_by_text("There is no administrator yet")).to_be_visible()
    page.goto(first_run_link())
    fill(page, email="head@example.org", name="Head of service", password="short", again="short")
    press(page, "Create the administrator")
    check(page, "There is a problem")
    fill(page, password=PASSWORD, again=PASSWORD)
    press(page, "Create the administrator")

    check(page, "Get to your first handoff")
    press(page, "Start from an example")
    press(page, "Check the spec")
    check(page, "Review expenses")
    press(page, "Create the workflow")
    press(page, "Join Accounts")
    press(page, "Add an agent")
    fill(page, name="expense-bot")
    press(page, "Add agent and show its key")
    check(page, "expense-bot is ready")
    key, resume = page.inner_text("#key"), page.inner_text("#resume-call")
    press(page, "Done")
    check(page, "Get to your first handoff")

    opened = shell(page.inner_text("#open-call"), HANDRAIL_KEY=key)
    press(page, "reload this page")
    press(page, "Go to the handoff")
    expect(page).to_have_url(opened["url"])
    page.get_by_role("button", name=re.compile("^Approve")).click()
    resumed = shell(resume.replace("/ID/", f"/{opened['id']}/"), HANDRAIL_KEY=key)
    assert resumed["resume"]["branch"] == "pay-claim"
    page.goto("/admin/")
    expect(page.get_by_text("Get to your first handoff")).to_have_count(0)


def test_an_invited_clerk_gets_in_by_keyboard_and_is_shut_out_again(admin, refunds, open_page):
    office = open_page(admin)
    office.goto("/admin/people/")
    press(office, "Invite someone")
    fill(office, email="New@Example.org")
    office.get_by_label("Finance", exact=True).check()
    press(office, "Invite")
    check(office, "new@example.org is invited")
    link = office.inner_text("#link")

    page = open_page()
    page.goto(link)
    check(page, "Welcome to Handrail")
    page.get_by_label("Your name").focus()
    for text, key in [("Refunds clerk", "Tab"), (PASSWORD, "Tab"), (PASSWORD, "Enter")]:
        page.keyboard.type(text)
        page.keyboard.press(key)
    press(page, "Refunds clerk")
    expect(page.get_by_text("Finance", exact=True)).to_be_visible()

    press(office, "Go to their page")
    press(office, "Deactivate")
    expect(office.get_by_role("button", name="Reactivate")).to_be_visible()
    page.reload()
    check(page, "Sign in")
    press(page, "Forgotten your password?")
    check(page, "Reset your password")
    page.goto(link)
    check(page, "This link no longer works")


def test_a_second_factor_is_set_up_asked_for_and_recovered(clerk, open_page):
    page = open_page(with_password(clerk))
    page.goto("/me/security/")
    press(page, "Set up a second factor")
    check(page, "Confirm that it is you")
    fill(page, password=PASSWORD)
    press(page, "Confirm")
    check(page, "Set up a second factor")
    assert page.locator(".qr").evaluate("image => image.naturalWidth")
    key = page.inner_text("#totp-key")
    fill(page, code=totp(key))
    press(page, "Turn on")
    check(page, "Recovery codes")
    codes = page.inner_text("#codes").split()

    for code in (totp(key, steps_ahead=1), codes[0]):
        press(page, "Sign out")
        fill(page, login=clerk.email, password=PASSWORD)
        press(page, "Sign in")
        fill(page, code="1")
        press(page, "Sign in")
        check(page, "There is a problem")
        fill(page, code=code)
        press(page, "Sign in")
    press(page, clerk.email)
    press(page, "Signing in")
    expect(page.get_by_text("9 recovery codes left")).to_be_visible()
    check(page)
    for path in ("reauthenticate", "recovery-codes/generate", "totp/deactivate"):
        page.goto(f"/accounts/2fa/{path}/")
        check(page)
    press(page, "Turn off")
    expect(page.get_by_text("Your second factor is off.")).to_be_visible()


def test_single_sign_on_lets_in_a_group_and_nobody_else(
    provider, make_stack, open_page, admin, refunds
):
    stack = make_stack(["web"], provider.env | {"HANDRAIL_SMTP_HOST": "127.0.0.1"})
    add_group_rule("Finance staff", "finance", actor="test")
    provider.knows("stranger", groups=["Everyone"])
    provider.knows("temp", name="Night clerk", groups=["Finance staff"])
    page = open_page(base_url=stack.url)
    # The provider's own page asks a CDN for a stylesheet.
    page.route(re.compile(r"^(?!http://(localhost|127\.0\.0\.1):)"), lambda route: route.abort())

    def come_as(subject):
        press(page, "Continue with County login")
        page.get_by_placeholder("sub").fill(subject)
        press(page, "Authorize")

    page.goto("/accounts/password/reset/")
    check(page)
    for heading in ["Check your mail"] * 3 + ["Too many attempts"]:
        page.goto("/accounts/password/reset/")
        fill(page, email="nobody@example.org")
        press(page, "Send the link")
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    check(page)

    page.goto("/me/")
    come_as("stranger")
    expect(page.get_by_role("alert")).to_contain_text("has no account here")
    check(page, "Sign in")
    page.goto("/me/")
    come_as("temp")
    expect(page).to_have_url(f"{stack.url}/me/")
    expect(page.get_by_label("Name")).to_have_value("Night clerk")
    expect(page.get_by_text("Finance", exact=True)).to_be_visible()
    assert "the-client-secret" not in stack.output()


def test_every_other_page_is_accessible(agent, clerk, open_page, api):
    head = with_password(make_user("head@example.org", is_admin=True, is_manager=True))
    everywhere = addresses(furnish(agent, clerk))
    api(agent).post("/tool-calls", {"run_id": "a", "tool": "lookup", "arguments": {}})
    mark_restored(actor="test")
    office, page = browser_of(head), open_page(head)
    pages = [at for at in everywhere if office.get(at).status_code == 200 and "download" not in at]
    for address in [*pages, "/me/", "/me/password/", "/accounts/logout/", "/me/tokens/"]:
        page.goto(address)
        check(page)
    fill(page, label="Nightly report")
    press(page, "Make token")
    expect(page.locator("#token")).to_be_visible()
    check(page)

    for text, heading in [
        (REFUNDS.replace("sla_ref", "sla_rf"), "so it cannot be applied"),
        (with_lookups("auto"), "Recent calls, replayed"),
    ]:
        page.goto("/admin/specs/new/")
        page.set_input_files(
            "[type=file]", {"name": "a.yaml", "mimeType": "", "buffer": text.encode()}
        )
        press(page, "Check the spec")
        check(page, heading)


def test_the_editor_numbers_its_lines_and_a_finding_leads_to_its_own(web, open_page, admin):
    page = open_page(admin)
    page.goto("/admin/specs/new/")
    fill(page, text=REFUNDS.replace("approvals: 2", "approvals: some"))
    press(page, "Check the spec")
    line = REFUNDS.split("\n").index("        approvals: 2") + 1
    press(page, f"Error, line {line}")
    selected = "t => t.value.slice(t.selectionStart, t.selectionEnd)"
    assert page.locator("#id_text").evaluate(selected).strip() == "approvals: some"
    numbers = page.locator(".line-numbers")
    assert numbers.inner_text().split()[-1] == str(REFUNDS.count("\n") + 1)
    page.wait_for_function("() => id_text.scrollTop > 0 && id_text.previousSibling.scrollTop > 0")
    top = "box => box.scrollTop"
    assert numbers.evaluate(top) == page.locator("#id_text").evaluate(top)
    check(page)
