"""Refusing to start from a checkpoint at which a node may already have acted on a yes."""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from itertools import takewhile
from typing import Any, TypeVar
from uuid import UUID, uuid4, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, PregelTask, Send, StateSnapshot

from handrail import values
from handrail.langgraph import nodes
from handrail.langgraph.checkpoints import Call
from handrail.langgraph.inner import InnerWork
from handrail.langgraph.repeats import Fanout, Repeats, refuse

T = TypeVar("T")
Reading = Generator[Call, Any, T]
_HasAsked = Callable[[PregelTask], bool]
_STARTED = "__handrail_started"  # a write that no channel takes, saved beside a checkpoint


class Resumption:
    """Checks the checkpoint that a run starts from, and recalls what ran before it."""

    def __init__(self, repeats: Repeats, inner: InnerWork, options: Mapping[str, Any]) -> None:
        self._repeats, self._inner = repeats, inner
        self._before = set(options.get("interrupt_before") or ())
        self._after = set(options.get("interrupt_after") or ())
        self._waited: set[str] = set()  # the tasks that have asked with no interrupt
        self._starting: list[tuple[RunnableConfig, str, str]] = []  # checkpoint, id and node

    def check_start(self, graph: Any, input: Any, config: RunnableConfig) -> Reading[None]:
        if input is not None and not isinstance(input, Command):
            return  # it starts from the top
        for each in (graph, *dict(graph.get_subgraphs(recurse=True)).values()):
            self._before.update(getattr(each, "interrupt_before_nodes", ()))
            self._after.update(getattr(each, "interrupt_after_nodes", ()))
        start = yield _read(graph, config)
        if (
            not (targets := {*start.next, *_jumps(input)} - self._repeats.repeatable)
            and not start.next
        ):
            return
        saver = getattr(graph, "checkpointer", None)  # a remote graph has none
        thread = {"configurable": {"thread_id": config["configurable"]["thread_id"]}}
        saved = (yield Call(saver, "list", thread)) if saver else []
        self._waited = set(_waited(saved))
        self._inner.recall(saved)
        yield from _check_jumps(graph, start, targets, self._has_asked)
        resume = getattr(input, "resume", None)
        yield from self._check(graph, start, saved, resume, is_handed=False)
        for checkpoint, id, node in self._starting if saver else ():
            # A checkpointer keeps the first of two such writes, so only one process goes on.
            yield Call(saver, "put_writes", checkpoint, [(_STARTED, mark := str(uuid4()))], id)
            writes = (yield Call(saver, "get_tuple", checkpoint)).pending_writes
            if any(write[0] == id and write[2] != mark for write in writes):
                refuse(node)

    def _check(
        self, graph: Any, start: StateSnapshot, saved: list[Any], resume: Any, *, is_handed: bool
    ) -> Reading[None]:
        state = yield from _before_updates(graph, start)
        is_past = all(task.result is not None for task in state.tasks)
        steps = yield from _steps_before(graph, state)
        if follows_ask := any(self._has_asked(task) for tasks in steps for task in tasks):
            is_handed, self._repeats.handed[_namespace(state.config)] = True, -1
            since = self._repeats.since[_namespace(state.config)]
            for tasks in takewhile(lambda tasks: not any(map(self._has_asked, tasks)), steps):
                since.ran |= {t.name: -1 for t in tasks if self._repeats.may_act(t.name, t.result)}
            self._recall(self._repeats.fanouts[_namespace(state.config)], steps)
        just_ran = {"*", *(task.name for tasks in steps[:1] for task in tasks)}
        for task in state.tasks:
            if task.name not in start.next or task.name in self._repeats.repeatable:
                continue
            if task.result is None and _is_handed_back(task, state, saved, self._has_asked):
                refuse(task.name)
            if task.result is None and isinstance(task.state, StateSnapshot) and task.state.next:
                yield from self._check(graph, task.state, saved, resume, is_handed=is_handed)
            elif _questions(task):
                has_run = task.error or is_past
                if is_handed and has_run and not self._asks_again(task):
                    refuse(task.name)
            elif is_past:
                if follows_ask:
                    refuse(task.name)
            elif is_handed:
                # With no error and no reason to have stopped, its process was killed.
                at_breakpoint = {"*", task.name} & self._before or just_ran & self._after
                if task.error or not (task.interrupts or at_breakpoint):
                    refuse(task.name)
                self._go_past_stop(task, state, saved, resume)

    def _has_asked(self, task: PregelTask) -> bool:
        return _was_interrupted_by_ask(task) or not self._waited.isdisjoint((task.id, task.name))

    def _asks_again(self, task: PregelTask) -> bool:
        """A node that only calls a gated tool on its way may still act on an earlier yes."""
        has_tool_calls = any(each["caller"] for each in _questions(task))
        return has_tool_calls or self._has_asked(task)

    def _recall(self, fanout: Fanout, steps: list[tuple[PregelTask, ...]]) -> None:
        for task in (task for tasks in reversed(steps) for task in tasks):
            if self._has_asked(task) or task.name in self._repeats.reviewing:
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
            refuse(task.name)
        if not stops or _answers(resume, stops):
            self._starting.append((state.config, id, task.name))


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
                refuse(task.name)
        follows_ask = follows_ask or any(map(has_asked, tasks))


def _before_updates(graph: Any, state: StateSnapshot) -> Reading[StateSnapshot]:
    while _source(state) in ("update", "fork") and state.parent_config:
        state = yield _read(graph, state.parent_config)
    return state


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


def _source(state: StateSnapshot) -> str | None:
    return (state.metadata or {}).get("source")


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
