"""Finding a graph's tools, and making sure that the gate sees each one's calls."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from handrail import gating
from handrail.adapters.gate import Gate
from handrail.calls.base import Client
from handrail.errors import HandrailError
from handrail.langgraph.approvals import ause_approval, use_approval
from handrail.langgraph.nodes import aask, ask, spellings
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
_THREADS = {"Thread", "Timer", "ThreadPool", "ThreadPoolExecutor", "submit", "run_in_executor"}
_GOOGLE_TOOLS = ("code_execution", "computer_use", "google_search", "url_context")  # have no type
COVERAGE = "__handrail_coverage"  # in a run's config


class Coverage(BaseCallbackHandler):
    """Checks a graph before it starts, and then each tool that could not be found in it."""

    raise_error = True

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.reviewed: set[str] = set()  # the middleware's tools, which now ask for themselves
        # The tools that run again whenever their node does.
        self.unwrapped = {gate.ungated} if isinstance(gate.ungated, str) else set(gate.ungated)
        self.asking: set[str] = set()  # the nodes that run tools, or whose own code asks
        self.reviewing: set[str] = set()  # only the latter
        self.mixed: set[str] = set()  # how namespaces start where such a tool has others beside it
        self._tool_nodes: list[tuple[str, ToolNode]] = []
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
        for name, runnable in _nodes(graph):
            is_tools = isinstance(runnable, ToolNode)
            functions = [] if is_tools else [getattr(runnable, f, None) for f in ("func", "afunc")]
            if is_tools or any(map(_asks, functions)):
                self.asking.add(name)
            if any(map(_asks, functions)):
                self.reviewing.add(name)
            if is_tools:
                self._tool_nodes.append((name, runnable))
                functions = [f for t in runnable.tools_by_name.values() for f in functions_of(t)]
                for tool in runnable.tools_by_name.values():
                    _require_fresh_subgraphs(tool.name, functions_of(tool), tool)
            else:
                _require_fresh_subgraphs(name, functions, runnable)
            _require_checkpoints(name, runnable, functions)
            threaded = {tool.name for each in functions for tool in _started_in_threads(each)}
            bare, unchecked = bare | threaded, unchecked | threaded
        self.gate.require_named(bare, _REMEDY)
        yield from self.gate.require_unblocked(unchecked)

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        """Only a gated tool is sure to ask before it acts, so any other may act beside a wait."""
        for node in (node for name, node in self._tool_nodes if name == details.get("name")):
            with suppress(ValueError, LookupError):  # it is another node of that name
                calls, _ = node._parse_input(inputs)
                tools = [node.tools_by_name.get(call["name"]) for call in calls]
                if len(tools) > 1 and any(t and not isinstance(t, GatedTool) for t in tools):
                    self.mixed.update(spellings(details["metadata"]["langgraph_checkpoint_ns"]))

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
        # No ToolNode runs this one, so its node may go on to ask.
        if "lc_tool_call_id" not in metadata and "langgraph_checkpoint_ns" in metadata:
            self.mixed.update(spellings(metadata["langgraph_checkpoint_ns"]))

    def on_chat_model_start(self, serialized: Json, messages: Any, **details: Any) -> None:
        """A tool that the model's provider runs is in no ToolNode, and only the request has it."""
        offered = (details.get("invocation_params") or {}).get("tools") or ()
        hosted = {name for tool in offered for name in _hosted(tool)} - self._found
        self.gate.require_named(hosted, "The model's provider runs them, so they cannot be gated.")
        self.gate.client.connection.run(self.gate.require_unblocked(hosted))
        self._found |= hosted


class _CoverageOfNode:
    """Gives LangChain the check for a tool started without the graph's callbacks, as by `run`."""

    def get(self) -> Coverage | None:
        config = var_child_runnable_config.get() or {}
        coverage: Coverage | None = config.get("configurable", {}).get(COVERAGE)
        return coverage


register_configure_hook(_CoverageOfNode(), inheritable=True)  # type: ignore[arg-type]


def _hosted(tool: Any) -> set[str]:
    if not isinstance(tool, dict) or tool.keys() & {"function", "parameters", "input_schema"}:
        return set()
    kind = str(tool.get("type", "function"))
    is_hosted = kind not in ("function", "custom", "namespace") and not kind.startswith(
        "tool_search"
    )
    return (
        {tool.get("name") or kind}
        if is_hosted
        else {n for n in _GOOGLE_TOOLS if tool.get(n) is not None}
    )


