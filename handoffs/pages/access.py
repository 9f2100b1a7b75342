"""Who may open a page. Every page needs a signed-in person unless it says otherwise."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from handoffs.accounts.models import User
from handoffs.domain.callers import Person
from handoffs.domain.errors import Forbidden

View = TypeVar("View", bound=Callable[..., Any])


class PageRequest(HttpRequest):
    """For annotations: a request from someone who is signed in."""

    user: User
    person: Person
    htmx: HtmxDetails


def managers_only(view: View) -> View:
    return _only(view, lambda person: person.is_manager, "managers")


def admins_only(view: View) -> View:
    return _only(view, lambda person: person.is_admin, "administrators")


def _only(view: View, allowed: Callable[[Person], bool], who: str) -> View:
    @wraps(view)
    def guarded(request: PageRequest, *args: Any, **kwargs: Any) -> Any:
        if not (request.person and allowed(request.person)):
            raise Forbidden("forbidden", f"This page is for {who}.")
        return view(request, *args, **kwargs)

    return cast(View, guarded)
