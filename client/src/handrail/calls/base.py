"""What every operation stands on: the client's settings, and the two ways to call it."""

import functools
import os
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, overload

from handrail import background, briefs, values
from handrail.asking import ToolCall
from handrail.connection import Connection
from handrail.questions import OnQuestion
from handrail.results import Work
from handrail.wire import PATIENCE, Flow, Json, Session, T, given, new_key

if TYPE_CHECKING:
    from handrail.client import AsyncHandrail, Handrail

P = ParamSpec("P")

_run_id: ContextVar[str | None] = ContextVar("handrail_run_id", default=None)


class operation(Generic[P, T]):
    """Makes a flow a method that blocks on `Handrail` and is awaited on `AsyncHandrail`."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Flow[T]]) -> None:
        self.flow = flow
        self.__doc__ = flow.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: "Handrail", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, client: "AsyncHandrail", owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self
        flow = self.flow.__get__(client)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return client.connection.run(flow(*args, **kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await client.connection.arun(flow(*args, **kwargs))

        return functools.wraps(flow)(awaiting if client.awaited else blocking)


class Client:
    """What the two clients share. Making one reads nothing and connects to nothing."""

    awaited = False

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        role: str | None = None,
        run_id: str | None = None,
        patience: float = PATIENCE,
        decimals: bool = False,
        http: Mapping[str, Any] | None = None,
    ) -> None:
        """`url`, `key`, `role` and `run_id` default to HANDRAIL_URL, _KEY, _ROLE and _RUN_ID.

        `patience` is how many seconds a request is retried before `Unreachable`. With `decimals`,
        fractions whose type the client cannot know come back as Decimal. `http` holds options for
        httpx2, such as `verify` or `proxy`.
        """
        self.connection = Connection(url, key, dict(http or {}))
        self.role = role
        self.patience = patience
        self.decimals = decimals
        self._run_id = run_id
        self._own_run_id = f"run-{new_key()}"

    @contextmanager
    def run(self, run_id: str) -> Iterator[None]:
        """Calls in this block that name no run belong to this one, in this thread or task."""
        token = _run_id.set(run_id)
        try:
            yield
        finally:
            _run_id.reset(token)

    @contextmanager
    def working_on(self, work: Work) -> Iterator[None]:
        """For a thread or task that is handed a brief. The one that leased it need not say so."""
        brief = briefs.Brief(work, self, self.connection.key, briefs.own_role(self.role))
        token = briefs.current.set(brief)
        try:
            yield
        finally:
            briefs.current.reset(token)

    def brief(self, options: Mapping[str, Any]) -> Work | None:
        """The brief that a call with these options is part of, if any."""
        brief, role = briefs.current.get(), briefs.own_role(self.role)
        if brief is None or not briefs.is_unanswered(brief.work):
            return None
        work = brief.work
        # A worker may make a new client for each job. Another agent in this thread is not it.
        alike = self.connection.key == brief.key and role in (brief.role, work.role)
        if brief.client is not self and not (alike and self._run_id in (None, work.run_id)):
            return None
        same_run = (options.get("run_id") or _run_id.get()) in (None, work.run_id)
        return work if same_run and (options.get("role") or role) in (None, work.role) else None

    def scoped(self, options: Mapping[str, Any], fallback_run_id: str | None = None) -> Json:
        """The options, with the run and the role filled in."""
        work = self.brief(options)
        named = options.get("run_id") or _run_id.get() or (work and work.run_id) or self._run_id
        run_id = named or os.environ.get("HANDRAIL_RUN_ID") or fallback_run_id or self._own_run_id
        role = options.get("role") or briefs.own_role(self.role) or (work and work.role)
        return given(**{**options, "run_id": str(run_id), "role": role})

    def for_people(self, options: Mapping[str, Any], fallback_run_id: str | None = None) -> Json:
        """`scoped`, naming its brief, so that cancelling another worker's leaves it alone."""
        work = self.brief(options)
        return given(parent=work and work.ref) | self.scoped(options, fallback_run_id)

    def tool_call(
        self,
        tool: str,
        arguments: Json,
        options: Mapping[str, Any],
        on_question: OnQuestion | None = None,
    ) -> ToolCall:
        options = background.resolved(options, tool, arguments)
        return ToolCall(
            {**self.for_people(options), "tool": tool, "arguments": arguments}, on_question
        )

    def numbers(self, value: Any) -> Any:
        return value if self.decimals else values.natural(value)

    def session(self, timeout: float | None = None) -> Session:
        return Session.lasting(timeout, self.patience)
