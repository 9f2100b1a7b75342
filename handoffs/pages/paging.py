"""Keeps a page small on a site with thousands of kinds or teams."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

from handoffs.domain.errors import NotFound

MOST_OPTIONS = 300  # a filter with more is a text box


class Paged(NamedTuple):
    """One page of a table. `parts/pager.html` draws its links."""

    page: "Page[Any]"
    previous: str
    next: str


def paged(request: HttpRequest, name: str, rows: Sequence[Any], size: int) -> Paged:
    """`name` is the id of the table's heading. `NAME-page` in the address chooses the page."""
    page = Paginator(rows, size).get_page(request.GET.get(f"{name}-page"))

    def address(number: int) -> str:
        query = request.GET.copy()
        query[f"{name}-page"] = str(number)
        exists = number in page.paginator.page_range
        return f"{request.path}?{query.urlencode()}#{name}" if exists else ""

    return Paged(page, address(page.number - 1), address(page.number + 1))


def whole_number(request: HttpRequest, name: str) -> int | None:
    """A parameter that only our own links set, so a bad one is an address that does not exist."""
    if not (text := request.GET.get(name, "")):
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise NotFound(name)
    return int(text)
