"""Log lines that hold no key and no payload.

An exception's text can quote either, so a line gives its type and where it was raised. A path can
be a one-time link, so a line gives the route that it matched.
"""

import json
import logging
import re
import traceback
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from django.urls import Resolver404, resolve

from handoffs.domain.errors import NotFound
from roles_app.site.settings.deployment import CannotRun

_QUIET_SECONDS = 30
_REPEATING = ("roles_app.site.http.asgi", "roles_app.site.processes.jobs")
_READ_ONLY = "25006"
# What follows a URL's host, and the credentials before it.
_URL = re.compile(r"(\b[a-z][a-z0-9+]{1,20}://)(?:[^\s/]*@)?([^\s/?#]*)\S*")


def route_of(path: str) -> str:
    from roles_app.site.http.api import routes

    try:
        if path.startswith("/api/"):
            return str(routes.find(path)[0])
        return "/" + resolve(path).route.lstrip("^").removesuffix("/?$")
    except (Resolver404, NotFound):
        return "unmatched"


def _is_outage(error: BaseException) -> bool:
    """A server that cannot be used. The text says why, and the traceback says nothing."""
    package = type(error).__module__.partition(".")[0]
    return (
        package in ("redis", "kombu")
        or (package in ("django", "psycopg") and type(error).__name__ == "OperationalError")
        or getattr(error.__cause__, "sqlstate", None) == _READ_ONLY
    )


class Hush(logging.Filter):
    """Drops failed health checks, and says of an outage only now and then that it goes on."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, object], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        path = getattr(getattr(record, "request", None), "path_info", "")
        if path.rstrip("/") in ("/healthz", "/readyz") and not record.exc_info:
            return False
        error = record.exc_info[1] if record.exc_info else None
        if error is not None and _is_outage(error):
            key = (record.name, getattr(record, "fields", {}).get("fault") or type(error))
        elif record.name in _REPEATING:
            key = (record.name, record.msg)
        else:
            return True
        if 0 <= record.created - self._said_at.get(key, -_QUIET_SECONDS) < _QUIET_SECONDS:
            return False
        self._said_at[key] = record.created
        return True


class Formatter(logging.Formatter):
    """Pass `extra={"fields": {...}}` to add keys to a line."""

    def __init__(self, *, as_json: bool = True, error_text: bool = False) -> None:
        super().__init__()
        self._as_json = as_json
        self._error_text = error_text

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _URL.sub(r"\1\2", self._message(record).strip()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = self._name(error)
            if not _is_outage(error):
                line["traceback"] = list(self._frames(error))
        if self._as_json:
            return json.dumps(line, default=str)
        start = [line.pop(key) for key in ("time", "level", "message")]
        frames = line.pop("traceback", [])
        del line["logger"], line["pid"]
        return "\n  ".join([" ".join(start + [f"{k}={v}" for k, v in line.items()]), *frames])

    def _message(self, record: logging.LogRecord) -> str:
        if path := getattr(getattr(record, "request", None), "path_info", None):
            status = getattr(record, "status_code", "")
            if record.name == "django.security.DisallowedHost":
                return "Refused a Host that is not in HANDRAIL_BASE_URL or HANDRAIL_ALLOWED_HOSTS."
            if record.name.startswith("django."):
                return f"{record.name.rpartition('.')[2]}: {status} for {route_of(path)}"
        if record.name.startswith("celery.app.trace") and isinstance(record.args, Mapping):
            return f"The task {record.args.get('name')} failed."
        message = self._name(record.msg) if isinstance(record.msg, BaseException) else record.msg
        if not isinstance(record.args, tuple) or not record.args:
            return record.getMessage() if record.args else str(message)
        return str(message) % tuple(
            self._name(each) if isinstance(each, BaseException) else each for each in record.args
        )

    def _name(self, error: BaseException) -> str:
        name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
        if isinstance(error, CannotRun):
            return str(error)
        if _is_outage(error):
            return name + ": " + _URL.sub(r"\1\2", str(error).partition("\n")[0])
        if self._error_text:
            return f"{name}: {error}"
        return f"{name}: {error.strerror}" if isinstance(error, OSError) and error.errno else name

    def _frames(self, error: BaseException) -> Iterator[str]:
        seen: set[int] = set()
        current: BaseException | None = error
        while current and id(current) not in seen:
            if seen:
                yield f"caused by {self._name(current)}"
            seen.add(id(current))
            for frame, number in traceback.walk_tb(current.__traceback__):
                yield f"{frame.f_globals.get('__name__')}:{number} in {frame.f_code.co_name}"
            current = current.__cause__ or current.__context__
