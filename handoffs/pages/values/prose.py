"""Text in each of the ways that a spec can ask for. None can run script or load anything."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

from handoffs.pages.text import UNSEEN, literal, mark_unseen, visible
from handoffs.wording import times

# The parser is slow on hostile input, so longer text is shown as it was written.
MARKDOWN_LENGTH = 20_000
_LINK = re.compile(r"https?://[^\s/?#\\@]+(?:[/?#]\S*)?", re.IGNORECASE)
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)")
_WORD = re.compile(r"[A-Za-z0-9]+|[^\s\x21-\x7e]")
_LANGUAGE = re.compile(r"[a-z]{1,10}")
_REL = "noopener noreferrer nofollow"
_DIFF_LINES = {"+": "added", "-": "removed", "@": "muted"}


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return _host(url) is not None


def _host(url: str) -> str | None:
    try:
        return urlsplit(url).hostname if _LINK.fullmatch(url) else None
    except ValueError:
        return None


# With images off, one is left as a link: fetching it would tell its host what the agent knows.
_parser = _Markdown("commonmark", {"html": False, "breaks": True, "maxNesting": 12})
_parser.enable(["table", "strikethrough"]).disable("image")


def markdown(text: str) -> SafeString:
    """Text of which formatting would drop a word, such as a link's title, is shown as written."""
    if len(text) > MARKDOWN_LENGTH:
        return paragraphs(text)
    env: dict[str, Any] = {}
    tokens = _parser.parse(text, env)
    if Counter(_WORD.findall(text)) - Counter(_WORD.findall(" ".join(_shown(tokens)))):
        return paragraphs(text)
    for token in tokens:
        _tame(token)
    html = _parser.renderer.render(tokens, _parser.options, env)
    html = html.replace("<table>", '<div class="table-wrap"><table class="table">')
    html = html.replace("</table>", "</table></div>")
    return format_html('<div class="markdown">{}</div>', SafeString(mark_unseen(html)))


def _shown(tokens: Iterable[Token]) -> Iterator[str]:
    for token in tokens:
        if token.type == "inline":
            yield from _shown(token.children or ())
            continue
        yield token.content
        if token.type == "link_open" and token.markup != "autolink":
            yield str(token.attrs["href"])
        elif token.type == "list_item_open" or (
            token.type == "fence" and _LANGUAGE.fullmatch(token.info)
        ):
            yield token.info


def _tame(token: Token) -> None:
    """Keeps an agent's headings out of the page's outline, and says where each link leads."""
    # A list item keeps the number that it was given, which a browser would count afresh.
    token.attrs = {"value": token.info} if token.type == "list_item_open" and token.info else {}
    token.info = ""
    if token.type.startswith("heading"):
        token.tag = "p"
        token.attrs = {"class": "heading"} if token.nesting > 0 else {}
    children, host = [], None
    for child in token.children or ():
        children.append(child)
        if child.type == "link_open":
            href = str(child.attrs["href"])
            child.attrs, host = {"href": href, "rel": _REL, "target": "_blank"}, _host(href)
        elif child.type == "link_close" and child.markup != "autolink":
            children.append(Token("text", "", 0, content=f" ({host})"))
    token.children = children or None


def paragraphs(text: str) -> SafeString:
    return format_html('<span class="prewrap">{}</span>', visible(text))


def code(text: str) -> SafeString:
    return format_html("<pre><code>{}</code></pre>", literal(text))


def diff(text: str) -> SafeString:
    lines = ((_DIFF_LINES.get(line[:1], ""), literal(line)) for line in text.split("\n"))
    spans = format_html_join("", '<span class="{}">{}\n</span>', lines)
    return format_html('<pre class="diff">{}</pre>', spans)


def link(text: str) -> SafeString:
    """Anything but a plain web address stays text."""
    if not _host(text) or UNSEEN.search(text):
        return paragraphs(text)
    return format_html('<a href="{0}" rel="{1}" target="_blank">{0}</a>', text, _REL)


def automatic(text: str) -> SafeString:
    if text.startswith(("diff --git ", "--- ")) and "\n@@ " in text:
        return diff(text)
    if _INSTANT.fullmatch(text):
        try:
            local = times.exact(datetime.fromisoformat(text))
        except (ValueError, OverflowError):
            return paragraphs(text)
        return format_html('{} <span class="muted small">({})</span>', text, local)
    return link(text)


DISPLAYS = {
    "auto": automatic,
    "text": paragraphs,
    "markdown": markdown,
    "code": code,
    "diff": diff,
    "link": link,
}
