"""The last check of a call. Wrapper toolsets come after every hook, and may change or repeat it."""

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any
from weakref import WeakSet

from pydantic_ai import RunContext
from pydantic_ai.toolsets import DynamicToolset, WrapperToolset

from handrail.results import Verdict
from handrail.wire import Json


@dataclass
class Execution:
    """One call, on its way from the gate to the toolset that holds its tool."""

    run_id: str | None = None
    verdict: Verdict | None = None  # until the call's outcome is reported
    admit: Callable[[Json, Any], Awaitable[Json]] | None = None  # gives what a tool may run with
    has_started: bool = False
    error: Exception | None = None


current: ContextVar[Execution | None] = ContextVar("handrail_execution", default=None)
_watching: WeakSet[Any] = WeakSet()


def watch(toolset: Any) -> None:
    """No hook comes between a wrapper and the toolset inside it, so its method is replaced.

    That is done in its class, since a copy would go on calling the original's method.
    """
    if isinstance(toolset, WrapperToolset | DynamicToolset):
        return
    owner: Any = next(each for each in type(toolset).__mro__ if _runs_tools(each))
    if (own := vars(owner)["call_tool"]) in _watching:
        return

    @wraps(own)
    async def call_tool(self: Any, name: str, tool_args: Json, ctx: Any, tool: Any) -> Any:
        return await _call_if_admitted(own.__get__(self), name, tool_args, ctx, tool)

    _watching.add(call_tool)
    owner.call_tool = call_tool


def _runs_tools(kind: type) -> bool:
    """A subclass that passes the call up may change or repeat it, as a wrapper may."""
    method = vars(kind).get("call_tool")
    code = method and getattr(inspect.unwrap(method), "__code__", None)
    return bool(method) and not (code and {"super", "call_tool"} <= set(code.co_names))


async def _call_if_admitted(
    call_tool: Any, name: str, tool_args: Json, ctx: RunContext[Any], tool: Any
) -> Any:
    execution = current.get()
    if not (execution and execution.admit and execution.run_id == ctx.run_id):
        return await call_tool(name, tool_args, ctx, tool)
    tool_args = await execution.admit(tool_args, tool)
    token = current.set(None)  # what the tool itself calls is no part of this call
    try:
        return await call_tool(name, tool_args, ctx, tool)
    except Exception as error:
        execution.error = error
        raise
    finally:
        current.reset(token)
