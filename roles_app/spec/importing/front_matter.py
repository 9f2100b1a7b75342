"""The front matter of a Claude Code agent file.

Claude Code takes files that are not valid YAML, mostly for a colon in the description. So each
top-level key is read on its own, and one that is not YAML is kept as its text.
"""

import re
from typing import Any

from roles_app.spec import reader
from roles_app.spec.findings import Findings, Unreadable
from roles_app.spec.importing.draft import CannotImport

GRANTS = ("tools", "disallowedtools", "allowedtools")
READ = ("name", "description", *GRANTS)

NO_BREAK_SPACE = "\xa0"
_FENCE = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
_GRANT = re.compile(
    r"^[^\w#\n]*+(tools|disallowedTools)[^\S\n]*[:：=]", re.MULTILINE | re.IGNORECASE
)
_KEY = re.compile(r"""^["']?([A-Za-z_][\w -]{0,60}?)["']?[^\S\n]*:""", re.MULTILINE)


def split(text: str) -> tuple[dict[str, Any], str] | None:
    """The keys and the body, or None without front matter. Keys in READ are spelt as there."""
    parts = _FENCE.split(re.sub(r"\r\n?", "\n", text).lstrip(), maxsplit=2)
    if len(parts) == 1 or parts[0]:
        return None
    if len(parts) == 2:
        raise CannotImport("Its front matter never ends. Close it with a line of ---.")
    if re.search(r"[\x00-\x08\x0b-\x1f]", parts[1]):
        raise CannotImport("Its front matter holds a control character. Remove it.")
    found = Findings()
    try:
        whole = reader.read(parts[1], found, max_weight=2 * len(parts[1]))
    except Unreadable:
        whole = None
    pairs = whole.items() if isinstance(whole, dict) and not found.failed else _by_key(parts[1])
    values: dict[str, Any] = {}
    for written, value in pairs:
        key = re.sub(r"[-_ ]", "", written).lower()
        if key in values and key in (*GRANTS, "name"):
            raise CannotImport(f"'{written}' is set twice. Keep one of the two.")
        values.setdefault(key if key in READ else written, reader.plain(value))
    # Taking a misplaced `tools` for a missing one would grant every tool.
    for match in _GRANT.finditer(parts[1]):
        if match[1].lower() not in values:
            raise CannotImport(
                f"'{match[1]}' is indented or mistyped. Start a line with it and ':'."
            )
    return values, parts[2].strip()


def _by_key(text: str) -> list[tuple[str, Any]]:
    _, *parts = _KEY.split(text)
    pairs = []
    for key, written in zip(parts[::2], parts[1::2], strict=True):
        try:
            read = reader.read(
                f"value: {written.removeprefix(NO_BREAK_SPACE)}",
                Findings(),
                max_weight=2 * len(written) + 99,
            )
            pairs.append((key, read["value"]))
        except Unreadable:
            pairs.append((key, written.strip()))
    return pairs
