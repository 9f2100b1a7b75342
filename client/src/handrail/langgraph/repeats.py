"""Stopping a graph from acting again on an approval that it keeps in its state.

A node that asks and then acts asks again when it runs again. A later node cannot: it only reads
what the first one wrote. Nor can the caller of a task or subgraph that asked, which gets the saved
result. A yes can be passed on in any form, so no such node is run a second time, unless it is named
as repeatable, whether for a retry or because the graph's own edges or `Send`s lead to it again.
`request_approval` uses nothing up, so what follows it is not restricted.

`resuming` fills this record from checkpoints, and `replays` from what runs.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, NoReturn

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import Command

from handrail.errors import HandrailError

ERROR_HANDLERS = ("__error_handler__", "__default_error_handler__")  # how their nodes' names start
# How the names of the nodes end that an agent's middleware adds to each of the model's turns.
_MODEL_HOOKS = (".before_model", ".after_model")


class SinceApproval:
    """A graph's nodes that have run on its last approval. LangGraph runs a loop as new steps."""

    def __init__(self) -> None:
        self.ran: dict[str, int] = {}  # by node: its step. `Fanout` counts the tasks of one step
        self._refused: str | None = None

    def check(self, node: str, step: int) -> None:
        if node.startswith(ERROR_HANDLERS):
            if self._refused:  # or the handler would catch the refusal, and go back for ever
                refuse(self._refused)
        elif step > self.ran.get(node, step):
            self._refused = node
            refuse(node)


class Fanout:
    """Lets `Send`s run one node of a graph as often as another has passed an item on."""

    def __init__(self) -> None:
        self.passed: Counter[str] = Counter()  # by node that asks: its yeses, and runs with no ask
        self.tasks: dict[str, dict[str, int]] = defaultdict(dict)  # by node and task: the step
        self._lock = threading.Lock()

    def check(self, node: str, task: str, step: int) -> None:
        with self._lock:
            others = [at for each, at in self.tasks[node].items() if each != task]
            if step in others and len(others) >= max(self.passed.values(), default=1):
                refuse(node)
            self.tasks[node][task] = step


class Repeats:
    """What has run since a yes, and which nodes may run again."""

    def __init__(
        self, repeatable: Collection[str], asking: Collection[str], reviewing: Collection[str]
    ) -> None:
        """`asking` names the nodes that run tools or ask, and `reviewing` only the latter."""
        self.asking, self.reviewing = asking, reviewing
        self.repeatable = {repeatable} if isinstance(repeatable, str) else set(repeatable)
        self.handed: dict[str, int] = {}  # by graph: the step that first passed on an approval
        self.since: dict[str, SinceApproval] = defaultdict(SinceApproval)  # by graph
        self.fanouts: dict[str, Fanout] = defaultdict(Fanout)  # by graph

    def may_act(self, node: str, outputs: Any) -> bool:
        """An agent's own loop does not: the model only proposes calls, and the gate sees them."""
        return not (node in self.asking or node.endswith(_MODEL_HOOKS) or _calls_tools(outputs))


def _calls_tools(output: Any) -> bool:
    if isinstance(output, list | tuple):
        is_chat = all(isinstance(each, BaseMessage) for each in output)
        return any(map(_calls_tools, output[-1:] if is_chat else output))
    if isinstance(output, Command):
        return _calls_tools(output.update)
    if isinstance(output, dict):
        return _calls_tools(output.get("messages"))
    return isinstance(output, AIMessage) and bool(output.tool_calls)


def refuse(node: str, cause: BaseException | None = None) -> NoReturn:
    raise HandrailError(
        f"'{node}' may have run before, after a yes, so the graph could act twice on one"
        " approval. Start from before the node that asks. To be rid of this check, ask with"
        " `request_approval`, and call `use_approval` where the graph acts. If running again from"
        f" here is safe, as it is for a node that does not act, say so: repeatable={[node]}."
    ) from cause
