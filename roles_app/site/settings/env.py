"""Reads `HANDRAIL_*` variables. An empty one counts as unset."""

import os
import sys
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"HANDRAIL_{name}", "").strip() or default


def number(name: str, default: int, *, least: int = 0, most: int = sys.maxsize) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"HANDRAIL_{name} must be a whole number, not '{value}'.")
    if not least <= int(value) <= most:
        raise ImproperlyConfigured(f"HANDRAIL_{name} must be from {least} to {most}, not {value}.")
    return int(value)


def choice(name: str, default: str, *choices: str) -> str:
    value = text(name, default).lower()
    if value not in choices:
        listed = ", ".join(choices)
        raise ImproperlyConfigured(f"HANDRAIL_{name} must be one of {listed}, not '{value}'.")
    return value


def is_private_url(url: str) -> bool:
    """Whether nobody between here and there can read or change what is sent."""
    try:
        scheme, host = urlsplit(url).scheme, urlsplit(url).hostname
    except ValueError:
        return False
    return bool(host) and (scheme == "https" or (scheme == "http" and host in LOOPBACK))


def flag(name: str, default: bool = False) -> bool:
    value = text(name, str(default)).lower()
    if value not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ImproperlyConfigured(f"HANDRAIL_{name} must be true or false, not '{value}'.")
    return value in ("1", "true", "yes", "on")
