"""One web process, on the listening socket whose descriptor is its first argument."""

import asyncio
import logging
import os
import resource
import socket
import sys
import time
from contextlib import suppress

import uvicorn
from django.conf import settings
from setproctitle import setproctitle

from roles_app.site.processes import watchdog
from roles_app.site.processes.ports import BACKLOG


def raise_open_file_limit() -> None:
    """Each waiting agent holds a socket."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, and refuses anything near that.
    for wanted in (hard, 65536, 10240):
        with suppress(ValueError, OSError):
            if not 0 <= wanted <= soft:
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


class Server(uvicorn.Server):
    async def main_loop(self) -> None:
        from roles_app.site.http.slow_clients import close_stalled

        loop = asyncio.get_running_loop()
        answered_at = time.monotonic()

        def answer() -> None:
            nonlocal answered_at
            answered_at = time.monotonic()

        def hung() -> str | None:
            loop.call_soon_threadsafe(answer)
            return "its event loop is blocked" if time.monotonic() - answered_at > 10 else None

        watchdog.start(hung)
        closing = asyncio.create_task(close_stalled(self.server_state.connections))
        await super().main_loop()
        closing.cancel()


def main(handle: int, core: int | None = None) -> None:
    if core is not None:
        # Its threads take turns under the GIL, which is a fifth cheaper within one core.
        with suppress(OSError):  # the core may have been taken away since
            os.sched_setaffinity(0, {core})
    setproctitle("handrail web (uvicorn)")
    raise_open_file_limit()
    logging.captureWarnings(True)
    from roles_app.site.http.asgi import application
    from roles_app.site.http.slow_clients import Protocol
    from roles_app.site.operations import monitor
    from roles_app.site.operations.traffic import observed

    monitor.start()
    config = uvicorn.Config(
        observed(application),
        interface="asgi3",
        loop="uvloop",
        http=Protocol,
        ws="none",
        lifespan="on",
        backlog=BACKLOG,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.TRUSTED_PROXIES),
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        # Longer than a proxy keeps an idle connection, so that it never sends on a closing one.
        timeout_keep_alive=620,
        timeout_graceful_shutdown=2,
    )
    Server(config).run([socket.socket(fileno=handle)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
