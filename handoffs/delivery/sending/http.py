"""Posting a webhook, as Standard Webhooks describes it."""

import asyncio
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from uuid import UUID

import httpx2
import standardwebhooks
from django.conf import settings

from handoffs.delivery.sending.retries import Outcome, excerpt, read_retry_after, timed_out

# Enough that an ordinary answer is read to its end, which lets the connection be used again.
READ_BYTES = 16 * 1024
READ_SECONDS = 1
_OVERLOADED = (429, 502, 503, 504)
_CAUSES = (
    (ssl.SSLCertVerificationError, "Its TLS certificate is not trusted."),
    (ssl.SSLError, "The TLS handshake failed."),
    (socket.gaierror, "Its host name was not found."),
    (httpx2.ProxyError, "The proxy refused the request."),
    (httpx2.ConnectError, "Could not connect."),
    (httpx2.TransportError, "The connection broke before a whole answer came."),
)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def new_client(url: str) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        verify=_tls(),
        follow_redirects=False,
        # httpx2's timeouts are for each read, which a dribbling receiver never trips.
        timeout=None,
        # No proxy can reach this machine's own receivers.
        trust_env=httpx2.URL(url).host not in ("localhost", "127.0.0.1", "::1"),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        headers={"user-agent": "Handrail", "accept-encoding": "identity"},
    )


async def post(client: httpx2.AsyncClient, url: str, secret: str, id: UUID, body: str) -> Outcome:
    now, content = datetime.now(UTC), body.encode()
    headers = {
        "content-type": "application/json",
        "webhook-id": str(id),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(str(id), now, content),
    }
    request = client.build_request("POST", url, content=content, headers=headers)
    try:
        async with asyncio.timeout(settings.DELIVERY_SECONDS):
            response = await client.send(request, stream=True)
    except TimeoutError:
        return timed_out(settings.DELIVERY_SECONDS)
    except httpx2.TransportError as error:
        return Outcome(_explain(error), outage=True)
    return _judge(response, await _read_start(response))


async def post_callback(
    client: httpx2.AsyncClient, url: str, secret: str, id: UUID, body: str
) -> Outcome:
    """A 410 speaks for this address alone. The answer is not kept, as it may quote the address."""
    outcome = await post(client, url, secret, id, body)
    return outcome._replace(final=outcome.gone, response="")


async def _read_start(response: httpx2.Response) -> bytes:
    """The status has decided already, so a body that is slow, endless or cut is no failure."""
    answer = b""
    try:
        with suppress(TimeoutError, httpx2.TransportError):
            async with asyncio.timeout(READ_SECONDS):
                async for chunk in response.aiter_raw():
                    answer += chunk
                    if len(answer) > READ_BYTES:
                        break
    finally:
        await response.aclose()
    return answer


def _judge(response: httpx2.Response, answer: bytes) -> Outcome:
    status = response.status_code
    if response.is_success:
        return Outcome("Delivered.", ok=True, status=status)
    detail = f"It answered {status} {httpx2.codes.get_reason_phrase(status)}".strip() + "."
    if response.is_redirect:
        detail += " Redirects are not followed: give the final URL."
    return Outcome(
        detail,
        status=status,
        response=excerpt(answer),
        outage=status in _OVERLOADED,
        gone=status == 410,
        retry_after=read_retry_after(response.headers.get("retry-after", ""), datetime.now(UTC)),
    )


def _explain(error: BaseException) -> str:
    """In our own words: an error's text can quote the URL, and a URL can hold a password."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return next(text for kind, text in _CAUSES if any(isinstance(each, kind) for each in chain))
