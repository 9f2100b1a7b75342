"""Keeping approvals out of LangGraph's cache, which would give one out many times."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langgraph.cache.base import BaseCache, FullKey, Namespace
from langgraph.pregel import Pregel


def caching_until(graph: Any, has_approval: Callable[[], bool]) -> Any:
    """The graph, with a cache that stores nothing more once the run has had an approval."""
    if not isinstance(graph, Pregel) or graph.cache is None:
        return graph
    return graph.copy({"cache": _Cache(graph.cache, has_approval)})


class _Cache(BaseCache[Any]):
    def __init__(self, cache: BaseCache[Any], has_approval: Callable[[], bool]) -> None:
        super().__init__(serde=cache.serde)
        self._cache, self._has_approval = cache, has_approval

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        return self._cache.get(keys)

    async def aget(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        return await self._cache.aget(keys)

    def set(self, pairs: Mapping[FullKey, tuple[Any, int | None]]) -> None:
        if not self._has_approval():
            self._cache.set(pairs)

    async def aset(self, pairs: Mapping[FullKey, tuple[Any, int | None]]) -> None:
        if not self._has_approval():
            await self._cache.aset(pairs)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        self._cache.clear(namespaces)

    async def aclear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        await self._cache.aclear(namespaces)
