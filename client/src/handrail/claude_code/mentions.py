"""The files that a prompt names as `@path`. Claude Code reads them with no tool call."""

import os
import re

from handrail.wire import Json

_MENTION = re.compile(r'(?<![A-Za-z0-9])@(?=(?:"([^"]+)")?(\S{0,4096}))')


def mentioned_files(event: Json) -> list[str]:
    """Each file or folder that a mention could mean, with or without its lines and punctuation."""
    if event.get("hook_event_name") != "UserPromptSubmit":
        return []
    names = set()
    for quoted, rest in _MENTION.findall(event.get("prompt") or ""):
        for name in (quoted or rest, (quoted or rest).partition("#")[0]):
            names |= {name, name.strip(), re.sub(r"(?<=\w)\W+$", "", name, flags=re.ASCII)}
    folder = event.get("cwd") or ""
    paths = {os.path.abspath(os.path.join(folder, os.path.expanduser(n))) for n in names if n}
    return sorted(filter(os.path.exists, paths))
