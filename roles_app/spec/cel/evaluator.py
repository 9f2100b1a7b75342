"""Turns a syntax tree into nested Python functions, each of which takes the evaluation's Scope."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from roles_app.spec.cel import library, patterns, sizes, values
from roles_app.spec.cel.bands import BANDS, band_values, tested
from roles_app.spec.cel.tree import MACROS, Node
from roles_app.spec.cel.values import Budget, Missing, Unknown, exact, mismatch, settle, truth

# The gate makes these two objects itself, so neither can be a list that was sent as an object.
_OBJECTS = (Node("name", "arguments"), Node("name", "facts"))
# No fact can stand for one of these, however it is spelt.
_GATES_OWN = ("arguments", "facts", "tool", "role")


class Scope(Budget):
    def __init__(self, names: Mapping[str, Any], work: int) -> None:
        super().__init__(work)
        self.names = names if type(names) is dict else dict(names)
        self.items: dict[str, Any] = {}  # the variables of the macros that are running
        # While sizes are compared again: each value to unwrap, and what it may wrap.
        self.unwrapping: Mapping[Node, sizes.Doubt] = {}
        self.with_fractions = False  # while a division is compared again, as one of decimals
        self._keys: dict[int, tuple[object, dict[Any, list[Any]]]] = {}

    def has(self, container: Any, key: Any) -> bool:
        """Some tools read a key in any letter case, so `Force` leaves `force` in doubt."""
        if type(container) is not dict or type(key) in (list, dict):
            raise mismatch("in", key, container)
        if type(key) is not str:
            return values.among(key, container, self)
        if len(container) <= 16 and _are_plain(key, container):  # the usual case, and quick
            found = key in container
            if [*map(str.lower, container)].count(key.lower()) == found:
                return found
        if id(container) not in self._keys:  # kept with it, so that its id is not used again
            self._keys[id(container)] = container, values.spellings(container, self)
        spellings = self._keys[id(container)][1]
        alike = spellings.get(values.spelling(key, self), ())
        if alike and alike != [key]:
            raise Unknown(f"is sent under a key that differs from '{key[:60]}' in case or spacing")
        if not alike and container and type(next(iter(container))) is not str:
            raise mismatch("in", key, next(iter(container)))
        return bool(alike)

    def get(self, container: Any, key: Any) -> Any:
        if type(container) is list and type(key) in values.NUMBERS:
            if key != int(key) or not 0 <= key < len(container):
                raise Missing("has no such row")
            return exact(container[int(key)], self)
        if type(container) is not dict or not self.has(container, key):
            raise Missing("is missing")
        return exact(container[key], self)


def _are_plain(key: str, keys: Collection[Any]) -> bool:
    """Whether they are short words that only letter case could make alike."""
    try:
        joined = key + "".join(keys) if sum(map(len, keys)) < 500 else ""
    except TypeError:
        return False
    return joined.isascii() and joined.isidentifier()


Step = Callable[[Scope], Any]


def build(tree: Node) -> Step:
    return _Builder(tree).step(tree, frozenset())


class _Builder:
    def __init__(self, tree: Node) -> None:
        self.tree, self.bands = tree, band_values(tree)

    def step(self, node: Node, variables: frozenset[str]) -> Step:
        if node.op == "literal" and not (type(node.value) is str and "\0" in node.value):
            return lambda scope: node.value
        inner = variables | {node.value} if node.op in MACROS else variables
        args = [self.step(arg, inner if row else variables) for row, arg in enumerate(node.args)]
        test = tested(node)
        if test and test[0] in self.bands and test[1] != (None,):
            row = node.args.index(test[0])
            args[row] = partial(_band, args[row], None in test[1])
        if value := sizes.measured(node):
            args[0] = partial(_unwrapped, args[0], value)
        run, label = _step(node, args, variables, self.tree), node.label
        if node.op == "call" and node.value in (*_ORDERS, "_==_", "_!=_", "@in"):
            measured = filter(None, map(sizes.measured, node.walk()))
            sent = (value for value in measured if value not in _OBJECTS)
            if doubtful := {value: sizes.doubt(value, node, self.tree) for value in sent}:
                run = partial(_either_size, run, doubtful)
            if any(part.op == "call" and part.value == "_/_" for part in node.walk()):
                run = partial(_either_quotient, run)

        def named(scope: Scope) -> Any:
            try:
                return run(scope)
            except Unknown as unknown:
                unknown.about = unknown.about or label
                raise

        return named


def _band(step: Step, or_null: bool, scope: Scope) -> Any:
    if (value := step(scope)) not in BANDS and not (or_null and value is None):
        raise Unknown(f"is not a confidence band. Send one of: {', '.join(BANDS)}")
    return value


def _unwrapped(step: Step, node: Node, scope: Scope) -> Any:
    if scope.unwrapping and node in scope.unwrapping:
        return sizes.unwrapped(step(scope), scope, scope.unwrapping[node])
    return step(scope)


def _either_size(compare: Step, doubtful: Mapping[Node, sizes.Doubt], scope: Scope) -> Any:
    answer = compare(scope)
    if scope.unwrapping:  # an outer comparison is being made again, and this is part of it
        return answer
    scope.unwrapping = doubtful
    try:
        if compare(scope) != answer:
            raise Unknown(sizes.WRAPPED)
    finally:
        scope.unwrapping = {}
    return answer


def _either_quotient(compare: Step, scope: Scope) -> Any:
    """CEL drops the remainder of whole numbers, so 29 / 10 would pass where 29.0 / 10.0 fails."""
    answer = compare(scope)
    if scope.with_fractions:
        return answer
    scope.with_fractions = True
    try:
        if compare(scope) != answer:
            raise Unknown("depends on a remainder. Divide decimals, as in double(a) / double(b)")
    finally:
        scope.with_fractions = False
    return answer


def _step(node: Node, args: list[Step], variables: frozenset[str], tree: Node) -> Step:
    key = node.value
    match node.op:
        case "literal":
            return partial(exact, key)
        case "name" if key in variables:
            return lambda scope: exact(scope.items[key], scope)
        case "name":
            return partial(_name, key)
        case "select":
            return lambda scope: scope.get(args[0](scope), key)
        case "has":
            return lambda scope: scope.has(args[0](scope), key)
        case "list":
            return lambda scope: [arg(scope) for arg in args]
        case "object":
            return partial(_object, args)
        case "all" | "exists" | "exists_one" | "map":
            size, is_object = sum(1 for _ in node.walk()), _shows_object(tree, node.args[0])
            return partial(_macro, node, args, size, is_object)
    if key in ("_&&_", "_||_"):
        return lambda scope: settle(key == "_||_", lambda arg: arg(scope), args)
    if key == "_?_:_":
        return lambda scope: args[1 if truth(args[0](scope)) else 2](scope)
    function = _function(node)
    if len(args) == 2:
        one, other = args
        return lambda scope: function(one(scope), other(scope), scope)
    return lambda scope: function(*[arg(scope) for arg in args], scope)


def _name(name: str, scope: Scope) -> Any:
    found = name in scope.names if name in _GATES_OWN else scope.has(scope.names, name)
    if not found:
        raise Missing("is missing")
    return exact(scope.names[name], scope)


def _object(args: list[Step], scope: Scope) -> dict[Any, Any]:
    keys = [key(scope) for key in args[::2]]
    if any(type(key) in (list, dict) for key in keys) or len({*keys}) < len(keys):
        raise Unknown("gives an object a key twice, or a key that is no text or number")
    return {key: value(scope) for key, value in zip(keys, args[1::2], strict=True)}


def _shows_object(tree: Node, value: Node) -> bool:
    """Whether the condition looks up keys in this value, or tests that it is a `map`."""
    is_map = {Node("call", "type", (value,)), Node("literal", values.TypeName("map"))}
    return (value in _OBJECTS or value.op == "object") or any(
        {*node.args} == is_map or (node.value == "_[_]" and node.args[:1] == (value,))
        for node in tree.walk()
    )


def _macro(node: Node, args: list[Step], size: int, is_object: bool, scope: Scope) -> Any:
    items, outer = args[0](scope), scope.items
    if type(items) not in (list, dict):
        raise mismatch(node.op, items)
    sought = node.op != "all"  # the answer of the test for which this macro searches

    def passes(item: Any) -> bool:
        scope.iterate(size)
        scope.items = {**outer, node.value: item}
        return truth(args[1](scope))

    try:
        answer: Any
        if node.op == "map":
            answer = [args[2](scope) for item in items if passes(item)]
        elif node.op == "exists_one":
            answer = sum(map(passes, items)) == 1
        elif (answer := settle(sought, passes, items)) is sought:
            return answer
        if not is_object:
            _require_no_list(items, lambda item: passes(item) is sought)
        return answer
    finally:
        scope.items = outer


def _require_no_list(items: Any, is_sought: Callable[[Any], bool]) -> None:
    """CEL searches an object's keys. If the match is among its values, a list was meant."""

    def answers() -> Iterator[bool]:
        for value in items.values() if type(items) is dict else ():
            for item in (value, *value) if type(value) is list else (value,):
                with suppress(Unknown):
                    yield is_sought(item)

    if any(answers()):
        raise Unknown("is an object where a list is needed")


