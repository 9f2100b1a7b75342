"""What a tool call touches and does, from the call and from the spec's `tools`."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from roles_app.gate.requests import ToolCall
from roles_app.spec import Spec
from roles_app.spec.model.tools import glob_matches, is_edit_tool

MOST_DECODINGS = 4
_FILE_URL = re.compile("^file:(//[^/]*)?", re.IGNORECASE)


class Access(NamedTuple):
    tool: str
    edits: bool  # it is one of the tools that a rule for `Write` covers
    run_id: str | None
    reads: Sequence[str]
    writes: Sequence[str]
    targets_known: bool  # false where neither the call nor the spec says what it touches
    operations: tuple[str, ...] | None  # None where neither says
    verb: str | None  # read or write, where the spec or the targets tell


def access_of(spec: Spec, call: ToolCall) -> Access:
    """A call may name some of its tool's targets or operations, but not shed them all."""
    tool = spec.tool(call.tool)
    reads, writes = call.reads or [], call.writes or []
    known = call.reads is not None or call.writes is not None
    operations = tool.operations if tool else None
    # A stray space or an invisible character would slip past a pattern, so it names nothing.
    if (named := call.operation) and named.isprintable() and named == named.strip():
        operations = (named,) if named in (operations or ()) else (named, *(operations or ()))
    if tool and tool.targets is not None:
        known = True
        if tool.writes and set(writes).isdisjoint(tool.targets):
            writes = [*tool.targets, *writes]
        elif not tool.writes and set(reads).isdisjoint(tool.targets):
            reads = [*tool.targets, *reads]
    verb = "read" if reads or tool else None
    if writes or (tool and tool.writes):
        verb = "write"
    edits = is_edit_tool(call.tool, forbids=True)
    return Access(call.tool, edits, call.run_id, reads, writes, known, operations, verb)


def _resolved(target: str) -> str:
    """A target may be a path, and `docs/../keys` is then `keys`."""
    return posixpath.normpath(target.replace("\\", "/")).replace("//", "/")


def _readings(target: str) -> list[str]:
    """A tool may decode `%2e` as a dot, more than once, or not at all."""
    found = [target]
    while len(found) <= MOST_DECODINGS and (decoded := unquote(found[-1])) != found[-1]:
        found.append(decoded)
    return found


def is_within(pattern: str, target: str) -> bool:
    """For a pattern that grants or exempts. `..` must not lead out of it."""
    return glob_matches(pattern, target) and all(
        any(glob_matches(_resolved(own), _resolved(reading)) for own in _readings(pattern))
        for reading in _readings(target)
        if ".." in reading
    )


def may_be_within(pattern: str, target: str) -> bool:
    """For a pattern that restricts. A place covers all under it, and `a/*` covers `a` itself."""
    spellings = {target, _FILE_URL.sub("", target)}
    places = [_resolved(reading) for each in spellings for reading in _readings(each)]
    return glob_matches(pattern, target, forbids=True) or any(
        glob_matches(glob, place, forbids=True)
        for own in map(_resolved, _readings(pattern))
        for glob in (own, own.removesuffix("/*") or own, f"{own.rstrip('/')}/*")
        for place in places
    )
