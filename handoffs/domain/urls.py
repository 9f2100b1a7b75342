"""Addresses that Handrail may post to. Nothing is looked up or called, and no error quotes one."""

import re
import unicodedata
from urllib.parse import quote, unquote

import httpx2

from handoffs.domain.errors import Invalid

URL_LENGTH = 2000
_HOST = re.compile(
    r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f]*:[0-9a-f:.]+", re.ASCII | re.IGNORECASE
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
# A decoded segment that some server or proxy would read as a step up, as two segments, or again.
_AMBIGUOUS = re.compile(r"[/\\%]|^[. ]+(;|$)")
_PATH_CHARACTERS = "!$&'()*+,;=:@"


def check_url(url: str, *, field: str = "url") -> str:
    """Returns the URL without the space around it. Nothing is looked up or called."""
    url = url.strip()
    if len(url) > URL_LENGTH:
        raise Invalid.one(field, f"Use at most {URL_LENGTH} characters.")
    if " " in url or not url.isprintable():
        raise Invalid.one(field, "A URL cannot hold spaces or invisible characters.")
    try:
        parts = httpx2.URL(url)
        sound = parts.scheme in ("http", "https") and _HOST.fullmatch(parts.raw_host.decode())
    except (httpx2.InvalidURL, ValueError):
        sound = False
    if not sound:
        raise Invalid.one(field, "Give a whole URL, such as https://agent.example.org/webhooks.")
    if parts.port is not None and not 0 < parts.port < 65536:
        raise Invalid.one(field, "The port must be from 1 to 65535.")
    return url


def normalize(url: str, *, field: str) -> httpx2.URL:
    """One spelling, which every receiver reads alike. Only this is compared, stored and called."""
    parts = httpx2.URL(check_url(url, field=field))
    if parts.userinfo:
        raise Invalid.one(field, "Leave out the user name and password.")
    path, mark, query = parts.raw_path.decode().partition("?")  # its dot segments are resolved
    segments = [unquote(segment, errors="surrogateescape") for segment in path.split("/")]
    for segment in segments:
        if not segment.isprintable() or _AMBIGUOUS.search(unicodedata.normalize("NFKC", segment)):
            message = (
                "Its path cannot hold a backslash, or an encoded slash, dot segment, percent sign"
                " or control character."
            )
            raise Invalid.one(field, message)
    path = "/".join(quote(segment, safe=_PATH_CHARACTERS) for segment in segments)
    return parts.copy_with(
        port=None if parts.port == _DEFAULT_PORTS[parts.scheme] else parts.port,
        raw_path=(path + mark + query).encode(),
        fragment=None,
    )


def check_prefix(url: str, *, field: str = "callback_prefix") -> str:
    prefix = normalize(url, field=field)
    if "?" in url or "#" in url or "*" in url:
        message = "A prefix ends with its path, and covers all below it. Leave out ?, # and *."
        raise Invalid.one(field, message)
    return str(prefix)


def is_under(url: str, prefix: str) -> bool:
    """For normalized addresses. Whole segments count, so /wait does not cover /waiting."""
    url = url.partition("?")[0]
    return url == prefix or url.startswith(prefix.removesuffix("/") + "/")
