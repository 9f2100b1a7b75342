"""Stopping a graph from acting again on an approval that it keeps in its state.

A node that asks and then acts asks again when it runs again. A later node cannot: it only reads
what the first one wrote. Nor can the caller of a task or subgraph that asked, which gets the saved
result. A yes can be passed on in any form, so no such node is run a second time, unless it is named
as repeatable, whether for a retry or because the graph's own edges or `Send`s lead to it again.
`request_approval` uses nothing up, so what follows it is not restricted.
"""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NoReturn, TypeVar
from uuid import UUID, uuid4, uuid5

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command, PregelTask, Send, StateSnapshot

from handrail import values
from handrail.errors import HandrailError
from handrail.langgraph import nodes
from handrail.langgraph.checkpoints import Call
from handrail.langgraph.inner import InnerWork

T = TypeVar("T")
Reading = Generator[Call, Any, T]
_HasAsked = Callable[[PregelTask], bool]
_STARTED = "__handrail_started"  # a write that no channel takes, saved beside a checkpoint
_ERROR_HANDLERS = ("__error_handler__", "__default_error_handler__")  # how their nodes' names start
# How the names of the nodes end that an agent's middleware adds to each of the model's turns.
_MODEL_HOOKS = (".before_model", ".after_model")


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


class _SinceApproval:
    """A graph's nodes that have run on its last approval. LangGraph runs a loop as new steps."""

    def __init__(self) -> None:
        self.ran: dict[str, int] = {}  # by node: its step. `_Fanout` counts the tasks of one step
        self._refused: str | None = None

    def check(self, node: str, step: int) -> None:
        if node.startswith(_ERROR_HANDLERS):
            if self._refused:  # or the handler would catch the refusal, and go back for ever
                _refuse(self._refused)
        elif step > self.ran.get(node, step):
            self._refused = node
            _refuse(node)


class _Fanout:
    """Lets `Send`s run one node of a graph as often as another has passed an item on."""

    def __init__(self) -> None:
        self.passed: Counter[str] = Counter()  # by node that asks: its yeses, and runs with no ask
        self.tasks: dict[str, dict[str, int]] = defaultdict(dict)  # by node and task: the step
        self._lock = threading.Lock()

    def check(self, node: str, task: str, step: int) -> None:
        with self._lock:
            others = [at for each, at in self.tasks[node].items() if each != task]
            if step in others and len(others) >= max(self.passed.values(), default=1):
                _refuse(node)
            self.tasks[node][task] = step


