"""Calls of a graph or its checkpointer, written once for blocking and async code."""

from collections.abc import AsyncIterable, Iterator
from typing import Any


class Call:
    """LangGraph names each method's async twin with an `a` in front."""

    def __init__(self, owner: Any, method: str, *args: Any, **options: Any) -> None:
        self._owner, self._method, self._args, self._options = owner, method, args, options

    def run(self) -> Any:
        result = getattr(self._owner, self._method)(*self._args, **self._options)
        return list(result) if isinstance(result, Iterator) else result

    async def arun(self) -> Any:
        result = getattr(self._owner, f"a{self._method}")(*self._args, **self._options)
        if isinstance(result, AsyncIterable):
            return [item async for item in result]
        return await result
