"""Stopping a graph from acting again on an approval that it keeps in its state.

A node that asks and then acts asks again when it runs again. A later node cannot: it only reads
what the first one wrote. So that node is not run a second time, unless it is named as repeatable.
"""

from collections.abc import Collection, Generator, Mapping
from typing import Any, NoReturn
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, PregelTask, StateSnapshot

from handrail import values
from handrail.errors import HandrailError
from handrail.langgraph import nodes
from handrail.results import Decision

# It yields the config of each checkpoint that it needs, and is given that state.
Reading = Generator[RunnableConfig, StateSnapshot, None]
_DEEPEST = 4


class Replays(BaseCallbackHandler):
    """Checks the checkpoint that a run starts from, and then each retry within the run."""

    raise_error = run_inline = True

    def __init__(self, repeatable: Collection[str]) -> None:
        self._repeatable = {repeatable} if isinstance(repeatable, str) else set(repeatable)
        self._running: dict[UUID, tuple[str, int]] = {}  # each node's namespace and step
        self._handed: set[tuple[str, int]] = set()  # each graph and step that got an approval
        self._failed: dict[str, BaseException] = {}  # by namespace

    def check_start(self, input: Any, config: RunnableConfig) -> Reading:
        if input is None or isinstance(input, Command):  # any other input starts from the top
            yield from self._check((yield config))

    def _check(self, start: StateSnapshot) -> Reading:
        state = start
        while _source(state) in ("update", "fork") and state.parent_config:
            state = yield state.parent_config
        is_past = all(task.result is not None for task in state.tasks)
        for task in state.tasks:
            if task.name not in start.next or task.name in self._repeatable:
                continue
            if task.result is None and isinstance(task.state, StateSnapshot):
                yield from self._check(task.state)
            elif is_past and not _questions(task):
                yield from self._check_time_travel(task.name, state)
            elif task.error and not _questions(task) and state.parent_config:
                for earlier in (yield state.parent_config).tasks:
                    if any(_holds(earlier.result, asked) for asked in _payloads(earlier)):
                        _refuse(task.name)

    def _check_time_travel(self, node: str, state: StateSnapshot) -> Reading:
        """Every later node runs again too, so any `ask` since the last input counts."""
        while _source(state) != "input" and state.parent_config:
            state = yield state.parent_config
            if any(map(_payloads, state.tasks)):
                _refuse(node)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        if any(tag.startswith("graph:step:") for tag in details.get("tags") or ()):
            metadata = details["metadata"]
            namespace, node = metadata["langgraph_checkpoint_ns"], metadata["langgraph_node"]
            if namespace in self._failed and node not in self._repeatable:
                _refuse(node, self._failed[namespace])
            self._running[run_id] = namespace, metadata["langgraph_step"]

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        namespace, step = self._running.pop(run_id, ("", 0))
        if (asked := nodes.asked.get(namespace)) is not None and _holds(outputs, asked):
            self._handed.add((_graph_of(namespace), step + 1))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        namespace, step = self._running.pop(run_id, ("", 0))
        asks_again = isinstance(error, GraphBubbleUp) or nodes.asked.get(namespace) is not None
        if (_graph_of(namespace), step) in self._handed and not asks_again:
            self._failed[namespace] = error


def _refuse(node: str, cause: BaseException | None = None) -> NoReturn:
    raise HandrailError(
        f"'{node}' has run before, after an `ask`, so the graph could act twice on one approval."
        " Start from before the node that asks, or act in that node. If running again from here"
        f" is safe, as it is with an idempotency key, say so: repeatable={[node]}."
    ) from cause


def _source(state: StateSnapshot) -> str | None:
    return (state.metadata or {}).get("source")


def _graph_of(namespace: str) -> str:
    return namespace.rpartition("|")[0]


def _questions(task: PregelTask) -> list[Any]:
    ours = [item.value for item in task.interrupts if nodes.is_ours(item.value)]
    return [entry for value in ours for entry in value.get("requests", ())]


def _payloads(task: PregelTask) -> list[Any]:
    """What a node asked people about. A tool that asks acts there and then."""
    requests = [values.loads(each["request"]) for each in _questions(task) if not each["caller"]]
    return [request["payload"] for request in requests if "kind" in request]


def _holds(written: Any, fields: Collection[str], depth: int = _DEEPEST) -> bool:
    """Whether a node's output passes on a decision, a yes, or any of the fields that it showed."""
    if isinstance(written, Command):
        return bool(written.goto) or _holds(written.update, fields, depth)
    if isinstance(written, Mapping):
        if any(name in written for name in fields):
            return True
        written = list(written.values())
    if isinstance(written, list | tuple):
        return bool(depth) and any(_holds(item, fields, depth - 1) for item in written)
    return written is True or (isinstance(written, Decision) and written.accepted)
