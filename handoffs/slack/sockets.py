"""Keeps a Socket Mode connection open, and hands each click to a thread."""

import logging
import select
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from handoffs import db
from handoffs.delivery.slack import api
from handoffs.delivery.slack.setup import installation
from handoffs.slack import clicks

log = logging.getLogger(__name__)

THREADS = 4
PING_SECONDS = 2  # the SDK drops a socket that has been silent for four times this
OVERLAP_SECONDS = 20  # Slack warns about 10 s before it closes a socket
LONGEST_PAUSE = 30
_HUNG_UP = getattr(select, "POLLRDHUP", select.POLLHUP)


class _Socket(SocketModeClient):
    """One connection. The SDK would stop reading it before the next is open, and lose clicks."""

    warned_at: float | None = None

    def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.warned_at = self.warned_at or time.monotonic()

    def is_finished(self) -> bool:
        is_old = self.warned_at and time.monotonic() - self.warned_at > OVERLAP_SECONDS
        return bool(is_old) or not self.is_connected() or self._was_cut()

    def _was_cut(self) -> bool:
        """With no close frame, the SDK would spin on the dead socket until its pings time out."""
        poll = select.poll()
        if self.current_session and (link := self.current_session.sock):
            with suppress(ValueError):  # The SDK has just closed it.
                poll.register(link, _HUNG_UP)
        return bool(poll.poll(0))


class Sockets:
    def __init__(self, bot_token: str, app_token: str, after_click: Callable[[], None]) -> None:
        self._app_token, self._after_click = app_token, after_click
        self._web: WebClient = api.client(bot_token, timeout=2)  # A click has 3 s in all.
        self._opener = api.client(bot_token)
        self._threads = ThreadPoolExecutor(THREADS, "click")
        self._open: list[_Socket] = []
        self._failures, self._not_before = 0, 0.0
        self.problem = ""

    @property
    def is_connected(self) -> bool:
        """A socket that Slack is closing does not count once its successor has been refused."""
        return not self.problem and any(socket.is_connected() for socket in self._open)

    def keep_open(self) -> None:
        """Call it several times a second."""
        for socket in [socket for socket in self._open if socket.is_finished()]:
            self._open.remove(socket)
            Thread(target=socket.close, daemon=True).start()
        if all(socket.warned_at for socket in self._open) and time.monotonic() > self._not_before:
            try:
                self._open.append(self._connect())
                self._failures, self.problem, pause = 0, "", 1.0
            except api.SlackError as error:
                self._failures += 1
                self.problem = f"No socket can be opened. {error}"
                pause = error.retry_after or min(2 ** min(self._failures, 9), LONGEST_PAUSE)
            self._not_before = time.monotonic() + pause

    def close(self) -> None:
        while self._open:
            Thread(target=self._open.pop().close, daemon=True).start()
        self._threads.shutdown()

    def _connect(self) -> _Socket:
        url = api.socket_address(self._opener, self._app_token)
        socket = _Socket(
            self._app_token,
            web_client=self._web,
            auto_reconnect_enabled=False,
            ping_interval=PING_SECONDS,
            receive_buffer_size=65536,
            concurrency=1,
        )
        socket.wss_uri = url
        socket.socket_mode_request_listeners.append(self._heard)
        socket.connect()
        if not socket.is_connected():
            socket.close()
            raise api.SlackError(api.UNREACHABLE)
        return socket

    def _heard(self, socket: Any, request: SocketModeRequest) -> None:
        self._threads.submit(self._handle, socket, request)

    def _handle(self, socket: _Socket, request: SocketModeRequest) -> None:
        def acknowledge(payload: dict[str, Any] | None) -> None:
            with suppress(SlackClientError):  # The socket has gone, and Slack tells the person.
                socket.send_socket_mode_response(SocketModeResponse(request.envelope_id, payload))

        try:
            db.drop_dead_connection()
            if request.type != "interactive":
                acknowledge(None)
            elif app := installation():
                clicks.handle(self._web, app, request.payload, acknowledge)
                self._after_click()
        except Exception as error:
            if not db.report_outage(error):
                log.exception("Could not take a delivery from Slack.")
