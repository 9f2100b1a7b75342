"""The addresses of these pages that `handoffs` links to, through `hooks.page_urls`."""

from collections.abc import Callable
from typing import Any

from django.urls import reverse

FOR_HANDOFFS: dict[Any, Callable[..., str]] = {
    "admin": lambda: reverse("admin:overview"),
    "agent": lambda id: reverse("admin:agent", args=[id]),
    "run": lambda workflow, id: reverse("roles:runs", args=[workflow], query={"run_id": id}),
}
