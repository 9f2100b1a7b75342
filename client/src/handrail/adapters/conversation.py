"""An agent's conversation, as the `context` of a call.

It has what was said, which tools were called and their results. Instructions are left out. So are
the calls' arguments, since only a tool's own validation shows which of them are secret.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from handrail import background, values
from handrail.adapters import held
from handrail.wire import Json

MOST_MESSAGES = 40
MOST_CHARACTERS = 2000  # of each message
_secrets: held.Recent[set[str]] = held.Recent()  # by the id of the call that had them


def context_of(items: Iterable[Json], call_id: str | None, shown: Json) -> Json:
    """`items` are OpenAI chat messages or response items, and `shown` is what the gate is sent."""
    messages = [message for item in items for message in _messages(item)]
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    secrets: set[str] = set()
    for call in calls:
        sent = call["function"].pop("arguments")
        if call["id"] == call_id and any(values.masked(plain := values.plain(shown))):
            with suppress(TypeError, ValueError):
                sent = json.loads(sent)
            hidden = set(background.texts(sent)) - set(background.texts(plain))
            _secrets.setdefault(call_id, set()).update(hidden)
        secrets |= _secrets.get(call["id"]) or set()
    latest = messages[-MOST_MESSAGES:]
    for message in latest:
        text = background.masked(message["content"], secrets)
        message["content"] = text[:MOST_CHARACTERS] + "…" * (len(text) > MOST_CHARACTERS)
    return {"messages": latest}


def _messages(item: Json) -> Iterator[Json]:
    role, type = item.get("role"), item.get("type")
    if type == "function_call":
        yield {"role": "assistant", "content": "", "tool_calls": [_call(item["call_id"], item)]}
    elif type == "function_call_output" or role == "tool":
        id = item.get("call_id") or item.get("tool_call_id")
        said = item.get("output", item.get("content"))
        yield {"role": "tool", "tool_call_id": id, "content": _text(said)}
    elif role in ("user", "assistant"):
        calls = [_call(call["id"], call["function"]) for call in item.get("tool_calls") or ()]
        message = {"role": role, "content": _text(item.get("content"))}
        yield message | ({"tool_calls": calls} if calls else {})


def _call(id: str, function: Json) -> Json:
    named = {"name": function["name"], "arguments": function.get("arguments")}
    return {"id": id, "type": "function", "function": named}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    text = content.get("text") if isinstance(content, dict) else content
    # The server refuses text that it cannot store, and the call must not fail for that.
    return text.replace("\0", "").encode(errors="replace").decode() if isinstance(text, str) else ""
