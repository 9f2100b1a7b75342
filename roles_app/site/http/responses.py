"""Sending a view's response from the event loop, so that a slow reader holds no thread."""

from functools import partial
from typing import Any

from handoffs.api.routes import Response
from handoffs.downloads import Download
from roles_app.site.http.threads import Overdue, Threads


async def send_whole(response: Any, send: Any) -> None:
    response.headers["Content-Length"] = str(len(response.content))
    await send(start_of(response))
    await send({"type": "http.response.body", "body": response.content})


async def send_download(start: Any, download: Download, send: Any, threads: Threads) -> None:
    """Each chunk is read from the database only once the client has taken the one before."""
    chunks = download.chunks()
    await send(start)
    try:
        while chunk := await threads.run(partial(next, chunks, b"")):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    except Overdue:
        raise TimeoutError("A download was broken off: the database was too slow.") from None
    await send({"type": "http.response.body"})


def start_of(response: Response) -> dict[str, Any]:
    response.headers.setdefault("Cache-Control", "no-store")
    headers = [(k.lower().encode(), v.encode("latin-1")) for k, v in response.headers.items()]
    return {"type": "http.response.start", "status": response.status_code, "headers": headers}
