"""Refusing a retry, a loop or a `Send` that would act again on a yes, as the graph runs."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphBubbleUp, ParentCommand

from handrail.langgraph import nodes
from handrail.langgraph.inner import InnerWork
from handrail.langgraph.repeats import ERROR_HANDLERS, Repeats, refuse


@dataclass(eq=False)
class _Chain:
    """Something that is running: a node, or a part of one."""

    parent: "_Chain | None"
    namespace: str
    step: int | None  # only a node or a task has one
    is_handed: bool = False  # it began after an approval was given, which it may have been passed
    is_task: bool = False
    is_given: bool = False  # a task or subgraph of its own has used an approval, and finished
    is_inner: bool = False  # its caller is a tool that was approved, or has used an approval
    node: str | None = None
    approvals: int = 0  # how many its node had been given when it began


class Replays(BaseCallbackHandler):
    """Follows each node and task of a run, and checks it as it starts."""

    raise_error = run_inline = True

    def __init__(self, repeats: Repeats) -> None:
        self._repeats = repeats
        self._running: dict[UUID | None, _Chain] = {}
        self._within: dict[UUID | None, tuple[str, ...]] = {}  # by chain or tool: its callers
        self._calls: dict[UUID | None, tuple[str, ...]] = {}  # likewise: its tool calls' ids
        self._failed: dict[Hashable, BaseException] = {}  # by `_retry_key`
        self._wrote: dict[tuple[str, str], Any] = {}  # by graph and node: its output after a yes
        self.has_approval = False
        self.inner = InnerWork()

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        metadata = details.get("metadata") or {}
        parent = self._running.get(details.get("parent_run_id"))
        chain = _Chain(parent, metadata.get("langgraph_checkpoint_ns", ""), None)
        outer = self._within[run_id] = self._within.get(details.get("parent_run_id"), ())
        calls = self._calls[run_id] = self._calls.get(details.get("parent_run_id"), ())
        is_node = any(tag.startswith("graph:step:") for tag in details.get("tags") or ())
        # A task has its caller's tags, and a namespace of its own.
        above = parent.namespace if parent else outer[-1] if outer else chain.namespace
        chain.is_task = not is_node and above != chain.namespace
        if (is_node or chain.is_task) and (node := metadata.get("langgraph_node")):
            chain.step = metadata["langgraph_step"]
            if tool_call := metadata.get("lc_tool_call_id"):
                nodes.inside_tools.setdefault(chain.namespace, tool_call)
            if _retry_key(chain) in self._failed and node not in self._repeats.repeatable:
                refuse(node, self._failed[_retry_key(chain)])
            if is_node and node not in self._repeats.repeatable:
                chain.node = node
                self._repeats.since[_graph_of(chain.namespace)].check(node, chain.step)
            callers = [each for each in _lineage(parent) if each.step is not None]
            chain.is_handed = any(
                each.is_handed or each.is_given or nodes.approvals.get(each.namespace)
                for each in callers
            ) or chain.step > self._repeats.handed.get(_graph_of(chain.namespace), chain.step)
            is_checked = node in self._repeats.asking or _is_tool_step(node, inputs)
            for namespace in outer:
                self.inner.begin(namespace)
                if is_node:
                    self.inner.carry_on(namespace, (None, *calls), _graph_of(chain.namespace))
            chain.is_inner = not (is_checked or self.inner.approved.isdisjoint(outer))
            self._within[run_id] = (*outer, chain.namespace)
            if chain.node and chain.is_handed and not is_checked:
                self._repeats.fanouts[_graph_of(chain.namespace)].check(
                    node, chain.namespace, chain.step
                )
        chain.approvals = len(nodes.approvals.get(chain.namespace) or ())
        if parent and any(tag.startswith("retry:attempt:") for tag in details.get("tags") or ()):
            self._check_retry(parent, chain, metadata)
        self._running[run_id] = chain

    def on_tool_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        self._within[run_id] = self._within.get(details.get("parent_run_id"), ())
        calls, id = self._calls.get(details.get("parent_run_id"), ()), details.get("tool_call_id")
        self._calls[run_id] = (*calls, id) if id else calls

    def _check_retry(self, retrying: _Chain, attempt: _Chain, metadata: Mapping[str, Any]) -> None:
        """`with_retry` runs a part of a node again, which may have asked anew."""
        node = metadata.get("langgraph_node")
        if not node or node in self._repeats.repeatable or nodes.caller_of(metadata):
            return
        is_handed = any(each.is_handed or each.is_given for each in _lineage(retrying))
        if (is_handed or retrying.approvals) and attempt.approvals == retrying.approvals:
            refuse(node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if (chain := self._running.pop(run_id, None)) is None:
            return
        self._note_run(chain, outputs)
        if chain.node:
            self._repeats.fanouts[_graph_of(chain.namespace)].passed[chain.node] += self._passed(
                chain
            )
        if chain.step is not None and self._has_new_answer(chain, outputs):
            self._repeats.since.pop(_graph_of(chain.namespace), None)
        if not (chain.is_given or nodes.approvals.get(chain.namespace)):
            return
        self.has_approval = True
        if chain.step is not None:
            self._repeats.handed.setdefault(_graph_of(chain.namespace), chain.step)
            self._repeats.since.pop(_graph_of(chain.namespace), None)
        if chain.parent and chain.parent.namespace != chain.namespace:  # a whole node or task
            for caller in _lineage(chain.parent):
                caller.is_given = True

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if isinstance(error, ParentCommand):  # how a subgraph ends by going to a node outside it
            self.on_chain_end(error.args[0], run_id=run_id)
        chain = self._running.pop(run_id, None)
        if chain is None or chain.step is None or isinstance(error, GraphBubbleUp):
            return
        self._note_run(chain, None)
        if chain.is_given or chain.is_inner or _relies_on_earlier_approval(chain):
            self._failed[_retry_key(chain)] = error

    def _passed(self, chain: _Chain) -> int:
        """How many items a node has let through: with a yes, or as needing no review."""
        if (given := nodes.approvals.get(chain.namespace)) is not None:
            return len(given) - chain.approvals
        return chain.is_given or chain.node in self._repeats.reviewing

    def _has_new_answer(self, chain: _Chain, outputs: Any) -> bool:
        """A no is one too. So is a node's own, for an item of a loop that needs no review."""
        key = _graph_of(chain.namespace), chain.node or ""
        if (given := nodes.approvals.get(chain.namespace)) and chain.node:
            self._wrote[key] = dict(outputs) if isinstance(outputs, dict) else outputs
        return given is not None or (key in self._wrote and _replaces(outputs, self._wrote[key]))

    def _note_run(self, chain: _Chain, outputs: Any) -> None:
        if chain.node is None or chain.step is None or chain.is_given:
            return
        if _relies_on_earlier_approval(chain) and self._repeats.may_act(chain.node, outputs):
            self._repeats.since[_graph_of(chain.namespace)].ran[chain.node] = chain.step


