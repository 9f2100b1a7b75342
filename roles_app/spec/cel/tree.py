"""A condition's syntax tree, read from the `cel.expr.ParsedExpr` that the library serializes.

The library has no other way to show its tree. The field numbers are those of CEL's syntax.proto.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from roles_app.spec.cel.values import TypeName, Unsigned

MACROS = ("all", "exists", "exists_one", "map")  # `filter` is a `map` of the item itself


class Node(NamedTuple):
    """`op` is a macro, or one of: literal, name, select, has, list, object, call, method."""

    op: str
    value: Any = None  # the literal, name, field, function or a macro's variable
    args: tuple["Node", ...] = ()  # for a macro: the list, the test and, in `map`, the result

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.args:
            yield from child.walk()

    @property
    def label(self) -> str:
        """The first value that it reads, as a dotted name."""
        if self.op == "name":
            return str(self.value)
        below = next((label for child in self.args if (label := child.label)), "")
        return f"{below}.{self.value}" if below and self.op in ("select", "has") else below

    @property
    def literals(self) -> tuple[Any, ...] | None:
        """Its values, where it is a literal or a list of nothing else."""
        members = self.args if self.op == "list" else (self,)
        return tuple(m.value for m in members) if all(m.op == "literal" for m in members) else None


def read_tree(serialized: bytes, names: Mapping[str, str]) -> Node:
    """`names` gives the author's name for each variable. Any other is the name of a type."""
    return _node(_fields(_fields(serialized)[2][0])[2][0], names)


def _node(data: bytes, names: Mapping[str, str]) -> Node:
    [(kind, [body])] = [item for item in _fields(data).items() if item[0] != 2]
    parts = _fields(body)

    def nodes(number: int, of: Mapping[int, list[Any]] = parts) -> tuple[Node, ...]:
        return tuple(_node(item, names) for item in of[number])

    if kind == 3:
        return Node("literal", _constant(parts))
    if kind == 4:
        name = parts[1][0].decode()
        return Node("name", names[name]) if name in names else Node("literal", TypeName(name))
    if kind == 5:
        return Node("has" if parts[3] else "select", parts[2][0].decode(), nodes(1))
    if kind == 6:
        return Node("method" if parts[1] else "call", parts[2][0].decode(), nodes(1) + nodes(3))
    if kind == 7:
        return Node("list", None, nodes(1))
    if kind == 8:
        entries = map(_fields, parts[2])
        return Node("object", None, sum((nodes(3, e) + nodes(4, e) for e in entries), ()))
    return _macro(names[parts[1][0].decode()], *nodes(2), *nodes(4), *nodes(6))


def _macro(variable: str, items: Node, start: Node, step: Node) -> Node:
    """The parser writes each macro out as a loop with a start and a step. This undoes that."""
    if type(start.value) is bool:  # result && test, or result || test
        return Node("all" if start.value else "exists", variable, (items, step.args[1]))
    if start.op == "literal":  # test ? result + 1 : result
        return Node("exists_one", variable, (items, step.args[0]))
    test = Node("literal", True)
    if step.value == "_?_:_":  # test ? result + [value] : result
        test, step = step.args[:2]
    return Node("map", variable, (items, test, step.args[1].args[0]))


def _constant(parts: Mapping[int, list[Any]]) -> Any:
    [(kind, [value])] = parts.items()
    match kind:
        case 1:
            return None
        case 2:
            return bool(value)
        case 3:
            return value - 2**64 if value >= 2**63 else value
        case 4:
            return Unsigned(value)
        case 5:
            return struct.unpack("<d", value)[0]
    return value.decode() if kind == 6 else value


def _fields(data: bytes) -> dict[int, list[Any]]:
    """One protobuf message, as the values of each field number."""
    fields: dict[int, list[Any]] = defaultdict(list)
    place = 0
    while place < len(data):
        tag, place = _varint(data, place)
        number, wire_type = divmod(tag, 8)
        value, place = (8, place) if wire_type == 1 else _varint(data, place)
        fields[number].append(data[place : place + value] if wire_type else value)
        place += value if wire_type else 0
    return fields


def _varint(data: bytes, place: int) -> tuple[int, int]:
    value = shift = 0
    while data[place] & 0x80:
        value |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
    return value | data[place] << shift, place + 1
