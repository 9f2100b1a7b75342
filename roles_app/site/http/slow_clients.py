"""Limits on clients that stall. uvicorn has one only for the time between two requests."""

import asyncio
import logging
from math import inf
from time import monotonic
from typing import Any

from django.conf import settings
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

log = logging.getLogger(__name__)

SLOWEST_BYTES_A_SECOND = 500
_TIMED_OUT = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


class Protocol(HttpToolsProtocol):
    """A request must arrive within the limit. Its body earns more time as it comes."""

    _arrive_by = inf
    _unsent = (0, 0.0)  # bytes of the answer that wait for the client, and since when

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._arrive_by = monotonic() + settings.CLIENT_SECONDS

    def data_received(self, data: bytes) -> None:
        # Even a blank line ends uvicorn's own wait for the next request.
        if self._arrive_by == inf and self.cycle.response_complete:
            self._arrive_by = monotonic() + settings.CLIENT_SECONDS
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._arrive_by = monotonic() + settings.CLIENT_SECONDS
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        earned = self._arrive_by + len(body) / SLOWEST_BYTES_A_SECOND
        self._arrive_by = min(earned, monotonic() + settings.CLIENT_SECONDS)
        super().on_body(body)

    def on_message_complete(self) -> None:
        # The rest of a body that was refused has ended uvicorn's wait too.
        is_answered = self.cycle.response_complete
        self._arrive_by = monotonic() + self.timeout_keep_alive if is_answered else inf
        super().on_message_complete()

    def close_if_stalled(self, now: float) -> bool:
        unsent = self.transport.get_write_buffer_size()
        if unsent != self._unsent[0]:
            self._unsent = (unsent, now)
        elif unsent and now - self._unsent[1] > settings.CLIENT_SECONDS:
            self.transport.abort()
            return True
        if now < self._arrive_by or self.transport.is_closing():
            return False
        if self.flow.read_paused:  # It is Handrail that is not reading.
            self._arrive_by = now + settings.CLIENT_SECONDS
            return False
        is_awaited = self.cycle is not None and not self.cycle.response_started
        if is_awaited:
            self.transport.write(_TIMED_OUT)
        self.transport.close()
        return is_awaited


async def close_stalled(connections: set[Any]) -> None:
    """One look at them all now and then costs less than a timer for each request."""
    while True:
        await asyncio.sleep(settings.CLIENT_SECONDS / 4)
        now = monotonic()
        if count := sum(each.close_if_stalled(now) for each in list(connections)):
            log.warning("Closed the connections of clients that had stalled: %d.", count)
