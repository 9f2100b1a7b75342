"""The message that answers a tool call. A `Command` may hold it, also as a plain dict."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from handrail.wire import Json


def failure_in(result: Any, call_id: str | None) -> str | None:
    failures = []

    def read(answer: Json) -> Json:
        if answer.get("status") == "error":
            failures.append(str(answer["content"]))
        return {}

    _changed(result, call_id, read)
    return failures[0] if failures else None


def with_note(note: str, result: Any, call_id: str | None) -> Any:
    def add(answer: Json) -> Json:
        if isinstance(said := answer["content"], str):
            return {"content": f"{note}\n\n{said}"}
        return {"content": [{"type": "text", "text": note}, *said]}

    return _changed(result, call_id, add) if note and call_id else result


def _changed(item: Any, call_id: str | None, change: Callable[[Json], Json]) -> Any:
    """A copy in which each answer has the fields that `change` gives for it."""
    if isinstance(item, ToolMessage):
        is_answer = call_id in (None, item.tool_call_id)
        return item.model_copy(update=change(vars(item))) if is_answer else item
    if call_id is None:  # the tool was called directly, and its result is its own
        return item
    if isinstance(item, Command) and type(item.update) is dict:
        update = {key: _changed(value, call_id, change) for key, value in item.update.items()}
        return replace(item, update=update)
    if isinstance(item, Command):
        return replace(item, update=_changed(item.update, call_id, change))
    if type(item) in (list, tuple):
        return type(item)(_changed(each, call_id, change) for each in item)
    is_answer = isinstance(item, dict) and item.get("tool_call_id") == call_id and "content" in item
    return item | change(item) if is_answer else item
