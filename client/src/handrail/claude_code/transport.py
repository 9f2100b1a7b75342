"""Sends a flow's requests with the standard library, which imports far sooner than httpx2."""

import http.client
from contextlib import closing
from urllib.parse import urlsplit

from handrail import wire
from handrail.wire import Reply, Request


def send(request: Request) -> Reply:
    url, headers = wire.address(None, None)
    server = urlsplit(url)
    kind = http.client.HTTPSConnection if server.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(kind(server.netloc, timeout=request.timeout)) as connection:
            path = server.path + request.path
            connection.request(request.method, path, request.body, headers | request.headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), response.getheader("Retry-After", ""))
    except (OSError, http.client.HTTPException) as error:
        return wire.no_answer(error)
