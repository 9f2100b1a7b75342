"""What the example agents share: plain HTTP to the Handrail that HANDRAIL_URL names."""

import contextlib
import os
import time
import uuid
from typing import Any

import httpx2

_http = httpx2.Client(
    base_url=os.environ.get("HANDRAIL_URL", "http://127.0.0.1:8000") + "/api/v1",
    headers={"Authorization": f"Bearer {os.environ['HANDRAIL_KEY']}"},
    timeout=70,
    limits=httpx2.Limits(max_connections=None),
    trust_env=False,
)


class Refused(Exception):
    """Handrail answered with a problem. The message is its `detail`."""


def call(method: str, path: str, body: Any = None, **params: Any) -> Any:
    """Tries again while the server is away. One Idempotency-Key makes the repeats harmless."""
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    while True:
        try:
            response = _http.request(method, path, json=body, params=params, headers=headers)
        except httpx2.TransportError:
            pass
        else:
            if response.is_success:
                return response.json()
            if response.status_code not in (429, 503):
                raise Refused(response.json()["detail"])
        time.sleep(1)


def resume(handoff_id: str, knows: str = "All that I know is in the request.") -> Any:
    """Waits until people have decided. `resume` in the answer is null unless they accepted.

    Any question that a reviewer asks meanwhile is answered with `knows`.
    """
    while True:
        handoff = call("POST", f"/handoffs/{handoff_id}/resume", wait=60)
        if handoff["status"] != "pending":
            return handoff
        if question := handoff.get("question"):
            say(handoff["role"], f"{handoff['title']}: answering a question")
            text = f"{knows} (I am a script with no model, so I say this to every question.)"
            with contextlib.suppress(Refused):  # They decided without waiting.
                path = f"/handoffs/{handoff_id}/questions/{question['id']}/answer"
                call("POST", path, {"text": text})


def say(who: str, text: str) -> None:
    print(f"[{who}] {text}\n", end="", flush=True)
