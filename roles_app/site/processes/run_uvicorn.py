"""One web process, on the listening socket whose descriptor is its first argument."""

import logging
import os
import resource
import socket
import sys
from contextlib import suppress

import uvicorn
from django.conf import settings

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


def main(handle: int, core: int | None = None) -> None:
    if core is not None:
        # Its threads take turns under the GIL, which is a fifth cheaper within one core.
        with suppress(OSError):  # the core may have been taken away since
            os.sched_setaffinity(0, {core})
    raise_open_file_limit()
    logging.captureWarnings(True)
    from roles_app.site.http.asgi import application
    from roles_app.site.operations.traffic import observed

    config = uvicorn.Config(
        observed(application),
        interface="asgi3",
        loop="uvloop",
        http="httptools",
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
    uvicorn.Server(config).run([socket.socket(fileno=handle)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