class Replays(BaseCallbackHandler):
    """Checks the checkpoint that a run starts from, and then each retry within the run."""

    raise_error = run_inline = True

    def __init__(
        self,
        repeatable: Collection[str],
        options: Mapping[str, Any],
        asking: Collection[str],
        reviewing: Collection[str],
    ) -> None:
        """`asking` names the nodes that run tools or ask, and `reviewing` only the latter."""
        self._asking, self._reviewing = asking, reviewing
        self._repeatable = {repeatable} if isinstance(repeatable, str) else set(repeatable)
        self._before = set(options.get("interrupt_before") or ())
        self._after = set(options.get("interrupt_after") or ())
        self._running: dict[UUID | None, _Chain] = {}
        self._within: dict[UUID | None, tuple[str, ...]] = {}  # by chain or tool: its callers
        self._handed: dict[str, int] = {}  # by graph: the step that first passed on an approval
        self._failed: dict[Hashable, BaseException] = {}  # by `_retry_key`
        self._since: dict[str, _SinceApproval] = defaultdict(_SinceApproval)  # by graph
        self._fanouts: dict[str, _Fanout] = defaultdict(_Fanout)  # by graph
        self._wrote: dict[tuple[str, str], Any] = {}  # by graph and node: its output after a yes
        self._waited: set[str] = set()  # the tasks that have asked with no interrupt
        self.has_approval = False
        self.inner = InnerWork()
        self._starting: list[tuple[RunnableConfig, str, str]] = []  # checkpoint, id and node

    def check_start(self, graph: Any, input: Any, config: RunnableConfig) -> Reading[None]:
        if input is not None and not isinstance(input, Command):
            return  # it starts from the top
        for each in (graph, *dict(graph.get_subgraphs(recurse=True)).values()):
            self._before.update(getattr(each, "interrupt_before_nodes", ()))
            self._after.update(getattr(each, "interrupt_after_nodes", ()))
        start = yield _read(graph, config)
        if not (targets := {*start.next, *_jumps(input)} - self._repeatable) and not start.next:
            return
        saver = getattr(graph, "checkpointer", None)  # a remote graph has none
        thread = {"configurable": {"thread_id": config["configurable"]["thread_id"]}}
        saved = (yield Call(saver, "list", thread)) if saver else []
        self._waited = set(_waited(saved))
        self.inner.recall(saved)
        yield from _check_jumps(graph, start, targets, self._has_asked)
        resume = getattr(input, "resume", None)
        yield from self._check(graph, start, saved, resume, is_handed=False)
        for checkpoint, id, node in self._starting if saver else ():
            # A checkpointer keeps the first of two such writes, so only one process goes on.
            yield Call(saver, "put_writes", checkpoint, [(_STARTED, mark := str(uuid4()))], id)
            writes = (yield Call(saver, "get_tuple", checkpoint)).pending_writes
            if any(write[0] == id and write[2] != mark for write in writes):
                _refuse(node)

    def _check(
        self, graph: Any, start: StateSnapshot, saved: list[Any], resume: Any, *, is_handed: bool
    ) -> Reading[None]:
        state = yield from _before_updates(graph, start)
        is_past = all(task.result is not None for task in state.tasks)
        steps = yield from _steps_before(graph, state)
        if follows_ask := any(self._has_asked(task) for tasks in steps for task in tasks):
            is_handed, self._handed[_namespace(state.config)] = True, -1
            since = self._since[_namespace(state.config)]
            for tasks in takewhile(lambda tasks: not any(map(self._has_asked, tasks)), steps):
                since.ran |= {t.name: -1 for t in tasks if self._may_act(t.name, t.result)}
            self._recall(self._fanouts[_namespace(state.config)], steps)
        just_ran = {"*", *(task.name for tasks in steps[:1] for task in tasks)}
        for task in state.tasks:
            if task.name not in start.next or task.name in self._repeatable:
                continue
            if task.result is None and _is_handed_back(task, state, saved, self._has_asked):
                _refuse(task.name)
            if task.result is None and isinstance(task.state, StateSnapshot) and task.state.next:
                yield from self._check(graph, task.state, saved, resume, is_handed=is_handed)
            elif _questions(task):
                has_run = task.error or is_past
                if is_handed and has_run and not self._asks_again(task):
                    _refuse(task.name)
            elif is_past:
                if follows_ask:
                    _refuse(task.name)
            elif is_handed:
                # With no error and no reason to have stopped, its process was killed.
                at_breakpoint = {"*", task.name} & self._before or just_ran & self._after
                if task.error or not (task.interrupts or at_breakpoint):
                    _refuse(task.name)
                self._go_past_stop(task, state, saved, resume)

    def _has_asked(self, task: PregelTask) -> bool:
        return _was_interrupted_by_ask(task) or not self._waited.isdisjoint((task.id, task.name))

    def _asks_again(self, task: PregelTask) -> bool:
        """A node that only calls a gated tool on its way may still act on an earlier yes."""
        has_tool_calls = any(each["caller"] for each in _questions(task))
        return has_tool_calls or self._has_asked(task)

    def _recall(self, fanout: _Fanout, steps: list[tuple[PregelTask, ...]]) -> None:
        for task in (task for tasks in reversed(steps) for task in tasks):
            if self._has_asked(task) or task.name in self._reviewing:
                fanout.passed[task.name] += 1
            elif fanout.passed:
                fanout.tasks[task.name][task.id] = -1

    def _go_past_stop(
        self, task: PregelTask, state: StateSnapshot, saved: list[Any], resume: Any
    ) -> None:
        """A node that is killed after a breakpoint or an interrupt looks as if it still waited.

        So the first start from each such stop is recorded, and a second is refused.
        """
        stops = {interrupt.id for interrupt in task.interrupts}
        id = str(uuid5(UUID(task.id), ",".join(sorted(stops))))
        if any(write[0] == id for each in saved for write in each.pending_writes or ()):
            _refuse(task.name)
        if not stops or _answers(resume, stops):
            self._starting.append((state.config, id, task.name))

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        metadata = details.get("metadata") or {}
        parent = self._running.get(details.get("parent_run_id"))
        chain = _Chain(parent, metadata.get("langgraph_checkpoint_ns", ""), None)
        outer = self._within[run_id] = self._within.get(details.get("parent_run_id"), ())
        is_node = any(tag.startswith("graph:step:") for tag in details.get("tags") or ())
        # A task has its caller's tags, and a namespace of its own.
        above = parent.namespace if parent else outer[-1] if outer else chain.namespace
        chain.is_task = not is_node and above != chain.namespace
        if (is_node or chain.is_task) and (node := metadata.get("langgraph_node")):
            chain.step = metadata["langgraph_step"]
            if tool_call := metadata.get("lc_tool_call_id"):
                nodes.inside_tools.setdefault(chain.namespace, tool_call)
            if _retry_key(chain) in self._failed and node not in self._repeatable:
                _refuse(node, self._failed[_retry_key(chain)])
            if is_node and node not in self._repeatable:
                chain.node = node
                self._since[_graph_of(chain.namespace)].check(node, chain.step)
            callers = [each for each in _lineage(parent) if each.step is not None]
            chain.is_handed = any(
                each.is_handed or each.is_given or nodes.approvals.get(each.namespace)
                for each in callers
            ) or chain.step > self._handed.get(_graph_of(chain.namespace), chain.step)
            is_checked = node in self._asking or _is_tool_step(node, inputs)
            for namespace in outer:
                self.inner.begin(namespace)
            chain.is_inner = not (is_checked or self.inner.approved.isdisjoint(outer))
            self._within[run_id] = (*outer, chain.namespace)
            if chain.node and chain.is_handed and not is_checked:
                self._fanouts[_graph_of(chain.namespace)].check(node, chain.namespace, chain.step)
        chain.approvals = len(nodes.approvals.get(chain.namespace) or ())
        if parent and any(tag.startswith("retry:attempt:") for tag in details.get("tags") or ()):
            self._check_retry(parent, chain, metadata)
        self._running[run_id] = chain

    def on_tool_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        self._within[run_id] = self._within.get(details.get("parent_run_id"), ())

    def _check_retry(self, retrying: _Chain, attempt: _Chain, metadata: Mapping[str, Any]) -> None:
        """`with_retry` runs a part of a node again, which may have asked anew."""
        node = metadata.get("langgraph_node")
        if not node or node in self._repeatable or nodes.caller_of(metadata):
            return
        is_handed = any(each.is_handed or each.is_given for each in _lineage(retrying))
        if (is_handed or retrying.approvals) and attempt.approvals == retrying.approvals:
            _refuse(node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if (chain := self._running.pop(run_id, None)) is None:
            return
        self._note_run(chain, outputs)
        if chain.node:
            self._fanouts[_graph_of(chain.namespace)].passed[chain.node] += self._passed(chain)
        if chain.step is not None and self._has_new_answer(chain, outputs):
            self._since.pop(_graph_of(chain.namespace), None)
        if not (chain.is_given or nodes.approvals.get(chain.namespace)):
            return
        self.has_approval = True
        if chain.step is not None:
            self._handed.setdefault(_graph_of(chain.namespace), chain.step)
            self._since.pop(_graph_of(chain.namespace), None)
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
        return chain.is_given or chain.node in self._reviewing

    def _has_new_answer(self, chain: _Chain, outputs: Any) -> bool:
        """A no is one too. So is a node's own, for an item of a loop that needs no review."""
        key = _graph_of(chain.namespace), chain.node or ""
        if (given := nodes.approvals.get(chain.namespace)) and chain.node:
            self._wrote[key] = dict(outputs) if isinstance(outputs, dict) else outputs
        return given is not None or (key in self._wrote and _replaces(outputs, self._wrote[key]))

    def _note_run(self, chain: _Chain, outputs: Any) -> None:
        if chain.node is None or chain.step is None or chain.is_given:
            return
        if _relies_on_earlier_approval(chain) and self._may_act(chain.node, outputs):
            self._since[_graph_of(chain.namespace)].ran[chain.node] = chain.step

    def _may_act(self, node: str, outputs: Any) -> bool:
        """An agent's own loop does not: the model only proposes calls, and the gate sees them."""
        return not (node in self._asking or node.endswith(_MODEL_HOOKS) or _calls_tools(outputs))


def _replaces(new: Any, old: Any) -> bool:
    """Whether a node's output leaves nothing of its earlier one, any part of which may be a yes."""
    new, old = ({} if each is None else each for each in (new, old))
    if isinstance(new, dict) and isinstance(old, dict):
        with suppress(ValueError):  # arrays cannot say whether they differ
            return all(key in new and new[key] != old[key] for key in old)
    return False


def _calls_tools(output: Any) -> bool:
    if isinstance(output, list | tuple):
        is_chat = all(isinstance(each, BaseMessage) for each in output)
        return any(map(_calls_tools, output[-1:] if is_chat else output))
    if isinstance(output, Command):
        return _calls_tools(output.update)
    if isinstance(output, dict):
        return _calls_tools(output.get("messages"))
    return isinstance(output, AIMessage) and bool(output.tool_calls)


def _is_tool_step(node: str, sent: Any) -> bool:
    """For an agent that was not found in the graph. The gate sees each call that it sends there."""
    call = sent[0] if node == "tools" and isinstance(sent, list) and sent else None
    return isinstance(call, dict) and call.get("type") == "tool_call"


def _relies_on_earlier_approval(chain: _Chain) -> bool:
    return chain.is_handed and nodes.approvals.get(chain.namespace) is None


def _retry_key(chain: _Chain) -> Hashable:
    """When its caller starts again, a task gets new arguments, but a subgraph keeps its state."""
    return chain.namespace, chain.parent if chain.is_task else None


def _jumps(input: Any) -> list[str]:
    goto = getattr(input, "goto", ())
    targets = [goto] if isinstance(goto, str | Send) else goto
    return [to.node if isinstance(to, Send) else to for to in targets]


def _check_jumps(
    graph: Any, start: StateSnapshot, targets: set[str], has_asked: _HasAsked
) -> Reading[None]:
    """`goto` and `update_state(as_node=...)` can go back to a node that is not next in line."""
    state = yield from _before_updates(graph, start)
    if not (targets := targets - {task.name for task in state.tasks}):
        return
    follows_ask = False
    for tasks in reversed((yield from _steps_before(graph, state))):
        for task in tasks:
            if follows_ask and task.name in targets and not _questions(task):
                _refuse(task.name)
        follows_ask = follows_ask or any(map(has_asked, tasks))


def _before_updates(graph: Any, state: StateSnapshot) -> Reading[StateSnapshot]:
    while _source(state) in ("update", "fork") and state.parent_config:
        state = yield _read(graph, state.parent_config)
    return state


def _lineage(chain: _Chain | None) -> Iterator[_Chain]:
    while chain:
        yield chain
        chain = chain.parent


def _read(graph: Any, config: RunnableConfig) -> Call:
    return Call(graph, "get_state", config, subgraphs=True)


def _answers(resume: Any, interrupts: set[str]) -> bool:
    """LangGraph reads a dict whose keys all look like ids as answers to those interrupts only."""
    if isinstance(resume, dict) and all(re.fullmatch("[0-9a-f]{32}", str(key)) for key in resume):
        return not interrupts.isdisjoint(resume)
    return resume is not None


def _steps_before(graph: Any, state: StateSnapshot) -> Reading[list[tuple[PregelTask, ...]]]:
    """The tasks of each step since the last input, latest first."""
    steps = []
    while _source(state) != "input" and state.parent_config:
        state = yield _read(graph, state.parent_config)
        steps.append(state.tasks)
    return steps


def _is_handed_back(
    node: PregelTask, state: StateSnapshot, saved: list[Any], has_asked: _HasAsked
) -> bool:
    """Whether a task or subgraph of this node has asked, and finished."""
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
            has_finished = writes[id].keys() - {"__resume__", "__error__"}
            if has_finished and has_asked(PregelTask(id, "", (), interrupts=interrupts)):
                return True
    return False


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ""))


