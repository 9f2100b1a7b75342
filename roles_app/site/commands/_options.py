"""Options that several commands share."""

from collections.abc import Callable
from datetime import UTC, datetime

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


def instant(text: str | datetime) -> datetime:
    """An option's type: a date or an ISO 8601 time, in UTC unless it says otherwise."""
    try:
        value = datetime.fromisoformat(str(text).strip().upper())
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"'{text}' is not a date, such as 2027-01-31.") from None