def _replaces(new: Any, old: Any) -> bool:
    """Whether a node's output leaves nothing of its earlier one, any part of which may be a yes."""
    new, old = ({} if each is None else each for each in (new, old))
    if isinstance(new, dict) and isinstance(old, dict):
        with suppress(ValueError):  # arrays cannot say whether they differ
            return all(key in new and new[key] != old[key] for key in old)
    return False


def _is_tool_step(node: str, sent: Any) -> bool:
    """For an agent that was not found in the graph. The gate sees each call that it sends there."""
    call = sent[0] if node == "tools" and isinstance(sent, list) and sent else None
    return isinstance(call, dict) and call.get("type") == "tool_call"


def _relies_on_earlier_approval(chain: _Chain) -> bool:
    return chain.is_handed and nodes.approvals.get(chain.namespace) is None


def _retry_key(chain: _Chain) -> Hashable:
    """When its caller starts again, a task gets new arguments, but a subgraph keeps its state."""
    return chain.namespace, chain.parent if chain.is_task else None


def _lineage(chain: _Chain | None) -> Iterator[_Chain]:
    while chain:
        yield chain
        chain = chain.parent


def _graph_of(namespace: str) -> str:
    outer, _, node = namespace.rpartition("|")
    # An error handler's namespace is inside that of the node that failed.
    return _graph_of(outer) if node.startswith(ERROR_HANDLERS) else outer
