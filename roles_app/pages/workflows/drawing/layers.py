"""A layered layout, by Sugiyama's method, for any directed graph.

Links that close a cycle are turned round, and a link that spans layers gets a waypoint in each, so
that none passes through a box. "Across" runs along a layer, and "down" from layer to layer.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from statistics import fmean, median
from typing import NamedTuple

Point = tuple[float, float]  # across, down
Pair = tuple[str, str]

BOX_GAP = 22
LINE_GAP = 12
PORT_GAP = 18
_SWEEPS = 8


class Layout(NamedTuple):
    corners: dict[str, Point]
    routes: dict[Pair, list[Point]]  # from source to target: straight within a layer, then a bend
    size: Point


def flow_order(nodes: Sequence[str], links: Iterable[Pair]) -> list[str]:
    """Each node before those it leads to, and near them. A cycle starts at its first node."""
    after: dict[str, list[str]] = {node: [] for node in nodes}
    for source, target in links:
        after[source].append(target)
    rank = {node: number for number, node in enumerate(_search(nodes, after))}
    onward = {node: [n for n in after[node] if rank[n] > rank[node]] for node in nodes}
    entered = {target for targets in onward.values() for target in targets}
    # What is searched later comes earlier.
    return _search([node for node in reversed(nodes) if node not in entered], onward)


def _search(starts: Iterable[str], after: Mapping[str, list[str]]) -> list[str]:
    """Depth first, in reverse order of finishing."""
    seen, order = set(), []
    for start in starts:
        stack = [] if start in seen else [(start, reversed(after[start]))]
        seen.add(start)
        while stack:
            if (following := next((n for n in stack[-1][1] if n not in seen), None)) is None:
                order.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((following, reversed(after[following])))
    return order[::-1]


def lay_out(sizes: Mapping[str, Point], links: Sequence[Pair], *, layer_gap: float) -> Layout:
    grid = _Grid(sizes, [link for link in links if link[0] != link[1]])
    grid.untangle()
    grid.straighten()
    return grid.finish(layer_gap)


class _Grid:
    def __init__(self, sizes: Mapping[str, Point], links: Sequence[Pair]) -> None:
        self.sizes = sizes
        order = flow_order(list(sizes), links)
        rank = {node: number for number, node in enumerate(order)}
        downward = {(a, b): (a, b) if rank[a] < rank[b] else (b, a) for a, b in links}
        self.level: dict[Hashable, int] = dict(_levels(order, downward.values()).items())
        self.layers: list[list[Hashable]] = [[] for _ in range(max(self.level.values()) + 1)]
        for node in order:
            self.layers[self.level[node]].append(node)
        self.above: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.below: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.chains: dict[Pair, list[Hashable]] = {}
        for link, (top, bottom) in downward.items():
            between = range(self.level[top] + 1, self.level[bottom])
            for level in between:
                self.level[link, level] = level
                self.layers[level].append((link, level))
            self.chains[link] = [top, *((link, level) for level in between), bottom]
            for upper, lower in pairwise(self.chains[link]):
                self.below[upper].append(lower)
                self.above[lower].append(upper)
        self.across: dict[Hashable, float] = {}

    def _size(self, node: Hashable) -> Point:
        return self.sizes[node] if isinstance(node, str) else (0, 0)

    def _sweeps(self) -> Iterable[tuple[list[list[Hashable]], dict[Hashable, list[Hashable]]]]:
        for _ in range(_SWEEPS // 2):
            yield self.layers, self.above
            yield self.layers[::-1], self.below

    def untangle(self) -> None:
        """Sorts each layer by where its neighbours are, and keeps the order that crosses least."""
        place: dict[Hashable, float] = {n: at for row in self.layers for at, n in enumerate(row)}
        best, fewest = [list(layer) for layer in self.layers], self._crossings(place)
        for layers, neighbours in self._sweeps():
            if fewest == 0:
                break
            for layer in layers:
                pulls = {n: fmean([place[m] for m in neighbours[n]] or [place[n]]) for n in layer}
                layer.sort(key=pulls.__getitem__)
                place.update((node, at) for at, node in enumerate(layer))
            if (crossings := self._crossings(place)) < fewest:
                best, fewest = [list(layer) for layer in self.layers], crossings
        self.layers = best

    def _crossings(self, place: Mapping[Hashable, float]) -> int:
        count = 0
        for layer in self.layers:
            ends: list[float] = []
            for node in layer:
                for end in sorted(place[lower] for lower in self.below[node]):
                    count += len(ends) - bisect_right(ends, end)
                    insort(ends, end)
        return count

    def straighten(self) -> None:
        for layer in self.layers:
            self._place(layer, [0] * len(layer))
        for layers, neighbours in self._sweeps():
            for layer in layers:
                near = (
                    [self.across[other] for other in neighbours[node] or [node]] for node in layer
                )
                self._place(layer, [median(places) for places in near])

    def _place(self, layer: list[Hashable], wanted: Sequence[float]) -> None:
        """As near to `wanted` as order and spacing allow, by pooling neighbours that collide."""
        gaps = (
            (self._size(a)[0] + self._size(b)[0]) / 2
            + (BOX_GAP if isinstance(a, str) or isinstance(b, str) else LINE_GAP)
            for a, b in pairwise(layer)
        )
        offsets = list(accumulate(gaps, initial=0.0))
        pools: list[tuple[float, int]] = []
        for wish, offset in zip(wanted, offsets, strict=False):
            total, count = wish - offset, 1
            while pools and pools[-1][0] / pools[-1][1] > total / count:
                more, others = pools.pop()
                total, count = total + more, count + others
            pools.append((total, count))
        shifts = (total / count for total, count in pools for _ in range(count))
        for node, offset, shift in zip(layer, offsets, shifts, strict=False):
            self.across[node] = offset + shift

    def finish(self, layer_gap: float) -> Layout:
        left = min(at - self._size(node)[0] / 2 for node, at in self.across.items())
        self.across = {node: at - left for node, at in self.across.items()}
        depths = [max((self._size(node)[1] for node in row), default=0) for row in self.layers]
        tops = list(accumulate((depth + layer_gap for depth in depths), initial=0.0))
        corners = {}
        for id, (breadth, depth) in self.sizes.items():
            level = self.level[id]
            corners[id] = self.across[id] - breadth / 2, tops[level] + (depths[level] - depth) / 2
        exits, entries = self._ports(0, 1), self._ports(-1, -2)
        routes = {}
        for link, chain in self.chains.items():
            top, bottom = str(chain[0]), str(chain[-1])
            places = [exits[link], *(self.across[node] for node in chain[1:-1]), entries[link]]
            points = [
                (at, tops[level] + down)
                for level, at in enumerate(places, self.level[top])
                for down in (0, depths[level])
            ]
            points[0] = exits[link], corners[top][1] + self.sizes[top][1]
            points[-1] = entries[link], corners[bottom][1]
            routes[link] = points if top == link[0] else points[::-1]
        right = max(at + self._size(node)[0] / 2 for node, at in self.across.items())
        return Layout(corners, routes, (right, tops[-1] - layer_gap))

    def _ports(self, end: int, neighbour: int) -> dict[Pair, float]:
        """Spreads the links at one side of each box, in the order in which they head off."""
        at_box = defaultdict(list)
        for link, chain in self.chains.items():
            at_box[chain[end]].append((self.across[chain[neighbour]], link))
        ports = {}
        for box, links in at_box.items():
            gap = min(PORT_GAP, self._size(box)[0] * 0.7 / len(links))
            for number, (_, link) in enumerate(sorted(links)):
                ports[link] = self.across[box] + (number - (len(links) - 1) / 2) * gap
        return ports


def _levels(order: Sequence[str], links: Iterable[Pair]) -> dict[str, int]:
    below: dict[str, list[str]] = {node: [] for node in order}
    for top, bottom in links:
        below[top].append(bottom)
    level = dict.fromkeys(order, 0)
    for node in order:
        for lower in below[node]:
            level[lower] = max(level[lower], level[node] + 1)
    # A start sits just above what it leads to, and not at the very top.
    for node in order:
        if level[node] == 0 and below[node]:
            level[node] = min(level[lower] for lower in below[node]) - 1
    return level
