"""Slack on loopback: the Web API and Socket Mode, with its limits and its bad days.

It needs neither Django nor pytest, so that the benchmarks can use it too:

    with Slack() as slack:           # give Handrail `slack.env` and the two tokens
        ann = slack.add_user("ann@example.org")
        ann.click(ann.messages[0], "Approve")
"""

import json
import logging
import random
import secrets
import socket
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.slack import limits
from tests.slack.users import User

BOT_TOKEN, APP_TOKEN = "xoxb-dummy-canary-secret", "xapp-1-A0HOME-dummy-canary-secret"
OTHER_APPS_TOKEN = "xapp-1-A0OTHER-dummy-canary-secret"
WORKSPACE = "T0HOME"
DEADLINE = 3  # seconds, for an acknowledgement and for a trigger
SOCKETS = 10
# Calls in so many seconds. Posting is counted for each channel, and allows a short burst.
RATES = {
    "chat.postMessage": (3, 3),
    "chat.update": (50, 60),
    "users.lookupByEmail": (50, 60),
    "conversations.open": (50, 60),
    "conversations.history": (50, 60),
    "users.info": (100, 60),
    "views.open": (100, 60),
}
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.delete": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "im:history",
    "bots.info": "users:read",
    "users.info": "users:read",
    "users.lookupByEmail": "users:read.email",
}
# What `fail` takes, besides one of Slack's error codes.
DOWN, ANSWER_LOST, TOO_FAST = "down", "answer lost", "too fast"


class Refused(Exception):
    pass


class Delivery:
    """One envelope. `answer` is its acknowledgement's payload."""

    def __init__(self, payload):
        self.id, self.payload, self.answer = secrets.token_hex(8), payload, None
        self.sent_at, self.seconds, self._acknowledged = time.monotonic(), None, threading.Event()

    def acknowledge(self, answer):
        self.answer, self.seconds = answer, time.monotonic() - self.sent_at
        self._acknowledged.set()

    def wait(self, seconds=30):
        assert self._acknowledged.wait(seconds), "It was not acknowledged."
        return self

    @property
    def was_in_time(self):
        """If not, the person saw an error."""
        return self.seconds is not None and self.seconds <= DEADLINE

    @property
    def errors(self):
        return (self.answer or {}).get("errors", {})


