"""No value in any field, parameter or part of an address breaks a page."""

import random
import re
from html import unescape
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from tests.access import rights
from tests.access.walking import Walker
from tests.access.world import MARKUP

VALUES = [
    *("", " ", "-1", "0", "9" * 30, "9" * 5000, "1e999", "NaN", "²", "٣", "\0", "a\r\nb", "%"),
    *("0001-01-01", "9999-12-31", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00"),
    *("http://[", "../..", "\u202e", "😀" * 300, "{0.x}", "a:b:c", "'\\", MARKUP),
]
ROUNDS = 2


def names_in(html):
    fields = re.findall(r'<(?:input|select|textarea|button)[^>]* name="([^"]+)"', html)
    parameters = re.findall(r"(?:\?|&amp;|&)([a-z_]+)=", html)
    return sorted({*map(unescape, fields), *parameters, "after", "before", "page", "next"})


def mangled(address, names, pick):
    """Requests with a few bad values among good ones."""
    url = urlsplit(address.path)
    for _ in range(ROUNDS):
        bad = {name: pick.choice(VALUES) for name in pick.sample(names, 2)}
        yield "GET", f"{url.path}?{urlencode(dict(parse_qsl(url.query)) | bad)}", {}
        yield "POST", address.path, address.body | bad
    for name in address.body:
        yield "POST", address.path, address.body | {name: pick.choice(VALUES)}
    for part in re.finditer(r"(?<=/)(\d+|finance|claims|refunds|lead|recap)(?=/)", url.path):
        value = quote(pick.choice(VALUES), safe="")
        path = url.path[: part.start()] + value + url.path[part.end() :]
        yield "GET" if address.get else "POST", path, address.body


def test_bad_values_get_a_refusal_that_changes_nothing(world, api):
    world.clerk.is_manager = world.clerk.is_admin = True
    world.clerk.save()
    walker, pick, faults = Walker(world, "clerk", api), random.Random(1), []
    for address in rights.pages(world):
        names = names_in(walker.page("GET", address.path).text)
        for method, path, body in mangled(address, names, pick):
            answer = walker.page(method, path, body)
            is_markup = "text/html" in answer.text and "<x-planted" in answer.text
            # A wrong password is refused, and goes on the record.
            changed = set(answer.changed) - {"handoffs_event", "handoffs_eventcontent"}
            if answer.status >= 500 or is_markup or (answer.is_refusal and changed):
                faults.append(f"{answer.status} {method} {path:.200} {body!r:.300} {changed}")
    assert not faults, "\n".join(faults)
