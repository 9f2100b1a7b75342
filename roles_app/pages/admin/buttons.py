"""Pages with several buttons. Each posts its name as `do`."""

from collections.abc import Callable, Mapping

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from handoffs.pages.access import PageRequest


def pressed(request: PageRequest) -> str | None:
    return request.POST.get("do") if request.method == "POST" else None


def done(request: PageRequest, message: str) -> HttpResponse:
    """Back to the same page, by GET."""
    messages.success(request, message)
    return redirect(request.path)


def run_button(
    request: PageRequest, key: object, buttons: Mapping[str, tuple[Callable[..., object], str]]
) -> HttpResponse | None:
    """Calls the pressed button's action on `key`, and says that it is done."""
    if button := buttons.get(pressed(request) or ""):
        action, message = button
        action(key, actor=request.person)
        return done(request, message)
    return None