def _function(node: Node) -> Callable[..., Any]:
    """It takes the values of the arguments, and then the scope."""
    name, method = node.value, node.op == "method"
    if name in _ORDERS:
        return partial(values.ordered, name, _ORDERS[name])
    if name in ("contains", "startsWith", "endsWith"):
        return partial(values.holds_text, name)
    if name in ("indexOf", "lastIndexOf", "split", "replace"):
        return partial(_search, name)
    if name in ("_+_", "_-_", "_*_", "_/_"):
        return partial(_calculate, name)
    if name == "matches":
        return patterns.matcher() if node.args[1].op == "literal" else patterns.matches_sent
    if name == "@in":
        return partial(_in, node.args[1] in _OBJECTS or node.args[1].op == "object")
    return _FUNCTIONS.get(name) or (lambda *a: library.call(name, a[:-1], a[-1], method=method))


def _in(is_object: bool, value: Any, items: Any, scope: Scope) -> bool:
    if type(items) is list:
        return values.among(value, items, scope)
    found = scope.has(items, value)
    if not found and not is_object:
        _require_no_list(items, lambda item: values.among(value, [item], scope))
    return found


def _search(function: str, *args: Any) -> Any:
    """The functions that look for one text in another."""
    *given, scope = args
    text, part = given[:2]
    if type(text) is not str or type(part) is not str:
        raise mismatch(function, *given)
    scope.spend(len(text) * len(part) >> 10)
    count, wanted = text.count(part), values.fold(part, scope)
    if wanted and values.fold(text, scope).count(wanted) > count:
        raise values.near_miss(part)
    if function == "split":
        scope.spend(count)
    elif function == "replace" and type(given[2]) is str:
        scope.spend(count * len(given[2]) >> 6)
    return library.call(function, given, scope, method=True)


