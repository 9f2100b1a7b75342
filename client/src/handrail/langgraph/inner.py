"""Keeping the tasks and subgraphs of a node or tool to the approval that they began under.

A node or tool that runs again asks again. But LangGraph carries its subgraphs on from their
checkpoints and gives its tasks' saved results, whatever they are called with this time.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable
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
        self._began_under: dict[str, list[str]] = {}  # by place
        self._given: dict[Hashable, list[str]] = defaultdict(list)  # by place and run of its node
        self._unsaved: dict[str, dict[str, tuple[RunnableConfig, list[str]]]] = defaultdict(dict)

    def recall(self, saved: Iterable[Any]) -> None:
        for _, channel, value in (write for each in saved for write in each.pending_writes or ()):
            if channel == INNER_WORK:
                self._keep(*value)

    def admit(self, config: RunnableConfig, caller: str | None, allowed: Any) -> None:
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

    def begin(self, namespace: str) -> None:
        """A task or subgraph is starting in this node."""
        for place, (config, digests) in self._unsaved.pop(namespace, {}).items():
            self._keep(place, digests)
            if saving := note(config, INNER_WORK, [place, digests]):
                saving.start()

    def _keep(self, place: str, digests: list[str]) -> None:
        self._began_under[place] = max(self._began_under.get(place, []), digests, key=len)


def admit(allowed: Any, caller: str | None, given: RunnableConfig | None = None) -> None:
    """Raises if what is allowed now is not what the node's saved work began with."""
    config = ensure_config(given)
    settings = config["configurable"]
    if (work := settings.get(INNER_WORK)) and "__pregel_scratchpad" in settings:
        work.admit(config, caller, allowed)


def note_approval(given: RunnableConfig | None = None) -> None:
    """A person's approval is being used, so what the node starts from here on may not retry."""
    settings = ensure_config(given)["configurable"]
    if work := settings.get(INNER_WORK):
        work.approved.add(settings["checkpoint_ns"])
