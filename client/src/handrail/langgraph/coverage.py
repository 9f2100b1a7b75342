"""Finding a graph's tools, and making sure that the gate sees each one's calls."""

import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langgraph.prebuilt import ToolNode

from handrail import gating
from handrail.adapters.gate import Gate
from handrail.calls.base import Client
from handrail.errors import HandrailError
from handrail.langgraph.approvals import ause_approval, use_approval
from handrail.langgraph.nodes import aask, ask
from handrail.langgraph.tools import MARK, GatedTool, functions_of, gate_tool
from handrail.wire import Flow, Json

_REMEDY = (
    "Wrap each in `handrail.langgraph.gated`, or list it in the `interrupt_on` of the agent's"
    " HumanInTheLoopMiddleware."
)
_ASKING = {"ask", "aask", "check_tool", "use_approval", "ause_approval"}
_ASKERS = (ask, aask, use_approval, ause_approval)
_ASKS = "handrail_asks"  # in the metadata of a tool whose own code asks
_HELPERS_DEEP = 3
COVERAGE = "__handrail_coverage"  # in a run's config


class Coverage(BaseCallbackHandler):
    """Checks a graph before it starts, and then each tool that could not be found in it."""

    raise_error = True

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.reviewed: set[str] = set()  # the middleware's tools, which now ask for themselves
        self.unwrapped: set[str] = set()  # those that run again whenever their node does
        self._found: set[str] = set()
        self._checked: set[str] = set()

    def prepare(self, graph: Any) -> Flow[None]:
        """Gates the tools that the middleware lists, in place, and refuses any other."""
        bare: set[str] = set()
        unchecked: set[str] = set()
        _require_no_cached_answers(graph)
        for tools, reviews in _tools(graph):
            self._found |= tools.keys()
            for name, tool in tools.items():
                if name in reviews:
                    takes_edits = "edit" in reviews[name]["allowed_decisions"]
                    tools[name] = gate_tool(tool, {}, takes_edits=takes_edits)
                    self.reviewed.add(name)
                elif not isinstance(tool, GatedTool):
                    if not all(map(gating.is_gated, functions := functions_of(tool))):
                        unchecked.add(name)
                        bare.update([] if all(map(_asks, functions)) else [name])
                    if name in bare:
                        self._checked.add(name)
                    else:  # a mark, since another tool may come later under the same name
                        tool.metadata = {**(tool.metadata or {}), _ASKS: True}
                    if name in bare or name not in unchecked:
                        self.unwrapped.add(name)
        self.gate.require_named(bare, _REMEDY)
        yield from self.gate.require_unblocked(unchecked)

    def on_tool_start(self, serialized: Json, input_str: str, **details: Any) -> None:
        name, metadata = serialized["name"], details.get("metadata") or {}
        if metadata.get(MARK):
            return
        if name in self.reviewed:  # the middleware was told to go ahead, for the gated one
            raise HandrailError(f"A second tool named '{name}' is not gated. Wrap it in `gated`.")
        if name not in self._checked and not (metadata.get(_ASKS) and name in self._found):
            self.gate.client.connection.run(self.gate.require_unblocked([name]))
            self.gate.require_named([name], _REMEDY)
            self._checked.add(name)

    def on_chat_model_start(self, serialized: Json, messages: Any, **details: Any) -> None:
        """A tool that the model's provider runs is in no ToolNode, and only the request has it."""
        offered = (details.get("invocation_params") or {}).get("tools") or ()
        hosted = {t.get("name") or t["type"] for t in offered if _is_hosted(t)} - self._found
        self.gate.require_named(hosted, "The model's provider runs them, so they cannot be gated.")
        self.gate.client.connection.run(self.gate.require_unblocked(hosted))
        self._found |= hosted


class _CoverageOfNode:
    """Gives LangChain the check for a tool that a node starts without the graph's callbacks.

    `tool.run` passes on none. Inside another tool, that is how one tool is built on another.
    """

    def get(self) -> Coverage | None:
        config = var_child_runnable_config.get() or {}
        if "lc_tool_call_id" in (config.get("metadata") or {}):
            return None
        coverage: Coverage | None = config.get("configurable", {}).get(COVERAGE)
        return coverage


register_configure_hook(_CoverageOfNode(), inheritable=True)  # type: ignore[arg-type]


def _is_hosted(tool: Any) -> bool:
    if not isinstance(tool, dict) or tool.keys() & {"function", "parameters", "input_schema"}:
        return False
    kind = str(tool.get("type", "function"))
    return kind not in ("function", "custom", "namespace") and not kind.startswith("tool_search")


def _require_no_cached_answers(graph: Any, cached: str | None = None) -> None:
    """`cached` names a node with a cache policy that this graph runs inside."""
    for name, node in getattr(graph, "nodes", {}).items():
        functions = [getattr(node.bound, kind, None) for kind in ("func", "afunc")]
        owner = name if node.cache_policy else cached
        if owner and any(map(_asks, functions)):
            raise HandrailError(
                f"'{owner}' asks a person, so its cache would give one approval out many times."
                " Take its cache_policy away."
            )
        for subgraph in node.subgraphs:
            _require_no_cached_answers(subgraph, owner)


def _tools(graph: Any) -> Iterator[tuple[dict[str, BaseTool], Json]]:
    """Each ToolNode's tools, with the `interrupt_on` of the middleware in the same graph."""
    nodes = list(getattr(graph, "nodes", {}).values())
    reviews: Json = {}
    for node in nodes:
        owner = getattr(getattr(node.bound, "func", None), "__self__", None)
        reviews |= getattr(owner, "interrupt_on", {})
    for node in nodes:
        runnable = node.bound
        while not isinstance(runnable, ToolNode) and (inner := _wrapped(runnable)):
            runnable = inner
        if isinstance(runnable, ToolNode):
            yield runnable.tools_by_name, reviews
        for subgraph in node.subgraphs:
            yield from _tools(subgraph)


def _wrapped(runnable: Any) -> Any:
    """What `with_config`, `with_retry` or `with_fallbacks` was called on."""
    return vars(runnable).get("bound") or vars(runnable).get("runnable")


def _asks(function: Any, depth: int = _HELPERS_DEEP) -> bool:
    """Whether a tool's own code, or a function that it names, asks Handrail."""
    if any(function is each for each in _ASKERS) or gating.is_gated(function):
        return True
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not depth or not inspect.isfunction(function):
        return False
    names = set(function.__code__.co_names)
    used = [function.__globals__.get(name) for name in names]
    used += inspect.getclosurevars(function).nonlocals.values()
    if names & _ASKING and ("handrail.langgraph" in names or any(map(_is_handrails, used))):
        return True
    return any(_asks(each, depth - 1) for each in used if inspect.isfunction(each))


def _is_handrails(value: Any) -> bool:
    is_module = isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "handrail"
    return is_module or isinstance(value, Client)