def _join(*args: Any) -> Any:
    *given, scope = args
    if type(given[0]) is list and type(given[-1]) is str:
        scope.spend(len(given[0]) * len(given[-1]) >> 6)
    return library.call("join", given, scope, method=True)


def _calculate(sign: str, one: Any, other: Any, scope: Scope) -> Any:
    if sign == "_+_" and type(one) is list and type(other) is list:
        scope.spend(len(one) + len(other) >> 4)
        return one + other
    if scope.with_fractions and type(one) in values.NUMBERS and type(other) in values.NUMBERS:
        has_remainder = sign == "_/_" and other and one % other
        if has_remainder or float in (type(one), type(other)):
            one, other = float(one), float(other)
    return library.call(sign, (one, other), scope)


def _size(value: Any, scope: Scope) -> int:
    if type(value) not in (str, bytes, list, dict):
        raise mismatch("size", value)
    return len(value)


_ORDERS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_==_": values.equal,
    "_!=_": lambda one, other, scope: not values.equal(one, other, scope),
    "!_": lambda value, scope: not truth(value),
    "_[_]": lambda container, key, scope: scope.get(container, key),
    "dyn": lambda value, scope: value,
    "join": _join,
    "size": _size,
    "sum": values.total,
    "type": lambda value, scope: values.TypeName(values.TYPE_NAMES[type(value)]),
}
