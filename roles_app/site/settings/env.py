"""Reads `HANDRAIL_*` variables. An empty one counts as unset."""

import os

from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"HANDRAIL_{name}", "").strip() or default


def number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"HANDRAIL_{name} must be a whole number, not '{value}'.")
    return int(value)


def flag(name: str, default: bool = False) -> bool:
    value = text(name, str(default)).lower()
    if value not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ImproperlyConfigured(f"HANDRAIL_{name} must be true or false, not '{value}'.")
    return value in ("1", "true", "yes", "on")
