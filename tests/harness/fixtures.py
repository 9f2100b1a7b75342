"""The live stack and the browser as fixtures."""

from contextlib import ExitStack, contextmanager

import pytest

from tests.harness import browser as chromium
from tests.harness.stack import EVERYTHING, Stack


@contextmanager
def _lent(stack, settings):
    """Points this process's links at the stack, and shows its output if the test fails."""
    settings.BASE_URL = stack.url
    seen = len(stack.output())
    yield stack
    print(stack.output()[seen:], end="")


@pytest.fixture(scope="session")
def _shared_stack(django_db_setup):
    with Stack(["web"]) as stack:
        yield stack


@pytest.fixture
def web(_shared_stack, transactional_db, settings):
    """The shared web process. Nothing sweeps or delivers, unless the test also takes `stack`."""
    _shared_stack.start("redis", "web")
    with _lent(_shared_stack, settings) as stack:
        yield stack


@pytest.fixture
def stack(web):
    """The shared web process, workers and beat. They rest between tests."""
    web.wake()
    web.wait_for_sweep()
    yield web
    web.rest()


@pytest.fixture
def make_stack(transactional_db, settings):
    """Starts a stack for this test alone: `make_stack(["web"], env={"HANDRAIL_...": 1})`."""
    with ExitStack() as stacks:

        def make(processes=EVERYTHING, env=None):
            stack = stacks.enter_context(Stack(processes, env))
            return stacks.enter_context(_lent(stack, settings))

        yield make


@pytest.fixture(scope="module")
def browser():
    """Per module: while Playwright runs, no test in this thread can call `asyncio.run`."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, chromium.launch(playwright) as browser:
        yield browser


@pytest.fixture
def make_page(browser, transactional_db, request):
    """Opens a page with cookies of its own. A script error in it fails the test."""
    errors = []
    with ExitStack() as contexts:

        def make(user=None, **options):
            if "base_url" not in options:
                options["base_url"] = request.getfixturevalue("web").url
            options = {"viewport": {"width": 1366, "height": 768}, **options}
            page = contexts.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            if user:
                chromium.sign_in(page, user)
            return page

        yield make
    assert not errors


@pytest.fixture
def page(web, make_page):
    return make_page()
