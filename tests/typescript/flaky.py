"""A proxy on loopback, in front of the test's own server, that fails as a network does."""

from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


class Flaky(ThreadingHTTPServer):
    """`faults` lists, by a part of the path, what happens to the next requests that have it.

    Each is a status to answer with, or "lost": the server acts, and its answer never arrives.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.faults = f"http://127.0.0.1:{self.server_port}", {}
        self.upstream = httpx2.Client(base_url=upstream, timeout=60, trust_env=False)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        due = [each for part, each in self.server.faults.items() if part in self.path and each]
        if due and due[0][0] != "lost":
            self.answer(int(due[0].pop(0)), b"<html>Not now</html>")
            return
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        reply = self.server.upstream.request(self.command, self.path, content=body, headers=headers)
        if due and reply.status_code != 202:
            due[0].pop(0)
        else:
            self.answer(reply.status_code, reply.content)

    do_GET = do_POST

    def answer(self, status, body):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", self.path)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass
