"""Chromium, signing in, and axe-core."""

import shutil
from functools import cache
from importlib.resources import files

from django.conf import settings
from django.test import Client

# The shell draws no window around each page, which is most of what a page costs.
_BROWSERS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")
_WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]


def launch(playwright):
    """The Chromium on PATH, or else Playwright's own."""
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    return playwright.chromium.launch(executable_path=path, args=_QUIET)


def browser_of(user):
    """Django's test client, signed in."""
    # A session is signed with what the user's row holds now.
    user.refresh_from_db()
    client = Client()
    client.force_login(user)
    return client


def sign_in(page, user):
    """Gives the page a session, in place of any that it had."""
    client = browser_of(user)
    name = settings.SESSION_COOKIE_NAME
    cookie = {"name": name, "value": client.cookies[name].value, "domain": "127.0.0.1", "path": "/"}
    page.context.add_cookies([cookie])


def assert_fits(page):
    """Fails if the page scrolls sideways."""
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], page.url


@cache
def _axe():
    return (files("axe_playwright_python") / "axe.min.js").read_text()


def assert_accessible(page):
    """Fails on any WCAG 2.2 AA violation in the page as it stands."""
    # Evaluated, because the page's Content-Security-Policy refuses a script tag.
    page.evaluate(_axe())
    violations = page.evaluate(
        """async values =>
            (await axe.run({runOnly: {type: "tag", values}, preload: false})).violations""",
        _WCAG,
    )
    found = [
        f"{rule['id']} at {node['target']}: {node['html'][:200]}\n{node['failureSummary']}"
        for rule in violations
        for node in rule["nodes"]
    ]
    assert not found, f"{page.url} breaks WCAG 2.2 AA:\n" + "\n".join(found)
