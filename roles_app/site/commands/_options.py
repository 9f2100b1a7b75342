"""Options that several commands share."""

from collections.abc import Callable

import click


def listening(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
        ),
        click.option(
            "--port",
            type=click.IntRange(0, 65535),
            default=8000,
            show_default=True,
            help="0 picks a free one.",
        ),
        click.option(
            "--workers",
            type=click.IntRange(1, 64),
            help="Web processes.  [default: one a core, up to 4]",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
