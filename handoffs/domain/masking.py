"""Secrets that an agent has marked. The client sends asterisks, but another program may not."""

from collections.abc import Mapping
from typing import Any

from handoffs.domain import jsontext, paths

MASK = "**********"


def hidden(values: Any, evidence: Mapping[str, Any]) -> Any:
    """`values` with asterisks at each path that the evidence lists as `masked`."""
    secrets = [paths.split(name) for name in evidence.get("masked") or ()]
    if secrets := [path for path in secrets if paths.get(values, path) is not paths.MISSING]:
        values = jsontext.loads(jsontext.encode(values))
        for path in secrets:
            paths.put(values, path, MASK)
    return values
