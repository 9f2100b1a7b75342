"""Reading a spec for the commands that need neither Django nor a database."""

import json
import os
import re
from pathlib import Path

import click

from roles_app.spec import MAX_BYTES, Report, load

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CALENDAR_FILE = re.compile(
    rb"""(?P<key>\bicalendar["']?: +)(["']?)(?P<name>[^"'\n,{}#]{1,200}\.(?i:ics))\2"""
)


def report_on(file: Path) -> Report:
    limit = os.environ.get("HANDRAIL_MAX_BODY_BYTES", "").strip() or str(MAX_BYTES)
    if not limit.isdecimal():
        raise click.ClickException(f"HANDRAIL_MAX_BODY_BYTES must be a whole number, not {limit}.")
    with file.open("rb") as stream:
        data = _with_calendars(stream.read(int(limit) + 1), file.parent, int(limit))
    return load(data, name=file.stem, max_bytes=int(limit))


def _with_calendars(spec: bytes, folder: Path, limit: int) -> bytes:
    """Puts each holiday file's text in place of its name, so that the stored spec is whole."""

    def text_of(found: re.Match[bytes]) -> bytes:
        try:
            with (folder / found["name"].decode()).open(encoding="utf-8-sig") as stream:
                return found["key"] + json.dumps(stream.read(limit), ensure_ascii=False).encode()
        except (OSError, ValueError):
            return found[0]  # `check` then says that it was not read

    return _CALENDAR_FILE.sub(text_of, spec)


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
