"""Names and patterns of tools that miss the tool which their author meant."""

import re

from roles_app.spec.checks.common import NO_GLOB, Checker
from roles_app.spec.findings import Level
from roles_app.spec.model.roles import Role
from roles_app.spec.model.tools import glob_matches
from roles_app.spec.notation import is_glob

_REGEX_WILDCARD = re.compile(r"(?:\.|\\[wdS]|\[[^\]]*\](?=\+))[*+]\??")
_SEPARATOR = re.compile(r"[-_. ]")


def check_tool_name(checker: Checker, role: Role, pattern: str, line: int) -> None:
    """For a rule that restricts, since one that misses leaves its tool open."""
    listed = checker.spec.tools
    if pattern in listed or NO_GLOB.search(pattern):  # the second is reported elsewhere
        return
    known = [*listed, *(r.id for r in role.tool_rules if not is_glob(r.id) and r.id != pattern)]
    if is_glob(pattern) and any(glob_matches(pattern, name, forbids=True) for name in known):
        return
    if (glob := _REGEX_WILDCARD.sub("*", pattern)) != pattern:
        meant = any(glob_matches(glob, name, forbids=True) for name in known)
        # `github.*` is a sound glob where tools have names such as `github.merge`.
        may_be_sound = re.fullmatch(r"[\w.-]+\.\*", pattern) and not meant
        if not (may_be_sound and any("." in name for name in known)):
            message = (
                f"'{pattern}' is a glob, not a regular expression: only *, ? and [] are special. "
                f"Write {glob}, or list a tool that it matches under 'tools'."
            )
            checker.found.add("warning" if may_be_sound else "error", "bad-pattern", line, message)
    elif twin := next((name for name in known if _differs_in_separators(pattern, name)), None):
        level: Level = "error" if twin in listed and not is_glob(pattern) else "warning"
        message = (
            f"'{pattern}' does not match the tool '{twin}'. Spell it in the same way, or list "
            "the other tool under 'tools'."
        )
        checker.found.add(level, "unknown-tool", line, message)


def _differs_in_separators(pattern: str, name: str) -> bool:
    # In a glob they must stay, or `pay-*` would be taken to mean `payment`.
    same = "_" if is_glob(pattern) else ""
    plain = (_SEPARATOR.sub(same, text) for text in (pattern, name))
    return glob_matches(*plain, forbids=True) and not glob_matches(pattern, name, forbids=True)
