"""Reading a spec for the commands that need neither Django nor a database."""

import os
from pathlib import Path

import click

from roles_app.spec import MAX_BYTES, Report, load

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def report_on(file: Path) -> Report:
    limit = os.environ.get("HANDRAIL_MAX_BODY_BYTES", "").strip() or str(MAX_BYTES)
    if not limit.isdecimal():
        raise click.ClickException(f"HANDRAIL_MAX_BODY_BYTES must be a whole number, not {limit}.")
    with file.open("rb") as stream:
        return load(stream.read(int(limit) + 1), name=file.stem, max_bytes=int(limit))


def counted(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
