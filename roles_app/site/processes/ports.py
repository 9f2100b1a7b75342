"""The listening sockets. The parent holds them, so a caller waits while a web process restarts."""

import errno
import os
import socket
import sys

from roles_app.site.settings import deployment

BACKLOG = 16384


def listen(host: str, port: int, count: int) -> list[socket.socket]:
    """One socket for each web process. Port 0 picks a free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # Alone first: with SO_REUSEPORT, a second Handrail would quietly share the port.
        first = socket.create_server(address, family=family, backlog=BACKLOG)
        if count == 1 or sys.platform != "linux":
            return [first] * count
        address = first.getsockname()
        first.close()
        # From one socket, whichever process woke first would take a whole burst of connections.
        return [
            socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=True)
            for _ in range(count)
        ]
    except (socket.gaierror, UnicodeError) as error:
        raise deployment.CannotRun(f"'{host}' is not an address. Choose another --host.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise deployment.CannotRun(
                f"Port {port} on {host} is already in use. Choose another with --port."
            ) from error
        cause = os.strerror(error.errno or 0)
        raise deployment.CannotRun(f"Cannot listen on {host}, port {port}: {cause}.") from error
