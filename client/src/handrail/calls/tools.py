"""Tools: putting a call to the gate."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, Unpack, overload

from handrail import asking, gating
from handrail.calls.base import Client, operation
from handrail.options import ToolOptions
from handrail.questions import OnQuestion
from handrail.results import Verdict
from handrail.wire import Flow

F = TypeVar("F", bound=Callable[..., Any])


class ToolCalls(Client):
    @operation
    def check_tool(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        timeout: float | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[ToolOptions],
    ) -> Flow[Verdict]:
        """Puts a call to the gate and waits for whoever must agree. Run `verdict.arguments`."""
        question = self.tool_call(tool, dict(arguments), options, on_question)
        verdict: Verdict
        [verdict] = yield from asking.settle(self.session(timeout), [question])
        return verdict

    @overload
    def tool(self, name: F, /) -> F: ...
    @overload
    def tool(
        self,
        name: str | None = None,
        /,
        *,
        ignore: Collection[str] = (),
        for_model: bool = False,
        timeout: float | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[ToolOptions],
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        name: Any = None,
        /,
        *,
        ignore: Collection[str] = (),
        for_model: bool = False,
        timeout: float | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[ToolOptions],
    ) -> Any:
        """Gates a function, blocking or async: it runs only with approved arguments.

        Otherwise it raises `Denied`. With `for_model` it returns the reason instead, and puts a
        reviewer's edits before the result. Parameters in `ignore` are not sent to Handrail.
        """

        def gate(function: Callable[..., Any]) -> Callable[..., Any]:
            return gating.gate_function(
                self,
                function,
                name if name and not callable(name) else function.__name__,
                ignore=ignore,
                for_model=for_model,
                timeout=timeout,
                on_question=on_question,
                options=options,
            )

        return gate(name) if callable(name) else gate
