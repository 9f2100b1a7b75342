"""The last check of a call. Wrapper toolsets come after every hook, and may change or repeat it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_ai import (
    RunContext,
)
from pydantic_ai.toolsets import WrapperToolset

from handrail.results import Verdict
from handrail.wire import Json


@dataclass
class Execution:
    """One call, on its way from the gate to the toolset that holds its tool."""

    verdict: Verdict | None = None  # until the call's outcome is reported
    admit: Callable[[Json], Awaitable[Json]] | None = None  # gives what the tool may run with
    has_started: bool = False
    error: Exception | None = None


current: ContextVar[Execution | None] = ContextVar("handrail_execution", default=None)


def watch(toolset: Any) -> None:
    """No hook comes between a wrapper and the toolset inside it, so its method is replaced."""
    is_watched = getattr(toolset.call_tool, "func", None) is _call_if_admitted
    if not (is_watched or isinstance(toolset, WrapperToolset)):
        vars(toolset)["call_tool"] = partial(_call_if_admitted, toolset.call_tool)


async def _call_if_admitted(
    call_tool: Any, name: str, tool_args: Json, ctx: RunContext[Any], tool: Any
) -> Any:
    if not (execution := current.get()) or not execution.admit:
        return await call_tool(name, tool_args, ctx, tool)
    tool_args = await execution.admit(tool_args)
    token = current.set(None)  # what the tool itself calls is no part of this call
    try:
        return await call_tool(name, tool_args, ctx, tool)
    except Exception as error:
        execution.error = error
        raise
    finally:
        current.reset(token)
