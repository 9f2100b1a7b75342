"""Every form happens once. A double click, a reload or Back gets the first result again.

No view or template has to ask for this. Django masks the CSRF token anew for every page that it
draws, so a token together with what was typed identifies one submission. The first request with
that identity runs, and its response is stored. Any other waits for that response.

A response can hold a new key or a session cookie. So it is stored briefly, under a hash of the
submission's id and encrypted with a key derived from that id, which only the browser can supply.
"""

import base64
import hashlib
import time
from collections.abc import Callable
from http.cookies import SimpleCookie
from typing import Any

import msgspec
from cryptography.fernet import Fernet
from django.conf import settings
from django.core.cache import cache
from django.http import HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils.crypto import salted_hmac

from handoffs.domain.errors import Conflict
from handoffs.pages.middleware import leads_to_sign_in, refusal_response

RESULT_SECONDS = 15 * 60
SENT_SECONDS = 24 * 3600
# A repeat waits this long, then frees its thread and has the browser ask again.
WAIT_SECONDS = 2
# After this the first request is taken to have died. A browser gives up after 20 redirects.
RUNNING_SECONDS = 30
# static/js/app.js makes a result's address a GET with this parameter, for a reload and for Back.
PARAMETER = "sent"
# app.js may replace the token with a newer one. It then sends the page's own as `page_token`.
_TOKENS = ("page_token", "csrfmiddlewaretoken")


class Result(msgspec.Struct):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: bytes
    sessions: list[str]  # the browser's cookies before the form was sent, and after
    reader: str


class Submission:
    def __init__(self, id: str) -> None:
        self.id = id
        self._name = "form:" + hashlib.sha256(id.encode()).hexdigest()
        key = salted_hmac("handrail.form.result", id, algorithm="sha256").digest()
        self._cipher = Fernet(base64.urlsafe_b64encode(key))

    @classmethod
    def of(cls, request: Any) -> "Submission | None":
        """None where a script sent the bare cookie or a header, which identify no one page."""
        token = next(filter(None, map(request.POST.get, _TOKENS)), "")
        if len(token) != CSRF_TOKEN_LENGTH:
            return None
        typed = [field for field in request.POST.lists() if field[0] not in _TOKENS]
        files = [_file_hash(file) for _, files in request.FILES.lists() for file in files]
        sent = msgspec.json.encode([token, request.path, sorted(typed), files])
        return cls(salted_hmac("handrail.form", sent, algorithm="sha256").hexdigest()[:32])

    def start(self) -> bool:
        """True for only one request."""
        return cache.add(self._name, time.time(), SENT_SECONDS)

    def is_overdue(self) -> bool:
        started = cache.get(self._name)
        return started is not None and time.time() - started > RUNNING_SECONDS

    def forget(self) -> None:
        cache.delete(self._name)

    def store(self, result: Result) -> None:
        sealed = self._cipher.encrypt(msgspec.msgpack.encode(result))
        cache.set(f"{self._name}:result", sealed, RESULT_SECONDS)

    def result(self) -> Result | None:
        sealed = cache.get(f"{self._name}:result")
        return sealed and msgspec.msgpack.decode(self._cipher.decrypt(sealed), type=Result)


class OnceMiddleware:
    """It is listed before the middleware that sets cookies, so that it stores those too."""

    def __init__(self, get_response: Callable[[Any], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: Any) -> HttpResponse:
        request.submission = request.replayed_cookies = None
        response = self.get_response(request)
        if request.replayed_cookies is not None:
            response.cookies = request.replayed_cookies
        elif request.submission and _may_have_acted(response):
            request.submission.store(_result(request, response))
        elif request.submission:
            request.submission.forget()
        return response

    def process_view(self, request: Any, *view: Any) -> HttpResponse | None:
        if request.method != "POST":
            id = request.GET.get(PARAMETER)
            result = Submission(id).result() if id else None
            return _replay(request, result) if result and _is_for(request, result) else None
        if not (submission := Submission.of(request)):
            return None
        until = time.monotonic() + WAIT_SECONDS
        while not submission.start():
            result = submission.result()
            if result and _is_for(request, result):
                return _replay(request, result)
            if result or submission.is_overdue():
                detail = "This form was already sent, so it was not sent again. See what it did."
                return refusal_response(request, Conflict("already_sent", detail))
            if time.monotonic() > until:
                request.replayed_cookies = SimpleCookie()  # the first request's are to come
                return HttpResponseRedirect(request.get_full_path(), preserve_request=True)
            time.sleep(0.1)
        query = request.GET.copy()
        query[PARAMETER] = submission.id
        request.submission, request.result_address = submission, f"?{query.urlencode()}"
        return None


def _file_hash(file: Any) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def _may_have_acted(response: HttpResponse) -> bool:
    """A form that was refused did nothing, so it can be sent again. So can one for a download."""
    if response.streaming or leads_to_sign_in(response):
        return False
    return response.status_code < 400 or response.status_code == 500


def _session(cookies: dict[str, str]) -> str:
    names = (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME)
    return " ".join(cookies.get(name, "") for name in names)


def _reader(request: Any) -> str:
    who = request.person
    return repr(who and (who.email, who.is_admin, who.is_manager, sorted(who.teams)))


def _result(request: Any, response: HttpResponse) -> Result:
    given = {name: cookie.value for name, cookie in response.cookies.items()}
    return Result(
        response.status_code,
        dict(response.headers),
        [cookie.OutputString() for cookie in response.cookies.values()],
        response.content,
        [_session(request.COOKIES), _session(request.COOKIES | given)],
        _reader(request),
    )


def _is_for(request: Any, result: Result) -> bool:
    """Only for the same session, and a page only while its reader has the same rights."""
    is_same_reader = "Location" in result.headers or result.reader == _reader(request)
    return is_same_reader and _session(request.COOKIES) in result.sessions


def _replay(request: Any, result: Result) -> HttpResponse:
    request.replayed_cookies = SimpleCookie()
    for cookie in result.cookies:
        request.replayed_cookies.load(cookie)
    if address := result.headers.get("Location"):
        return HttpResponseRedirect(address, status=result.status)
    return HttpResponse(result.content, status=result.status, headers=result.headers)
