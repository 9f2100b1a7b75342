"""Calls of a graph or its checkpointer, written once for blocking and async code."""

import asyncio
from collections.abc import AsyncIterable, Iterator
from typing import Any
from uuid import uuid4

from langchain_core.runnables import RunnableConfig


class Call:
    """LangGraph names each method's async twin with an `a` in front."""

    def __init__(self, owner: Any, method: str, *args: Any, **options: Any) -> None:
        self._owner, self._method, self._args, self._options = owner, method, args, options

    def run(self) -> Any:
        result = getattr(self._owner, self._method)(*self._args, **self._options)
        return list(result) if isinstance(result, Iterator) else result

    def start(self) -> None:
        """For blocking code, which may be holding the loop that an async checkpointer needs."""
        if is_in_event_loop():
            asyncio.get_running_loop().run_in_executor(None, self.run)
        else:
            self.run()

    async def arun(self) -> Any:
        result = getattr(self._owner, f"a{self._method}")(*self._args, **self._options)
        if isinstance(result, AsyncIterable):
            return [item async for item in result]
        return await result


def note(config: RunnableConfig, channel: str, value: Any) -> Call | None:
    """A node's write that no channel takes, to save beside the outermost graph's checkpoint."""
    settings = config["configurable"]
    saver, id = settings.get("__pregel_checkpointer"), settings.get("checkpoint_map", {}).get("")
    if not (saver and id):
        return None
    root = {"thread_id": settings["thread_id"], "checkpoint_ns": "", "checkpoint_id": id}
    return Call(saver, "put_writes", {"configurable": root}, [(channel, value)], str(uuid4()))


def is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