def _require_no_cached_answers(graph: Any, cached: str | None = None) -> None:
    """`cached` names a node with a cache policy that this graph runs inside."""
    for name, node in getattr(graph, "nodes", {}).items():
        functions = [getattr(_unwrapped(node.bound), kind, None) for kind in ("func", "afunc")]
        owner = name if node.cache_policy else cached
        if owner and any(map(_asks, functions)):
            raise HandrailError(
                f"'{owner}' asks a person, so its cache would give one approval out many times."
                " Take its cache_policy away."
            )
        for subgraph in node.subgraphs:
            _require_no_cached_answers(subgraph, owner)


def _require_checkpoints(node: str, runnable: Any, functions: list[Any]) -> None:
    """LangGraph starts such a graph afresh on each resume, and fails it under sync durability."""
    named = [runnable, *_named(functions)]
    if any(isinstance(each, Pregel) and each.checkpointer is False for each in named):
        raise HandrailError(
            f"'{node}' runs a graph that has checkpointer=False, so a pause would repeat all that"
            " it had done. Leave that option out. Each call still starts with a fresh state."
        )


def _require_fresh_subgraphs(name: str, functions: list[Any], owner: Any) -> None:
    """In a resumed node, a graph that keeps its state goes on with its last call's input."""
    named = _named(functions)
    pauses = any(map(_asks, functions)) or any(isinstance(n, GatedTool) for n in (owner, *named))
    if pauses and any(isinstance(each, Pregel) and each.checkpointer is True for each in named):
        raise HandrailError(
            f"'{name}' asks Handrail and runs a graph that has checkpointer=True, which after a"
            " pause would ignore the approved values. Leave that option out, or ask inside that"
            " graph."
        )


def _named(functions: list[Any]) -> list[Any]:
    return [value for function in functions for _, used in _reach(function) for value in used]


def _tools(graph: Any) -> Iterator[tuple[dict[str, BaseTool], Json]]:
    """Each ToolNode's tools, with the `interrupt_on` of the middleware in the same graph."""
    nodes = list(getattr(graph, "nodes", {}).values())
    reviews: Json = {}
    for node in nodes:
        owner = getattr(getattr(_unwrapped(node.bound), "func", None), "__self__", None)
        reviews |= getattr(owner, "interrupt_on", {})
    for node in nodes:
        if isinstance(runnable := _unwrapped(node.bound), ToolNode):
            yield runnable.tools_by_name, reviews
        for subgraph in node.subgraphs:
            yield from _tools(subgraph)


def _nodes(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each node's name and what it runs, subgraphs included."""
    for name, node in getattr(graph, "nodes", {}).items():
        yield name, _unwrapped(node.bound)
        for subgraph in node.subgraphs:
            yield from _nodes(subgraph)


def _unwrapped(runnable: Any) -> Any:
    """What `with_config`, `with_retry` or `with_fallbacks` was called on."""
    inner = vars(runnable).get("bound") or vars(runnable).get("runnable")
    return runnable if isinstance(runnable, ToolNode) or not inner else _unwrapped(inner)


def _started_in_threads(function: Any) -> Iterator[BaseTool]:
    """The ungated tools that a function names, if it starts threads, where no callback follows."""
    reached = list(_reach(function))
    if not any(names & _THREADS for names, _ in reached):
        return
    for value in (value for _, used in reached for value in used):
        held = value.values() if isinstance(value, dict) else value
        for tool in held if isinstance(value, dict | list | tuple) else [value]:
            is_bare = isinstance(tool, BaseTool) and not isinstance(tool, GatedTool)
            if is_bare and not all(map(_asks, functions_of(tool))):
                yield tool


def _reach(function: Any, depth: int = _HELPERS_DEEP) -> Iterator[tuple[set[str], list[Any]]]:
    """The names and values that a function uses, and the same for each function among them."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not depth or not inspect.isfunction(function):
        return
    names = _names(function.__code__)
    used = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            used.append(cell.cell_contents)
    yield names | set(function.__code__.co_freevars) & _THREADS, used
    for each in filter(inspect.isfunction, used):
        yield from _reach(each, depth - 1)


def _names(code: CodeType) -> set[str]:
    """With those of the lambdas, comprehensions and functions inside it."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _asks(function: Any) -> bool:
    """Whether a tool's own code, or a function that it names, asks Handrail."""
    return _is_asker(function) or any(
        any(map(_is_asker, filter(inspect.isfunction, used)))
        or (names & _ASKING and ("handrail.langgraph" in names or any(map(_is_handrails, used))))
        for names, used in _reach(function)
    )


def _is_asker(function: Any) -> bool:
    return any(function is each for each in _ASKERS) or gating.is_gated(function)


def _is_handrails(value: Any) -> bool:
    is_module = isinstance(value, ModuleType) and value.__name__.partition(".")[0] == "handrail"
    return is_module or isinstance(value, Client)
