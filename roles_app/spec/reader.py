"""YAML or JSON text as plain values that remember their lines.

Values are built straight from libyaml's events. That is what lets this module apply YAML 1.2's
core schema whatever the file's directive says, keep every digit of a number, refuse duplicate
keys beside a merge, and weigh an alias before anything expands it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import yaml

from handoffs.domain.jsontext import MOST_DIGITS
from roles_app.spec.findings import Findings, Unreadable

MAX_DEPTH = 64

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,3})?"
)
_JSON_ESCAPE = re.compile(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
_ODD_SPACE = re.compile(r"(^[ -]*|:)[^\S \t]")
_TEXT_TAG = "tag:yaml.org,2002:str"
_TOO_DEEP = f"This is nested more than {MAX_DEPTH} levels deep. Flatten it."
_QUOTE = "Put the whole value in quotes if it holds ': ' or ' #', or starts with punctuation."
_IN_BRACES = "Inside braces, a comma ends a value, and a colon needs a space after it."


class Map(dict[str, Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str | int, int] = {}


class Seq(list[Any]):
    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str | int, int] = {}


def line_of(value: Any, path: Sequence[str | int] = ()) -> int:
    """The line of the deepest part of `path` that the file has."""
    line: int = getattr(value, "line", 1)
    for key in path:
        if not isinstance(value, Map | Seq) or key not in value.lines:
            break
        line, value = value.lines[key], value[key]  # type: ignore[index]
    return line


def plain(value: Any) -> Any:
    """A copy without the lines."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def decode(data: bytes, *, max_bytes: int) -> str:
    if len(data) > max_bytes:
        message = f"The file is over the limit of {max_bytes:,} bytes. Split the workflow."
        raise Unreadable("too-large", 1, message)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("encoding", line, "This is not UTF-8 text. Save it as UTF-8.") from None


def read(
    text: str, found: Findings, *, max_weight: float = float("inf"), bare_keys: bool = True
) -> Any:
    """Raises Unreadable. `max_weight` caps the characters of the values, aliases expanded.

    YAML reads `{amount: 5,000}` as 5, and a key `000` with no value. Where any key is allowed,
    nothing else would notice, so `bare_keys=False` refuses such a key inside braces.
    """
    if text.lstrip().startswith(("{", "[")):
        # JSON writes an emoji as two escapes, which YAML refuses one by one.
        text = _JSON_ESCAPE.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text)
    try:
        return _Builder(yaml.parse(text, yaml.CBaseLoader), found, max_weight, bare_keys).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        message = "This line holds a control character. Remove it, and save the file as UTF-8."
        raise Unreadable("encoding", line, message) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    lines = text.splitlines() or [""]
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may get there first
        return Unreadable("too-deep", line, _TOO_DEEP)
    cause, fix = error.problem, f"Check the indentation and the brackets. {_QUOTE}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        cause = f"{cause}, {error.context} that starts on line {error.context_mark.line + 1}"
    if re.match(r" *\t", lines[line - 1]):
        fix = "Indent with spaces, not tabs."
    elif lines[line - 1].startswith("```"):
        fix = "Remove the ``` lines of Markdown around it."
    elif odd := [n for n, row in enumerate(lines[:line], 1) if _ODD_SPACE.search(row)]:
        fix = f"Line {odd[-1]} has a no-break space. Type it again with ordinary spaces."
    return Unreadable("syntax", line, f"This is not valid YAML: {cause}. {fix}")


class _Anchored(NamedTuple):
    value: Any
    weight: int
    height: int


class _Builder:
    def __init__(
        self, events: Iterator[Any], found: Findings, max_weight: float, bare_keys: bool
    ) -> None:
        self.events = events
        self.found = found
        self.max_weight = max_weight
        self.bare_keys = bare_keys
        self.anchors: dict[str, _Anchored] = {}
        self.weight = 0
        self.deepest = 0

    def document(self) -> Any:
        root = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.node(event, 1)) is not None:
                if root is not None:
                    message = "A second document starts here. Keep one in each file."
                    raise Unreadable("syntax", _line(event), message)
                root = value
        return root

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        weight, deepest, self.deepest = self.weight, self.deepest, depth
        scalar = isinstance(event, yaml.ScalarEvent)
        self.grow(event, len(event.value) + 1 if scalar else 2, depth)
        if event.tag is not None and not (scalar and event.tag == _TEXT_TAG):
            message = f"YAML reads '{event.tag}' as a tag, and a spec has none. {_QUOTE}"
            raise Unreadable("syntax", _line(event), message)
        if scalar:
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(event, depth)
        else:
            value = self.mapping(event, depth)
        if event.anchor:
            self.anchors[event.anchor] = _Anchored(
                value, self.weight - weight, self.deepest - depth
            )
        self.deepest = max(deepest, self.deepest)
        return value

    def alias(self, event: Any, depth: int) -> Any:
        anchored = self.anchors.get(event.anchor)
        if anchored is None:
            message = f"No finished anchor '&{event.anchor}' comes before this alias. {_QUOTE}"
            raise Unreadable("syntax", _line(event), message)
        self.grow(event, anchored.weight, depth + anchored.height)
        return anchored.value

    def grow(self, event: Any, weight: int, depth: int) -> None:
        self.weight += weight
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise Unreadable("too-deep", _line(event), _TOO_DEEP)
        if self.weight > self.max_weight:
            message = "With its aliases written out, the file is too large. Use fewer aliases."
            raise Unreadable("too-large", _line(event), message)

    def sequence(self, start: Any, depth: int) -> Seq:
        items = Seq(_line(start))
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.lines[len(items)] = _line(event)
            items.append(self.node(event, depth + 1))
        return items

    def mapping(self, start: Any, depth: int) -> Map:
        items = Map(_line(start))
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            line = _line(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise Unreadable("syntax", line, f"A key must be plain text. {_QUOTE}")
            self.node(event, depth)
            key = event.value
            if key in items:
                message = f"'{key}' is already set on line {items.lines[key]}. Keep one of the two."
                self.found.error("duplicate-key", line, message)
            items.lines[key] = line
            items[key] = self.node(value := next(self.events), depth + 1)
            is_bare = items[key] is None and getattr(value, "value", None) == ""
            if is_bare and start.flow_style and not self.bare_keys:
                raise Unreadable("syntax", line, f"'{key}' has no value. {_IN_BRACES}")
        if "<<" in items:
            _merge(items)
        return items


def _merge(items: Map) -> None:
    line, merged = items.lines.pop("<<"), items.pop("<<")
    for source in merged if isinstance(merged, Seq) else [merged]:
        if not isinstance(source, Map):
            raise Unreadable("syntax", line, "'<<' merges mappings. Give it an alias of one.")
        for key, value in source.items():
            if key not in items:
                items[key], items.lines[key] = value, source.lines[key]


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or event.tag:
        if "\0" in text:
            raise Unreadable("encoding", _line(event), "This holds a NUL character. Remove it.")
        return text
    return plain_scalar(text)


def plain_scalar(text: str) -> Any:
    """What text without quotes means in YAML 1.2. A date or a time stays text."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text) if len(text) <= MOST_DIGITS // 2 else None
    if number is None:
        return text
    if number["whole"] or number["based"]:
        return int(text, 0 if number["based"] else 10)
    return Decimal(text)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
