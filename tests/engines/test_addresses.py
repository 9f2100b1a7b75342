"""Which addresses a prefix covers. Nothing here is called."""

import posixpath
import random
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import pytest

from handoffs.domain.errors import Invalid
from handoffs.domain.urls import check_prefix, is_under, normalize

HOST = "https://engine.example.org"


def allowed(url, prefix=f"{HOST}/wait"):
    """What would be called, if anything."""
    with suppress(Invalid):
        if is_under(url := str(normalize(url, field="url")), check_prefix(prefix)):
            return url
    return None


@pytest.mark.parametrize(
    ("given", "called"),
    [
        (f"{HOST}/wait", "/wait"),
        (f"{HOST}/wait?run=7", "/wait?run=7"),
        (f" {HOST}/wait/7?signature=a%2Fb&next=../x\n", "/wait/7?signature=a%2Fb&next=../x"),
        ("HTTPS://Engine.Example.ORG:443/wait/7", "/wait/7"),
        (f"{HOST}/other/../wait/./7#top", "/wait/7"),
        (f"{HOST}/%77ait/a%20b/å/v1..2", "/wait/a%20b/%C3%A5/v1..2"),
    ],
)
def test_an_address_under_the_prefix_is_called_in_one_spelling(given, called):
    assert allowed(given) == HOST + called


@pytest.mark.parametrize(
    "path",
    [
        *("", "/", "/waiting/7", "/wait.json", "/wait;x/7", "/WAIT/7", "//wait/7", "?/wait/7"),
        *("/wait/..", "/wait/../admin", "/wait/7/../../admin", "/wait/%2e%2E/admin"),
        *("/wait/.%2e/admin", "/wait/%252e%252e/admin", "/wait/..;/admin", "/wait/..%20/admin"),
        *("/wait%2F7", "/wait/..%2fadmin", "/wait/..%5cadmin", "/wait/..\\admin"),
        *("/wait/%c0%ae%c0%ae/admin", "/wait/\uff0e\uff0e/admin", "/wait/%00", "/wait/%0d%0a"),
        *("/wait/a b", "/wait/\t7", "/wait/\ud800", "/wait/" + "7" * 2000, "#/wait/7"),
        *(":8443/wait/7", ":0/wait/7", "./wait/7", ".example.net/wait/7", "@example.net/wait/7"),
    ],
)
def test_anything_else_is_refused(path):
    assert allowed(HOST + path) is None


@pytest.mark.parametrize(
    "url",
    [
        *("", "/wait/7", "//engine.example.org/wait/7", "http://engine.example.org/wait/7"),
        *("http://engine.example.org:443/wait/7", "https://user:word@engine.example.org/wait/7"),
        *("https://example.net\\@engine.example.org/wait/7", "https://[::1/wait/7"),
    ],
)
def test_another_scheme_a_password_or_half_an_address_is_refused(url):
    assert allowed(url) is None


def test_a_prefix_with_no_path_covers_its_own_host_and_port_alone():
    assert allowed(f"{HOST}/7", HOST) == f"{HOST}/7"
    assert allowed(HOST, f"{HOST}:443/") == f"{HOST}/"
    assert not allowed(f"{HOST}.example.net/7", HOST)
    assert not allowed(f"{HOST}:56789/7", f"{HOST}:5678")


@pytest.mark.parametrize("end", ["/wait?a=1", "/wait#a", "/wait/*", "/a%2Fb"])
def test_a_prefix_is_a_plain_path(end):
    with pytest.raises(Invalid):
        check_prefix(HOST + end)


def test_no_way_of_decoding_an_allowed_address_leaves_the_prefix():
    pieces = ["/", "/", "wait", "7", ".", "..", "%2e", "%2F", "%5c", "%25", "2e", "\\", *";?#@"]
    draw, count = random.Random(1), 0
    for _ in range(4000):
        if url := allowed(f"{HOST}/wait" + "".join(draw.choices(pieces, k=draw.randint(1, 7)))):
            count += 1
            assert allowed(url) == url
            path = unquote(unquote(urlsplit(url).path)).replace("\\", "/")
            path = "/".join(segment.partition(";")[0] for segment in path.split("/"))
            assert f"{posixpath.normpath(path)}/".startswith("/wait/"), url
    assert count > 300