class Slack:
    def __init__(self, scopes=None):
        self._scopes, self._lock, self._numbers = scopes, threading.RLock(), count(1)
        self._tickets, self.sockets = set(), []
        self.reset()

    def reset(self):
        """Forgets all but the open sockets."""
        self.scopes = set(self._scopes or SCOPES.values())
        self.users, self.calls, self.rates = {}, [], dict(RATES)
        self.faults = []  # what Handrail did that Slack does not allow
        self.has_socket_mode = True  # an administrator can turn it off in the app's settings
        self.latency = 0  # of each call, in seconds
        self._deliveries, self._triggers, self._responses = {}, {}, {}
        self._failures, self._recent = defaultdict(deque), defaultdict(deque)
        self._limited_until = {}

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.slack = self
        quiet = logging.Logger("stand-in", logging.CRITICAL)
        self._ws = serve(self._serve_socket, "127.0.0.1", 0, compression=None, logger=quiet)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {"HANDRAIL_SLACK_API_URL": f"{self.url}/api/"}
        # The SDK would send even a call to loopback through a proxy.
        self.env |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], "")
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        threading.Thread(target=self._ws.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut_sockets()
        self._http.shutdown()
        self._http.server_close()
        self._ws.shutdown()

    def add_user(self, email, **fields):
        user = User(self, f"U{next(self._numbers):08}", email, {"team_id": WORKSPACE} | fields)
        self.users[user.id] = user
        return user

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    # Bad days

    def fail(self, method, *how):
        """The next calls of the method each fail in one of these ways."""
        self._failures[method].extend(how)

    def cut_sockets(self):
        """With no goodbye, as when a network fails."""
        for each in list(self.sockets):
            with suppress(OSError):
                each.socket.shutdown(socket.SHUT_RDWR)

    def close_sockets(self):
        for each in list(self.sockets):
            each.close()

    def warn_sockets(self, reason="warning"):
        """Says that they will soon be closed, and returns them."""
        warned = list(self.sockets)
        for each in warned:
            each.send(json.dumps({"type": "disconnect", "reason": reason}))
        return warned

    # Socket Mode

    def interaction(self, user, **payload):
        """What a person's click makes. It is dropped unless it is delivered."""
        trigger, response = secrets.token_hex(8), secrets.token_hex(8)
        self._triggers[trigger] = user, time.monotonic()
        self._responses[response] = [user, time.monotonic(), 5]
        return deepcopy(payload) | {
            "user": {"id": user.id, "team_id": user.fields["team_id"]},
            "team": {"id": WORKSPACE},
            "trigger_id": trigger,
            "response_url": f"{self.url}/respond/{response}",
        }

    def deliver(self, payload, *, delay=0, over=None, type="interactive"):
        """To any one socket. Call it again to repeat it. With no socket it is lost."""
        delivery = Delivery(payload)
        self._deliveries[delivery.id] = delivery
        envelope = {"envelope_id": delivery.id, "type": type, "payload": payload}

        def send():
            with suppress(IndexError, ConnectionClosed):
                (over or random.choice(self.sockets)).send(json.dumps(envelope))

        threading.Timer(delay, send).start() if delay else send()
        return delivery

    def _serve_socket(self, link):
        ticket = urlsplit(link.request.path).query
        if ticket not in self._tickets or len(self.sockets) >= SOCKETS:
            self.faults.append("a socket with a used ticket, or one too many")
            return
        self._tickets.remove(ticket)
        link.send(json.dumps({"type": "hello"}))
        self.sockets.append(link)
        try:
            with suppress(ConnectionClosed):
                for answer in map(json.loads, link):
                    if delivery := self._deliveries.get(answer["envelope_id"]):
                        delivery.acknowledge(answer.get("payload"))
        finally:
            self.sockets.remove(link)

    # The Web API

    def answer(self, path, token, arguments):
        """The status, the headers and the body. None hangs up."""
        time.sleep(self.latency)
        with self._lock:
            kind, _, method = path.strip("/").partition("/")
            if kind == "respond":
                return self._respond(method, arguments)
            self.calls.append((method, arguments))
            failure = self._failures[method].popleft() if self._failures[method] else None
            if failure == DOWN:
                return 503, {}, {"ok": False, "error": "service_unavailable"}
            if wait := self._must_wait(method, arguments, failure == TOO_FAST):
                return 429, {"Retry-After": wait}, {"ok": False, "error": "ratelimited"}
            try:
                is_apps = method == "apps.connections.open"
                if token not in ((APP_TOKEN, OTHER_APPS_TOKEN) if is_apps else (BOT_TOKEN,)):
                    raise Refused("invalid_auth")
                if method in SCOPES and SCOPES[method] not in self.scopes:
                    raise Refused("missing_scope")
                if failure not in (None, ANSWER_LOST):
                    raise Refused(failure)
                body = {"ok": True, **getattr(self, "_" + method.replace(".", "_"))(**arguments)}
            except Refused as refusal:
                body = {"ok": False, "error": str(refusal)}
            return None if failure == ANSWER_LOST else (200, self._headers(), body)

    def _headers(self):
        return {"X-OAuth-Scopes": ",".join(sorted(self.scopes))}

    def _must_wait(self, method, arguments, regardless):
        if method not in self.rates:
            return 0
        (most, seconds), now = self.rates[method], time.monotonic()
        key = method, arguments["channel"] if method == "chat.postMessage" else ""
        if now < self._limited_until.get(key, 0) - 0.05 and method.startswith("chat."):
            self.faults.append(f"{method} before its Retry-After")
        recent = self._recent[key]
        while recent and recent[0] <= now - seconds:
            recent.popleft()
        if len(recent) < most and not regardless:
            recent.append(now)
            return 0
        wait = 1 if regardless else int(recent[0] + seconds - now) + 1
        self._limited_until[key] = now + wait
        return wait

    def _require_valid(self, error):
        if error:
            self.faults.append(error)
            raise Refused(error)

    def _respond(self, id, body):
        user, made_at, left = self._responses.get(id, (None, 0, 0))
        if not left or time.monotonic() > made_at + 1800:
            return 404, {}, {"ok": False, "error": "expired_url"}
        self._responses[id][2] -= 1
        if limits.message_error(body["blocks"]) or body.get("replace_original") is not False:
            self.faults.append("a response that is invalid, or replaces the message")
        user.hear(body)
        return 200, {}, {"ok": True}

    def _auth_test(self):
        return {"team_id": WORKSPACE, "team": "Example Ltd", "user_id": "U0BOT", "bot_id": "B0BOT"}

    def _bots_info(self, bot):
        if bot != "B0BOT":
            raise Refused("bot_not_found")
        return {"bot": {"id": bot, "user_id": "U0BOT", "app_id": "A0HOME"}}

    def _apps_connections_open(self, **_):
        self._tickets.add(ticket := f"ticket={secrets.token_hex(8)}")
        answer = {"url": f"ws://127.0.0.1:{self._ws.socket.getsockname()[1]}/link/?{ticket}"}
        if not self.has_socket_mode:  # The socket still opens, and gets no click.
            answer["response_metadata"] = {"messages": ["[WARN] Socket Mode is not turned on."]}
        return answer

    def _users_info(self, user):
        if user not in self.users:
            raise Refused("user_not_found")
        return {"user": self.users[user].document()}

    def _users_lookupByEmail(self, email):
        for user in self.users.values():
            if user.email.lower() == email and not user.fields.get("deleted"):
                return {"user": user.document()}
        raise Refused("users_not_found")

    def _conversations_open(self, users):
        return {"channel": {"id": self.users[users].channel}}

    def _owner(self, channel):
        for user in self.users.values():
            if user.channel == channel:
                return user
        raise Refused("channel_not_found")

    def _message(self, channel, ts):
        for message in self._owner(channel).messages:
            if message["ts"] == ts:
                return message
        raise Refused("message_not_found")

    def _conversations_history(self, channel, oldest):
        found = [m for m in self._owner(channel).messages if float(m["ts"]) > float(oldest)]
        return {"messages": found[::-1]}

    def _chat_postMessage(self, channel, text, blocks, unfurl_links=True, unfurl_media=True):
        self._require_valid(limits.message_error(blocks))
        if unfurl_links or unfurl_media:
            self.faults.append("a message whose links Slack would fetch")
        ts = f"{int(time.time())}.{next(self._numbers):06}"
        self._owner(channel).messages.append({"ts": ts, "text": text, "blocks": blocks})
        return {"channel": channel, "ts": ts}

    def _chat_update(self, channel, ts, text, blocks):
        self._require_valid(limits.message_error(blocks))
        self._message(channel, ts).update(text=text, blocks=blocks)
        return {"channel": channel, "ts": ts}

    def _chat_delete(self, channel, ts):
        self._owner(channel).messages.remove(self._message(channel, ts))
        return {}

    def _views_open(self, trigger_id, view):
        user, made_at = self._triggers.pop(trigger_id, (None, 0))
        if user is None or time.monotonic() > made_at + DEADLINE:
            raise Refused("expired_trigger_id")
        self._require_valid(limits.view_error(view))
        user.dialog = view | {"id": f"V{next(self._numbers)}"}
        return {"view": user.dialog}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        is_json = "json" in self.headers.get("Content-Type", "")
        arguments = dict(parse_qsl(url.query))
        arguments |= json.loads(body or "{}") if is_json else dict(parse_qsl(body))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if answer := self.server.slack.answer(url.path, token, arguments):
            status, headers, content = answer[0], answer[1], json.dumps(answer[2]).encode()
            headers |= {"Content-Type": "application/json", "Content-Length": len(content)}
            with suppress(OSError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass
