"""Keeping the tasks and subgraphs of a node or tool to the approval that they began under.

A node or tool that runs again asks again. But LangGraph carries its subgraphs on from their
checkpoints and gives its tasks' saved results, whatever they are called with this time. It knows a
node's subgraphs only by their order, so after a no the next one to start takes that one's place.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from handrail import values
from handrail.errors import HandrailError
from handrail.langgraph.checkpoints import note

INNER_WORK = "__handrail_inner_work"  # a run's `InnerWork` in its config, and its notes' channel


class InnerWork:
    """A place is a node's namespace and a tool call's id. Each approval there has a digest."""

    def __init__(self) -> None:
        self.approved: set[str] = set()  # the namespaces in which a person's approval was used
        self._began_under: dict[str, list[str]] = {}  # by place, and by node and subgraph
        self._given: dict[Hashable, list[str]] = defaultdict(list)  # by place and run of its node
        self._unsaved: dict[str, dict[str, tuple[RunnableConfig, list[str]]]] = defaultdict(dict)
        self._yeses: dict[str, tuple[RunnableConfig, list[str]]] = {}  # by place: people's only
        self._going: set[str] = set()  # the subgraphs that have been let start or go on

    def start_again(self) -> None:
        """The graph is about to be resumed, which runs its waiting nodes from their top."""
        self._yeses.clear()
        self._going.clear()

    def recall(self, saved: Iterable[Any]) -> None:
        for _, channel, value in (write for each in saved for write in each.pending_writes or ()):
            if channel == INNER_WORK:
                self._keep(*value)

    def answered(self, config: RunnableConfig, caller: str | None) -> list[str]:
        """Notes that the place has had an answer, and gives the list of its people's yeses."""
        place = f"{config['configurable']['checkpoint_ns']} {caller}"
        return self._yeses.setdefault(place, (config, []))[1]

    def admit(self, config: RunnableConfig, caller: str | None, allowed: Any, is_yes: bool) -> None:
        settings = config["configurable"]
        namespace = settings["checkpoint_ns"]
        place = f"{namespace} {caller}"
        # A retry keeps this counter, and so gets new subgraphs. A node that is resumed does not.
        given = self._given[place, settings["__pregel_scratchpad"].subgraph_counter]
        digests = [*given, hashlib.sha256(values.dumps(allowed).encode()).hexdigest()]
        earlier = self._began_under.get(place, ())
        if any(new != old for new, old in zip(digests, earlier, strict=False)):
            raise HandrailError(
                "A task or subgraph began here with other approved values, and LangGraph would"
                " carry on with those. Start again with a new input."
            )
        given[:] = digests
        self._unsaved[namespace][place] = config, digests
        self.answered(config, caller).extend(digests[-1:] if is_yes else ())

    def begin(self, namespace: str) -> None:
        """A task or subgraph is starting in this node."""
        for place, (config, digests) in self._unsaved.pop(namespace, {}).items():
            self._keep(place, digests)
            if saving := note(config, INNER_WORK, [place, digests]):
                saving.start()

    def carry_on(self, namespace: str, callers: Sequence[str | None], subgraph: str) -> None:
        """A node of a subgraph is starting, which `callers` run inside the node at `namespace`."""
        key = f"{namespace} {subgraph}"
        answers = list(filter(None, (self._yeses.get(f"{namespace} {each}") for each in callers)))
        yeses = [digest for _, digests in answers for digest in digests]
        earlier = self._began_under.get(key)
        if key not in self._going and earlier not in (None, yeses):
            raise HandrailError(
                "A subgraph began here under other approvals than its caller has now, and"
                " LangGraph would carry on with the old values. Start again with a new input."
            )
        self._going.add(key)
        if answers and earlier != yeses:
            self._keep(key, yeses)
            if saving := note(answers[0][0], INNER_WORK, [key, yeses]):
                saving.start()

    def _keep(self, place: str, digests: list[str]) -> None:
        self._began_under[place] = max(self._began_under.get(place, []), digests, key=len)


def admit(
    allowed: Any, caller: str | None, given: RunnableConfig | None = None, *, is_yes: bool = True
) -> None:
    """Raises if what is allowed now is not what the node's saved work began with."""
    config = ensure_config(given)
    settings = config["configurable"]
    if (work := settings.get(INNER_WORK)) and "__pregel_scratchpad" in settings:
        work.admit(config, caller, allowed, is_yes)


def note_no_approval(caller: str | None) -> None:
    """The answer was a no, or needed no person. What starts now may not go on under a later yes."""
    config = ensure_config()
    if work := config["configurable"].get(INNER_WORK):
        work.answered(config, caller)


def note_approval(given: RunnableConfig | None = None) -> None:
    """A person's approval is being used, so what the node starts from here on may not retry."""
    settings = ensure_config(given)["configurable"]
    if work := settings.get(INNER_WORK):
        work.approved.add(settings["checkpoint_ns"])