def _refuse(node: str, cause: BaseException | None = None) -> NoReturn:
    raise HandrailError(
        f"'{node}' may have run before, after a yes, so the graph could act twice on one"
        " approval. Start from before the node that asks. To be rid of this check, ask with"
        " `request_approval`, and call `use_approval` where the graph acts. If running again from"
        f" here is safe, as it is for a node that does not act, say so: repeatable={[node]}."
    ) from cause


def _source(state: StateSnapshot) -> str | None:
    return (state.metadata or {}).get("source")


def _graph_of(namespace: str) -> str:
    outer, _, node = namespace.rpartition("|")
    # An error handler's namespace is inside that of the node that failed.
    return _graph_of(outer) if node.startswith(_ERROR_HANDLERS) else outer


def _questions(task: PregelTask) -> list[Any]:
    ours = [item.value for item in task.interrupts if nodes.is_ours(item.value)]
    return [entry for value in ours for entry in value.get("requests", ())]


def _waited(saved: list[Any]) -> Iterator[str]:
    """Each such task's id and its callers'. A subgraph that keeps its state has only a name."""
    for _, channel, namespace in (w for each in saved for w in each.pending_writes or ()):
        if channel == nodes.ASKED:
            yield from (part.rpartition(":")[2] for part in namespace.split("|"))


def _was_interrupted_by_ask(task: PregelTask) -> bool:
    """Whether a node called `ask`. A tool that asks acts there and then."""
    subjects = [values.loads(each["subject"]) for each in _questions(task) if not each["caller"]]
    return any("kind" in subject and not subject.get("is_used_later") for subject in subjects)
