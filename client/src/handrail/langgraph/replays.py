"""Stopping a graph from acting again on an approval that it keeps in its state.

A node that asks and then acts asks again when it runs again. A later node cannot: it only reads
what the first one wrote. Nor can the caller of a task or subgraph that asked, which gets the saved
result. So such a node is not run a second time, unless it is named as repeatable.
"""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any, NoReturn, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, PregelTask, StateSnapshot
from pydantic import BaseModel

from handrail import values
from handrail.errors import HandrailError
from handrail.langgraph import nodes
from handrail.results import Decision

T = TypeVar("T")
# It yields the config of each checkpoint that it needs, and is given that state. For None it is
# given all that the checkpointer has saved of the thread.
Reading = Generator[RunnableConfig | None, Any, T]
_DEEPEST = 4
_YES = {"approve", "approved", "accept", "accepted", "yes"}


@dataclass
class _Chain:
    """Something that is running: a node, or a part of one."""

    parent: "_Chain | None"
    namespace: str
    step: int | None  # only a node has one
    given: list[str] | None = None  # the fields of an approval from its own task or subgraph


class Replays(BaseCallbackHandler):
    """Checks the checkpoint that a run starts from, and then each retry within the run."""

    raise_error = run_inline = True

    def __init__(self, repeatable: Collection[str], options: Mapping[str, Any]) -> None:
        self._repeatable = {repeatable} if isinstance(repeatable, str) else set(repeatable)
        self._before = set(options.get("interrupt_before") or ())
        self._after = set(options.get("interrupt_after") or ())
        self._running: dict[UUID | None, _Chain] = {}
        self._handed: dict[str, int] = {}  # by graph: the step that first passed on an approval
        self._failed: dict[str, BaseException] = {}  # by namespace

    def check_start(self, graph: Any, input: Any, config: RunnableConfig) -> Reading[None]:
        if input is None or isinstance(input, Command):  # any other input starts from the top
            for each in (graph, *dict(graph.get_subgraphs(recurse=True)).values()):
                self._before.update(getattr(each, "interrupt_before_nodes", ()))
                self._after.update(getattr(each, "interrupt_after_nodes", ()))
            if (start := (yield config)).next:
                saved = (yield None) if hasattr(graph, "checkpointer") else []
                yield from self._check(start, saved, is_handed=False)

    def _check(self, start: StateSnapshot, saved: list[Any], *, is_handed: bool) -> Reading[None]:
        state = start
        while _source(state) in ("update", "fork") and state.parent_config:
            state = yield state.parent_config
        is_past = all(task.result is not None for task in state.tasks)
        steps = yield from _steps_before(state)
        if any(_passed_on(task) for tasks in steps for task in tasks):
            is_handed, self._handed[_namespace(state.config)] = True, -1
        just_ran = {"*", *(task.name for tasks in steps[:1] for task in tasks)}
        for task in state.tasks:
            if task.name not in start.next or task.name in self._repeatable:
                continue
            if task.result is None and _is_handed_back(task, state, saved):
                _refuse(task.name)
            if task.result is None and isinstance(task.state, StateSnapshot) and task.state.next:
                yield from self._check(task.state, saved, is_handed=is_handed)
            elif _questions(task):
                continue
            elif is_past:
                if any(_payloads(earlier) for tasks in steps for earlier in tasks):
                    _refuse(task.name)  # every later node runs again too, so any `ask` counts
            elif is_handed:
                # With no error and no reason to have stopped, its process was killed.
                at_breakpoint = {"*", task.name} & self._before or just_ran & self._after
                if task.error or not (task.interrupts or at_breakpoint):
                    _refuse(task.name)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        metadata, step = details.get("metadata") or {}, None
        namespace = metadata.get("langgraph_checkpoint_ns", "")
        if any(tag.startswith("graph:step:") for tag in details.get("tags") or ()):
            node, step = metadata["langgraph_node"], metadata["langgraph_step"]
            if namespace in self._failed and node not in self._repeatable:
                _refuse(node, self._failed[namespace])
        parent = self._running.get(details.get("parent_run_id"))
        self._running[run_id] = _Chain(parent, namespace, step)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if (chain := self._running.pop(run_id, None)) is None:
            return
        asked = nodes.asked.get(chain.namespace) if chain.given is None else chain.given
        if asked is None or not _holds(outputs, asked):
            return
        if chain.step is not None:
            self._handed.setdefault(_graph_of(chain.namespace), chain.step)
        for caller in _lineage(chain):
            if caller.namespace != chain.namespace:
                caller.given = asked

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        chain = self._running.pop(run_id, None)
        if chain is None or chain.step is None or isinstance(error, GraphBubbleUp):
            return
        is_handed = any(
            each.step > self._handed.get(_graph_of(each.namespace), each.step)
            for each in _lineage(chain)
            if each.step is not None
        )
        if chain.given is not None or (is_handed and nodes.asked.get(chain.namespace) is None):
            self._failed[chain.namespace] = error


def _lineage(chain: _Chain | None) -> Iterator[_Chain]:
    while chain:
        yield chain
        chain = chain.parent


def _steps_before(state: StateSnapshot) -> Reading[list[tuple[PregelTask, ...]]]:
    """The tasks of each step since the last input, latest first."""
    steps = []
    while _source(state) != "input" and state.parent_config:
        state = yield state.parent_config
        steps.append(state.tasks)
    return steps


def _passed_on(task: PregelTask) -> bool:
    return any(_holds(task.result, asked) for asked in _payloads(task))


def _is_handed_back(node: PregelTask, state: StateSnapshot, saved: list[Any]) -> bool:
    """Whether a task or subgraph of this node has finished with an approval in its result."""
    own = f"{_namespace(state.config)}|{node.name}:{node.id}".removeprefix("|")
    going_on = isinstance(node.state, StateSnapshot) and node.state.next
    here = state.config["configurable"]["checkpoint_id"]
    for checkpoint in saved:
        namespace = _namespace(checkpoint.config)
        is_inside = namespace.startswith(own) and not (going_on and namespace == own)
        if not is_inside and checkpoint.config["configurable"]["checkpoint_id"] != here:
            continue
        writes: dict[str, dict[str, Any]] = defaultdict(dict)
        for id, channel, value in checkpoint.pending_writes or ():
            writes[id][channel] = value
        for id in writes.keys() - {task.id for task in state.tasks}:
            interrupts = tuple(writes[id].pop("__interrupt__", ()))
            writes[id].pop("__resume__", None)
            if _passed_on(PregelTask(id, "", (), interrupts=interrupts, result=writes[id])):
                return True
    return False


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


def _refuse(node: str, cause: BaseException | None = None) -> NoReturn:
    raise HandrailError(
        f"'{node}' may have run before, after an `ask`, so the graph could act twice on one"
        " approval. Start from before the node that asks, or act in that node. If running again"
        f" from here is safe, as it is with an idempotency key, say so: repeatable={[node]}."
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
    if isinstance(written, Decision):
        return written.accepted
    if isinstance(written, str):
        return written.casefold() in _YES
    is_record = is_dataclass(written) or isinstance(written, BaseModel)
    if is_record and not isinstance(written, BaseMessage):
        written = getattr(written, "__dict__", {})
    if isinstance(written, Mapping):
        if any(name in written for name in fields):
            return True
        written = list(written.values())
    if isinstance(written, list | tuple):
        return bool(depth) and any(_holds(item, fields, depth - 1) for item in written)
    return written is True
