"""Answers the commonest event, a tool call that is simply allowed, on CPython's C modules alone.

It never denies. Whatever it does not expect goes to `events`, which sends the same request under
the same idempotency key, so the call is recorded and counted once.
"""

from __future__ import annotations

import os

from handrail.claude_code import tool_calls
from handrail.claude_code.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from handrail.claude_code.options import Options
    from handrail.wire import Json

_TIMEOUT = 2.0


def allowed(options: Options, text: bytes, key: str) -> str | None:
    """The gate's reason, if it allows the call and has nothing more to say."""
    try:
        event, sub_agent = _loads(text.decode()), None
        name = event.get("hook_event_name", "PreToolUse")
        if name != "PreToolUse" or event["tool_name"] in tool_calls.SPECIAL_TOOLS:
            return None
        if agent_id := event.get("agent_id"):
            sub_agent = _loads(State(event).text(f"agent-{agent_id}") or "")
            if _send("GET", f"/delegations/{sub_agent['delegation']}")["status"] != "open":
                return None
        body = dumps(tool_calls.request(options, event, sub_agent))
        check = _send("POST", "/tool-calls", body, key)
        more = check["warnings"] or check["handoff"] or check["supervisor"]
        return str(check["reason"]) if check["verdict"] == "allow" and not more else None
    except Exception:
        return None


def _refuse(value: object) -> None:
    raise ValueError(value)


class _Decoding:
    """What the C scanner reads from a `json.JSONDecoder`. A float could lose digits."""

    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_int = int
    parse_float = parse_constant = staticmethod(_refuse)


def _loads(text: str) -> Any:
    import _json

    scan: Any = _json.make_scanner(_Decoding())  # type: ignore[arg-type]
    value, end = scan(text, 0)
    if text[end:].strip():
        raise ValueError("There is text after the JSON.")
    return value


def dumps(value: Json) -> bytes:
    import _json

    quote = _json.encode_basestring_ascii
    encode = _json.make_encoder(None, _refuse, quote, None, ":", ",", False, False, False)
    return "".join(encode(value, 0)).encode()


def _send(method: str, path: str, body: bytes = b"", key: str = "") -> Any:
    scheme, _, rest = os.environ["HANDRAIL_URL"].strip().partition("://")
    server, _, prefix = rest.partition("/")
    root = f"/{prefix}".rstrip("/").removesuffix("/api/v1")
    [token] = os.environ["HANDRAIL_KEY"].split()
    lines = [
        f"{method} {root}/api/v1{path} HTTP/1.1",
        f"Host: {server}",
        f"Authorization: Bearer {token}",
        "Connection: close",
    ]
    if body:
        lines += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
        lines += [f"Idempotency-Key: {key}"]
    connection = _connect(scheme, server)
    try:
        connection.sendall("\r\n".join([*lines, "", ""]).encode("ascii") + body)
        reply = b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()
    if not reply.startswith(b"HTTP/1.1 200 "):
        raise ValueError("The answer is not a 200.")
    return _loads(reply.partition(b"\r\n\r\n")[2].decode())


def _connect(scheme: str, server: str) -> Any:
    host, _, port = server.rpartition(":")
    if not port.isdecimal() or not host:
        host, port = server, ""
    host, number = host.strip("[]"), int(port or {"http": 80, "https": 443}[scheme])
    if scheme == "http":
        return _open(host, number)
    import _ssl

    # Loading the system's whole bundle of certificates takes longer than the rest of the hook.
    # Its folder mostly has the same ones, and only the one that is needed is read from there.
    file_variable, _, folder_variable, folder = _ssl.get_default_verify_paths()
    folder = os.environ.get(folder_variable, folder)
    if file_variable not in os.environ and os.path.isdir(folder):
        try:
            return _secure(host, number, folder)
        except _ssl.SSLCertVerificationError:
            pass
    return _secure(host, number, None)


def _secure(host: str, port: int, folder: str | None) -> Any:
    import _ssl

    context: Any = _ssl._SSLContext(_ssl.PROTOCOL_TLS_CLIENT)  # checks the chain and the name
    if folder:
        context.load_verify_locations(capath=folder)
    else:
        context.set_default_verify_paths()
    return _Secured(context, _open(host, port), host)


class _Secured:
    """A TLS connection. `ssl` would do this, but is slow to import."""

    def __init__(self, context: Any, plain: Any, host: str) -> None:
        import _ssl

        self._plain, self._in, self._out = plain, _ssl.MemoryBIO(), _ssl.MemoryBIO()
        self._tls = context._wrap_bio(self._in, self._out, False, host)
        self.close = plain.close
        self._finish(self._tls.do_handshake)

    def sendall(self, data: bytes) -> None:
        while data:
            data = data[self._finish(self._tls.write, data) :]

    def recv(self, size: int) -> Any:
        return self._finish(self._tls.read, size)

    def _finish(self, step: Any, *arguments: Any) -> Any:
        import _ssl

        while True:
            try:
                result = step(*arguments)
            except _ssl.SSLWantReadError:
                result = None
            else:
                result = b"" if result is None else result
            if self._out.pending:
                self._plain.sendall(self._out.read())
            if result is not None:
                return result
            if not (received := self._plain.recv(65536)):
                return b""
            self._in.write(received)


def _open(host: str, port: int) -> Any:
    import _socket

    # As bytes, because a host name as text makes Python import its codec for such names.
    addresses = _socket.getaddrinfo(host.encode("ascii"), port, 0, _socket.SOCK_STREAM)
    for family, kind, protocol, _, address in addresses:
        connection = _socket.socket(family, kind, protocol)
        connection.settimeout(_TIMEOUT)
        if connection.connect_ex(address) == 0:
            return connection
        connection.close()
    raise ConnectionError(host)
