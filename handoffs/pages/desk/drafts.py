"""A draft belongs to the values that it was typed against.

Controls are named by position, so a draft means something else once a colleague has changed the
list that it is in. A form therefore says which proposal it showed. What was typed over values that
are still the same is carried over. The rest is set aside: shown beside the new values, never sent.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from django.core import signing
from django.utils.safestring import SafeString

from handoffs.domain import jsontext, paths
from handoffs.domain.paths import MISSING, Path
from handoffs.pages.text import visible
from handoffs.pages.values.changes import MOST_CHANGES, Change, Changes, changes
from handoffs.pages.values.form import ValueForm, node_name
from handoffs.pages.values.nodes import path_label, token

Posted = Mapping[str, str]


def seal(value: Any, purpose: str) -> str:
    """For a hidden input. It comes back as it went, or not at all."""
    return signing.dumps(jsontext.dumps(value), salt=purpose, compress=True)


def unseal(text: str, purpose: str) -> Any:
    try:
        return jsontext.loads(signing.loads(text, salt=purpose))
    except signing.BadSignature:
        return None


def carry_over(
    posted: Posted, form: Callable[[Any, Posted], ValueForm], before: Any, now: Any
) -> tuple[Posted, list[Change]]:
    """What still applies to `now`, and what was set aside. With `now` MISSING, nothing applies."""
    old = form(before, posted)
    differing = dict(_differing(old, old.root.name, (), before, now))
    aside = _under(posted, differing)
    typed = form(before, aside).read()[0]
    # Where a colleague has made the same change, nothing is lost.
    lost = {
        name: path
        for name, path in differing.items()
        if not jsontext.same(paths.get(typed, path), paths.get(now, path))
    }
    rest = form(before, _under(aside, lost))
    rows = changes(before, rest.read()[0], list(rest.fields.values()), whole_rows=True).rows
    unread = form(before, aside)
    unread.read()
    rows += [
        Change(problem.field, "", visible(posted[name]))
        for name, problem in unread.problems.items()
        if posted.get(name)
    ]
    return {name: text for name, text in posted.items() if name not in aside}, rows


def _differing(
    form: ValueForm, name: str, path: Path, before: Any, now: Any
) -> Iterator[tuple[str, Path]]:
    """The values that differ, among those that the form mentions. A list is one value."""
    if jsontext.same(before, now):
        return
    if isinstance(before, dict) and isinstance(now, dict) and not form.posted.get(f"as:{name}"):
        for key in before | now:
            if token(key) in form.touched.get(name, ()):
                values = (before.get(key, MISSING), now.get(key, MISSING))
                yield from _differing(form, f"{name}.{token(key)}", (*path, key), *values)
    else:
        yield name, path


def _under(posted: Posted, names: Mapping[str, Path]) -> Posted:
    starts = tuple(f"{name}." for name in names)
    return {name: text for name, text in posted.items() if f"{node_name(name)}.".startswith(starts)}


def set_aside(posted: Posted, rows: list[Change]) -> Changes:
    """`rows`, after those that the form already carried."""
    earlier = unseal(posted.get("set_aside", ""), "set aside") or []
    rows = [*(Change(label, *map(SafeString, html)) for label, *html in earlier), *rows]
    return Changes(rows[:MOST_CHANGES], len(rows) > MOST_CHANGES)


def seal_set_aside(aside: Changes) -> str:
    # A SafeString is not plain text to the JSON encoder, and adding nothing makes it so.
    return seal([[text + "" for text in row] for row in aside.rows], "set aside")


def as_typed(posted: Posted) -> Changes:
    """For someone who can no longer see the request: only what they typed, and where."""
    rows = []
    for name, text in posted.items():
        prefix, *keys = node_name(name).split(".")
        if prefix in ("edits", "answers") and not name.startswith(("show:", "rows:", "as:")):
            shown = visible("Removed" if name.startswith("drop:") else text or "Empty")
            rows.append(Change(path_label(tuple(map(unquote, keys))), "", "", shown))
    return set_aside(posted, rows)
