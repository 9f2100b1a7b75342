"""Every address, by every method, as every kind of caller."""

from urllib.parse import urlsplit

import pytest
from django.urls import URLResolver, get_resolver, resolve

from roles_app.site.http import api
from tests.access import rights
from tests.access.walking import Walker
from tests.access.world import secrets


def routes(resolver, prefix=""):
    for entry in resolver.url_patterns:
        route = URLResolver._join_route(prefix, str(entry.pattern))
        yield from routes(entry, route) if isinstance(entry, URLResolver) else [route]


def test_every_address_has_a_stated_expectation(world):
    pages = {resolve(urlsplit(each.path).path).route for each in rights.pages(world)}
    assert set(routes(get_resolver())) == pages, "State who may use it in rights.py."
    paths = ["/api/v1" + urlsplit(each.path).path for each in rights.endpoints(world)]
    assert set(api.routes) == {api.routes.find(path)[0] for path in paths}


def faults_in(answer, name, method, address, *, is_page):
    if answer.status >= 500:
        yield "broke"
    if "text/html" in answer.text and "<x-planted" in answer.text:
        yield "let text become markup"
    may_change = method == "POST" and name in address.post
    is_noted = answer.status == 403 and name in rights.WORKFLOW and not is_page
    is_recorded = address.is_recorded and method == "GET" and name in address.get
    expected = rights.LEDGER if is_noted else {"handoffs_event"} if is_recorded else set()
    if set(answer.changed) - expected and not may_change:
        yield f"changed {answer.changed}"
    if may_change and name not in address.idle and (answer.is_refusal or not answer.changed):
        yield "did nothing"
    # A page may take a POST that means nothing to it as a GET.
    posters = address.post | address.idle | (address.get if is_page else rights.NOBODY)
    if not answer.is_refusal and name not in (posters if method == "POST" else address.get):
        yield "was let in"
    reading = ("GET", "HEAD") if is_page else ("GET",)
    if answer.is_refusal and name in address.get and method in reading:
        yield "was refused"


@pytest.mark.parametrize("name", sorted(rights.ANYONE))
def test_nobody_sees_or_changes_what_is_not_theirs(world, api, name):
    walker, faults, met = Walker(world, name, api), [], set()
    own = {word for word, readers in rights.READERS.items() if name in readers}
    words = [*rights.READERS, *secrets(world)]
    for send, stated in ((walker.page, rights.pages), (walker.endpoint, rights.endpoints)):
        for address in stated(world):
            for method in ("GET", "HEAD", "POST"):
                answer = send(method, address.path, address.body)
                found = list(faults_in(answer, name, method, address, is_page=send == walker.page))
                shown = {w for w in words if w in answer.text and w not in f"{address}"}
                found += [f"showed {word}" for word in shown - own - address.also]
                faults += [f"{method} {address.path} ({answer.status}) {each}" for each in found]
                met |= shown
    faults += [f"never came across {word}" for word in own - met]
    assert not faults, "\n".join(faults)


def test_no_page_takes_a_post_from_another_site(world, api):
    for name in ("clerk", "manager", "admin"):
        walker = Walker(world, name, api, enforce_csrf_checks=True)
        for address in (each for each in rights.pages(world) if name in each.post):
            answer = walker.page("POST", address.path, address.body)
            assert (answer.status, answer.changed) == (403, []), address.path
