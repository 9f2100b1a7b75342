"""What `user`, `token` and `agent` share."""

from collections.abc import Iterable, Sequence

import click


def say(message: str) -> None:
    """Standard output is kept for the link or the key, so that a script can capture it."""
    click.echo(message, err=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(headings), *([str(cell or "-") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
