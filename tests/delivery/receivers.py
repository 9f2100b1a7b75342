"""Real HTTP and SMTP servers on loopback, for deliveries to arrive at."""

import asyncio
import base64
import datetime
import email
import email.policy
import ipaddress
import json
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness import free_port


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body))
        self.server.answer(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def reply(status=200, body=b"ok", **headers):
    def answer(handler):
        handler.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return answer


def hang(handler):
    """Answers 200 once the receiver is released."""
    handler.server.released.wait(120)
    reply()(handler)


def dribble(start, more):
    """Never finishes, and is never silent for long."""

    def answer(handler):
        handler.wfile.write(start)
        while not handler.server.released.wait(0.05):
            handler.wfile.write(more)

    return answer


class Receiver(ThreadingHTTPServer):
    """`answer` may be changed at any time."""

    request_queue_size = 256

    def __init__(self, answer=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.requests, self.released = answer or reply(), [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}/hook"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def ids(self):
        return [request.headers["webhook-id"] for request in self.requests]

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):  # the sender may hang up
            super().handle_error(request, address)

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


def closed_port():
    """A socket that holds a port and refuses connections to it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


class MailServer:
    def __init__(self, **options):
        self.mails, self.refusal, self.stall, self.pause = [], None, 0, 0
        self.port = free_port()
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60, **options
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusal:
            return self.refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        start = time.monotonic()
        while time.monotonic() < start + self.stall:
            await server.push("250-still here")
            await asyncio.sleep(0.05)
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients, mail.raw = envelope.rcpt_tos, envelope.content.decode()
        mail.text = mail.get_body(["plain"]).get_content().replace("\r\n", "\n")
        self.mails.append(mail)
        await asyncio.sleep(self.pause)
        return "250 OK"

    async def auth_XOAUTH2(self, server, words):
        """As Microsoft's and Google's do: a refusal is a challenge, and then a 535."""
        if base64.b64decode(words[1]) == self.oauth:
            return AuthResult(success=True)
        await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False)

    def to(self, user):
        return [mail for mail in self.mails if mail.recipients == [user.email]]


def certificate(path):
    """A server's TLS context for 127.0.0.1. Whoever trusts the file at `path` accepts it."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "receiver")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(host, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context
