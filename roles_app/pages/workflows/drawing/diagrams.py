"""Boxes and links as drawings, each small enough to read and to print on one page."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from handoffs.pages.text import plain
from roles_app.pages.workflows.drawing.layers import Layout, Point, flow_order, lay_out

MOST_BOXES = 24
PART = 12  # boxes, where a graph has more than the most
MOST_NEIGHBOURS = 6
WIDEST = 1000
WIDTH = 212
MARGIN = 6
PADDING = 12
ARROW = 7
# For each sort of line: its height, how many letters fit on it, and how many lines it may take.
_TEXT = {"kicker": (16, 33, 1), "title": (18, 26, 2), "note": (15, 33, 2)}


class Node(NamedTuple):
    id: str
    shape: str  # a class in roles.css
    kicker: str
    title: str
    note: str = ""


class Link(NamedTuple):
    source: str
    target: str
    dashed: bool = False


class Line(NamedTuple):
    style: str
    text: str
    x: int
    y: int


class Box(NamedTuple):
    node: Node
    x: int
    y: int
    width: int
    height: int
    lines: list[Line]


class Stroke(NamedTuple):
    path: str
    head: str
    dashed: bool


class Drawing(NamedTuple):
    part: int | None  # where a graph had to be cut up
    width: int
    height: int
    boxes: list[Box]
    strokes: list[Stroke]


def draw(nodes: Sequence[Node], links: Sequence[Link]) -> list[Drawing]:
    by_id = {node.id: node for node in nodes}
    touching: dict[str, list[Link]] = {id: [] for id in by_id}
    for link in {link[:2]: link for link in links if link.source != link.target}.values():
        touching[link.source].append(link)
        touching[link.target].append(link)
    drawings, part_of = [], dict[str, int]()
    for group in _connected(touching):
        own = [link for id in group for link in touching[id] if link.source == id]
        if len(group) <= MOST_BOXES:
            drawings.append(_drawing([by_id[id] for id in group], own))
            continue
        order = flow_order(group, (link[:2] for link in own))
        parts = [order[at : at + PART] for at in range(0, len(order), PART)]
        for number, part in enumerate(parts, max(part_of.values(), default=0) + 1):
            part_of |= dict.fromkeys(part, number)
        for part in parts:
            near = list(dict.fromkeys(link for id in part for link in touching[id]))
            drawings.append(_drawing(*_cut_out(part, near, by_id, part_of), part_of[part[0]]))
    return drawings


def _connected(touching: dict[str, list[Link]]) -> Iterator[list[str]]:
    rank, seen = {id: number for number, id in enumerate(touching)}, set()
    for start in touching:
        if start in seen:
            continue
        group = [start]
        seen.add(start)
        for id in group:
            found = {end for link in touching[id] for end in link[:2]} - seen
            seen |= found
            group += found
        yield sorted(group, key=rank.__getitem__)


def _cut_out(
    part: list[str], links: list[Link], by_id: dict[str, Node], part_of: dict[str, int]
) -> tuple[list[Node], list[Link]]:
    """A part, with a stand-in for each neighbour in another part, or one for them all."""
    outside = Counter(end for link in links for end in link[:2] if end not in part)
    named = [id for id, _ in outside.most_common(MOST_NEIGHBOURS)]
    nodes = [by_id[id] for id in part]
    nodes += [Node(id, "elsewhere", f"In part {part_of[id]}", by_id[id].title) for id in named]
    if rest := len(outside) - len(named):
        nodes.append(Node("", "elsewhere", "In other parts", f"{rest:,} more"))
    shown = {node.id for node in nodes}
    merged = {
        (source if source in shown else "", target if target in shown else ""): dashed
        for source, target, dashed in links
    }
    return nodes, [Link(*ends, dashed) for ends, dashed in merged.items()]


def _lines(node: Node) -> Iterator[tuple[str, str]]:
    for style, (_, room, most) in _TEXT.items():
        text = plain(getattr(node, style)[:200])
        # Capitals are wider than the usual letter, and an ideograph is as wide as two.
        extra = sum(1 if east_asian_width(c) in "WF" else 0.3 * c.isupper() for c in text)
        fitting = int(room * len(text) / (len(text) + extra)) if text else room
        for line in textwrap.wrap(text, fitting, max_lines=most, placeholder="…"):
            yield style, line


def _drawing(nodes: list[Node], links: list[Link], part: int | None = None) -> Drawing:
    lines = {node.id: list(_lines(node)) for node in nodes}
    heights = {id: 18 + sum(_TEXT[style][0] for style, _ in own) for id, own in lines.items()}
    pairs = [link[:2] for link in links]
    layout = lay_out({id: (WIDTH, h) for id, h in heights.items()}, pairs, layer_gap=40)
    sideways = False
    if layout.size[0] > WIDEST:
        other = lay_out({id: (h, WIDTH) for id, h in heights.items()}, pairs, layer_gap=70)
        if sideways := other.size[1] < layout.size[0]:
            layout = other
    placed = _on_the_page(layout, sideways)
    boxes = []
    for node in nodes:
        x, y = map(round, placed.corners[node.id])
        set_lines, baseline = [], y + 5
        for style, text in lines[node.id]:
            baseline += _TEXT[style][0]
            set_lines.append(Line(style, text, x + PADDING, baseline))
        boxes.append(Box(node, x, y, WIDTH, heights[node.id], set_lines))
    strokes = [_stroke(placed.routes[link[:2]], link.dashed, sideways) for link in links]
    width, height = (round(length + MARGIN) for length in placed.size)
    return Drawing(part, width, height, boxes, strokes)


def _on_the_page(layout: Layout, sideways: bool) -> Layout:
    def moved(point: Point) -> Point:
        x, y = point[::-1] if sideways else point
        return x + MARGIN, y + MARGIN

    return Layout(
        {id: moved(corner) for id, corner in layout.corners.items()},
        {link: [moved(point) for point in route] for link, route in layout.routes.items()},
        moved(layout.size),
    )


def _stroke(route: list[Point], dashed: bool, sideways: bool) -> Stroke:
    (x, y), axis = route[-1], 0 if sideways else 1
    back = ARROW if route[0][axis] > route[-1][axis] else -ARROW
    base = (x + back, y) if sideways else (x, y + back)
    # The line stops at the foot of its head, and has straightened by then.
    before = max(route[-2], base, key=lambda point: point[axis] * back)
    commands = [f"M{_at(route[0])}"]
    for number, ((x1, y1), (x2, y2)) in enumerate(pairwise([*route[:-2], before, base])):
        mid_x, mid_y = (x1 + x2) / 2, (y1 + y2) / 2
        handles = ((mid_x, y1), (mid_x, y2)) if sideways else ((x1, mid_y), (x2, mid_y))
        commands.append(f"C{_at(*handles, (x2, y2))}" if number % 2 else f"L{_at((x2, y2))}")
    wings = (
        ((base[0], y - 4), (base[0], y + 4)) if sideways else ((x - 4, base[1]), (x + 4, base[1]))
    )
    return Stroke("".join(commands), _at((x, y), *wings), dashed)


def _at(*points: Point) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
