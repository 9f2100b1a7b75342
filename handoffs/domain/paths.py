"""Dotted paths into a payload, such as `items.0.price`. A backslash escapes a dot in a key."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

Path = tuple[str, ...]

MISSING: Any = object()

_TOKEN = re.compile(r"\\([.\\])|(\.)|(\\|[^.\\]+)")
_ROW = re.compile(r"0|[1-9][0-9]{0,8}")


def split(dotted: str) -> Path:
    if "\\" not in dotted:
        return tuple(dotted.split("."))
    keys: list[list[str]] = [[]]
    for escaped, dot, plain in _TOKEN.findall(dotted):
        if dot:
            keys.append([])
        else:
            keys[-1].append(escaped or plain)
    return tuple("".join(key) for key in keys)


def join(path: Iterable[str | int]) -> str:
    return ".".join(str(key).replace("\\", "\\\\").replace(".", "\\.") for key in path)


def children(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from ((str(row), item) for row, item in enumerate(value))


def get(value: Any, path: Path) -> Any:
    """The value at `path`, or MISSING."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key, MISSING)
        elif isinstance(value, list) and _ROW.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def is_row(value: Any, path: Path) -> bool:
    """Whether `path` ends in a list's row. An object's key can be made of digits too."""
    return bool(_ROW.fullmatch(path[-1])) and not isinstance(get(value, path[:-1]), dict)


def put(root: Any, path: Path, value: Any) -> bool:
    """Sets `path` in place, adding objects on the way. False where something is in the way."""
    for length, key in enumerate(path, 1):
        last = length == len(path)
        if isinstance(root, dict):
            if last:
                root[key] = value
            root = root.setdefault(key, {})
        elif get(root, (key,)) is MISSING:
            return False
        elif last:
            root[int(key)] = value
        else:
            root = root[int(key)]
    return True


def covers(pattern: Path, path: Path) -> bool:
    """Whether `path` is at or below `pattern`, in which `*` stands for any one key or row."""
    return len(path) >= len(pattern) and all(
        wanted in ("*", key) for wanted, key in zip(pattern, path, strict=False)
    )


def overlap(one: Path, other: Path) -> Path | None:
    """The pattern that covers just what both of these cover."""
    pairs = list(zip_longest(one, other, fillvalue="*"))
    if any(a != b and "*" not in (a, b) for a, b in pairs):
        return None
    return tuple(b if a == "*" else a for a, b in pairs)
