"""Talking to Handrail, without doing any input or output.

Every operation is a *flow*: a generator that yields the requests to send and the pauses to take,
and is given each reply. The blocking client, the async one and the hook only drive flows, so
retries and waiting are written once.
"""

import os
import time
from collections.abc import Awaitable, Callable, Generator, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from handrail import values
from handrail.errors import HandrailError, Refused, Unreachable

T = TypeVar("T")
Json = dict[str, Any]

LONGEST_WAIT = 30.0  # under the idle timeout of most proxies
# Even past the deadline: a resume that is cut short could take an approval and lose it.
SLOWEST_ANSWER = 20.0
LONGEST_PAUSE = 5.0
PATIENCE = 60.0


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes | None
    timeout: float


class Reply(NamedTuple):
    """Status 0 is no answer at all, with the cause as its body."""

    status: int
    body: bytes
    retry_after: str = ""


Step = Request | float | Awaitable[Any]  # the last only from an agent's own async function
Flow = Generator[Step, Any, T]


class Upload(NamedTuple):
    content_type: str
    body: bytes

    @classmethod
    def json(cls, plain: Json) -> "Upload":
        # A lone surrogate becomes its JSON escape, which the server refuses by name.
        return cls("application/json", values.text(plain).encode(errors="backslashreplace"))


class Address(NamedTuple):
    url: str
    headers: dict[str, str]


def address(url: str | None, key: str | None) -> Address:
    url = (url or os.environ.get("HANDRAIL_URL", "")).strip()
    key = (key or os.environ.get("HANDRAIL_KEY", "")).strip()
    if not _is_address(url):
        raise HandrailError("Set HANDRAIL_URL to Handrail's address, with http:// or https://.")
    if len(key.split()) != 1 or not key.isascii() or not key.isprintable():
        raise HandrailError("Set HANDRAIL_KEY to the first line that `handrail agent add` printed.")
    root = url.rstrip("/").removesuffix("/api/v1")
    return Address(f"{root}/api/v1", {"Authorization": f"Bearer {key}"})


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def new_key() -> str:
    return os.urandom(16).hex()


def segment(name: object) -> str:
    """Makes a name, which a model may have written, stay one part of a path."""
    return quote(str(name), safe="").replace(".", "%2E")


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Session:
    """The limits of one operation: when it must be over, and how long an outage may last."""

    patience: float = PATIENCE
    deadline: float = inf
    longest_wait: float = LONGEST_WAIT  # of one request

    @classmethod
    def lasting(cls, timeout: float | None, patience: float = PATIENCE) -> "Session":
        return cls(patience, inf if timeout is None else time.monotonic() + timeout)

    @property
    def left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def get(self, path: str, **query: Any) -> Flow[Json]:
        return self.send("GET", path, query=given(**query))

    def post(self, path: str, body: Json | Upload, key: str | None = None) -> Flow[Json]:
        """Every try has the same idempotency key, so a lost answer makes no second record."""
        return self.send("POST", path, body, key=key or new_key())

    def poll(
        self,
        method: str,
        path: str,
        pending: Callable[[Json], bool],
        body: Json | None = None,
        key: str | None = None,
    ) -> Flow[Json]:
        """Waits while the answer is `pending`. Only the deadline ends that: an outage does not."""
        waiting = Session(inf, self.deadline, self.longest_wait)
        while True:
            started = time.monotonic()
            answer = yield from waiting.send(method, path, body, key=key, waits=True)
            if not pending(answer) or not self.left:
                return answer
            if time.monotonic() - started < 0.1:  # a server that is stopping holds no request
                yield min(0.25, self.left)

    def send(
        self,
        method: str,
        path: str,
        body: Json | Upload | None = None,
        *,
        key: str | None = None,
        query: Json | None = None,
        waits: bool = False,
    ) -> Flow[Json]:
        return _read((yield from self._reply(method, path, body, key, query, waits)))

    def download(self, path: str) -> Flow[bytes]:
        reply = yield from self._reply("GET", path, None, None, None, False)
        if reply.status != 200:
            _read(reply)
            raise HandrailError(f"The download was answered with {reply.status}.")
        return reply.body

    def _reply(
        self,
        method: str,
        path: str,
        body: Json | Upload | None,
        key: str | None,
        query: Json | None,
        waits: bool,
    ) -> Flow[Reply]:
        headers = {"Idempotency-Key": key} if key else {}
        if isinstance(body, dict):
            body = Upload.json(values.plain(body))
        content = body.body if body else None
        if body:
            headers["Content-Type"] = body.content_type
        give_up = min(self.deadline, time.monotonic() + self.patience)
        pause, warned = 0.1, False
        while True:
            wait = min(self.longest_wait, self.left) if waits else 0
            terms = urlencode({**(query or {}), **({"wait": f"{wait:.3f}"} if wait else {})})
            target = f"{path}?{terms}" if terms else path
            reply = yield Request(method, target, headers, content, wait + SLOWEST_ANSWER)
            if 0 < reply.status < 500 and reply.status not in (408, 429):
                return reply
            trouble = _trouble(reply)
            if (left := give_up - time.monotonic()) <= 0:
                raise Unreachable(f"Handrail is not answering: {trouble}")
            if not warned:
                warn("Handrail is not answering (%s). Trying again.", trouble)
            asked = int(reply.retry_after) if reply.retry_after.isdecimal() else 0
            # The jitter keeps waiting agents from all coming back at once after a restart.
            yield min(max(asked, pause) * (1 + os.urandom(1)[0] / 512), left)
            pause, warned = min(pause * 2, LONGEST_PAUSE), True


class Steps(Generic[T]):
    """A flow as a loop. Set `reply` after each request; at the end there is a `result`."""

    reply: Any = None
    result: T

    def __init__(self, flow: Flow[T]) -> None:
        self._flow = flow

    def __iter__(self) -> Iterator[Step]:
        try:
            while True:
                yield self._flow.send(self.reply)
        except StopIteration as end:
            self.result = end.value


def drive(flow: Flow[T], send: Callable[[Request], Reply]) -> T:
    """Runs a flow to its end, blocking."""
    for step in (steps := Steps(flow)):
        if isinstance(step, Request):
            steps.reply = send(step)
        elif isinstance(step, Awaitable):
            getattr(step, "close", bool)()  # or Python would also warn that it was never awaited
            raise TypeError("This call blocks, so its `on_question` cannot be async.")
        else:
            time.sleep(step)
    return steps.result


def no_answer(error: Exception) -> Reply:
    return Reply(0, f"{type(error).__name__}: {error}".removesuffix(": ").encode())


def warn(message: str, *args: object) -> None:
    import logging  # the hook starts once a tool call, and seldom has anything to log

    logging.getLogger("handrail").warning(message, *args)


def _document(reply: Reply) -> Json | None:
    try:
        document = values.loads(reply.body)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _trouble(reply: Reply) -> str:
    if not reply.status:
        return reply.body.decode()
    return f"{reply.status} {(_document(reply) or {}).get('detail', '')}".strip()


def _read(reply: Reply) -> Json:
    document = _document(reply)
    if reply.status == 204:
        return {}
    if document is not None and 200 <= reply.status < 300:
        return document
    if document and "code" in document and "detail" in document:
        errors = document.get("errors", [])
        raise Refused(reply.status, document["code"], document["detail"], errors)
    detail = "This answer is not from Handrail's API. Check HANDRAIL_URL and any proxy."
    raise Refused(reply.status, "not_handrail", detail, [])
