"""Holds the skills that an agent says it has against those that a role needs."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from packaging.version import InvalidVersion, Version

from roles_app.spec import Skill

# The `@` that starts a scoped name, as in `@acme/search`, is no separator.
_VERSIONED = re.compile(r"(.+)@([^@]*)")


def missing_skills(needed: Iterable[Skill], declared: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Each of `declared` is a comma-separated list of `name` or `name@version`."""
    versions: dict[str, list[str]] = {}
    for item in (part.strip() for listed in declared for part in listed.split(",")):
        name, version = match.groups() if (match := _VERSIONED.fullmatch(item)) else (item, "")
        versions.setdefault(name.strip().casefold(), []).append(version.strip())
    for skill in needed:
        held = versions.get(skill.name.casefold(), [])
        if any(_suffices(version, skill.min_version) for version in held):
            continue
        if not held:
            reason = "The agent does not declare it."
        elif held[0]:
            reason = f"The agent has {held[0]}, and the role needs {skill.min_version} or later."
        else:
            reason = f"The role needs {skill.min_version} or later. Send {skill.name}@VERSION."
        yield {
            "name": skill.name,
            "min_version": skill.min_version,
            "purpose": skill.purpose,
            "reason": reason,
        }


def _suffices(version: str, least: str) -> bool:
    """Versions that have no order, such as names, must be equal."""
    if not least or version == least:
        return True
    try:
        return Version(version[:100]) >= Version(least[:100])
    except InvalidVersion:
        return False
