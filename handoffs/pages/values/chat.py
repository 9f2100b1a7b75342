"""`context.messages` as a chat. It reads OpenAI's chat and response items, and Anthropic's blocks.

The agent wrote all of it, the roles too. What is not understood is shown as plain values.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from handoffs.domain import jsontext, masking
from handoffs.domain.errors import Refusal
from handoffs.pages.values import prose
from handoffs.pages.values.render import show

TURNS_IN_VIEW = 4
MOST_TURNS = 300
_VALUES_A_TURN = 60
_MOST_FORMATTED = 4000  # characters; longer text is shown as written
_SPEAKERS = {"user": "User", "human": "User", "assistant": "Agent", "ai": "Agent"}
_INSTRUCTIONS = ("system", "developer")
_TEXTS = ("text", "input_text", "output_text")
_MEDIA = ("image", "image_url", "input_image", "input_audio", "document", "file", "input_file")
_CALLS = ("tool_use", "server_tool_use", "function_call", "function")
_RESULTS = ("tool_result", "function_call_output")


class Part(NamedTuple):
    label: str
    value: Any
    side: str = ""  # "user" or "agent" for what was said; blank for what is folded


class Turn(NamedTuple):
    label: str
    html: SafeString
    side: str


class Chat(NamedTuple):
    earlier: list[Turn]
    latest: list[Turn]
    left_out: int


def split(context: Any) -> tuple[list[dict[str, Any]], Any]:
    """The messages of a context, if they are a conversation, and the rest of it."""
    messages = context.get("messages") if isinstance(context, dict) else None
    if not isinstance(messages, list) or not all(map(_is_message, messages)):
        return [], context
    return messages, {name: value for name, value in context.items() if name != "messages"}


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("role") or item.get("type"), str)


def chat(messages: list[dict[str, Any]], evidence: Mapping[str, Any]) -> Chat | None:
    """For the decision page: the last few things that were said, with the rest folded above."""
    every = _Reader(evidence).parts(messages)
    parts = every[-MOST_TURNS:]
    spoken = [place for place, part in enumerate(parts) if part.side]
    start = max(spoken[-TURNS_IN_VIEW:][0] if spoken else 0, len(parts) - 3 * TURNS_IN_VIEW)

    def brief(value: Any) -> SafeString:
        return show(value, budget=_VALUES_A_TURN)

    earlier = [_turn(part, brief) for part in parts[:start]]
    latest = [_turn(part, brief, formatted=True) for part in parts[start:]]
    return Chat(earlier, latest, len(every) - len(parts)) if parts else None


def transcript(
    messages: list[dict[str, Any]], evidence: Mapping[str, Any], draw: Callable[[Any], SafeString]
) -> list[Turn]:
    """Every turn, with `draw` for the values that are not text."""
    return [_turn(part, draw) for part in _Reader(evidence).parts(messages)]


def _turn(part: Part, draw: Callable[[Any], SafeString], *, formatted: bool = False) -> Turn:
    if not isinstance(part.value, str):
        return Turn(part.label, draw(part.value), part.side)
    is_markdown = formatted and part.side == "agent" and len(part.value) <= _MOST_FORMATTED
    return Turn(
        part.label, (prose.markdown if is_markdown else prose.paragraphs)(part.value), part.side
    )


def _decoded(value: Any) -> Any:
    """A tool's arguments and results are often JSON inside a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError, Refusal):
            decoded = jsontext.loads(value)
            if jsontext.depth(decoded) <= 16:
                return decoded
    return value


class _Reader:
    def __init__(self, evidence: Mapping[str, Any]) -> None:
        self.evidence = evidence
        self.tools: dict[str, str] = {}  # by the id of each call

    def parts(self, messages: list[dict[str, Any]]) -> list[Part]:
        return [part for message in messages for part in self._message(message)]

    def _message(self, message: dict[str, Any]) -> Iterator[Part]:
        role, content = str(message.get("role") or message["type"]).lower(), message.get("content")
        if role in ("tool", "function") and "role" in message:
            yield self._result(message)
            return
        if "role" not in message and role not in (*_SPEAKERS, *_INSTRUCTIONS):
            yield self._block(message, Part("Other", None))
            return
        if role in _INSTRUCTIONS:
            speaker = Part("The agent's instructions", None)
        else:
            label = _SPEAKERS.get(role, role[:40].capitalize())
            speaker = Part(label, None, "agent" if label == "Agent" else "user")
        calls = message.get("tool_calls") or message.get("function_call") or []
        blocks = content if isinstance(content, list) else [content]
        blocks = [block for block in (*blocks, message.get("refusal")) if block not in (None, "")]
        yield from (self._block(block, speaker) for block in blocks)
        yield from map(self._call, calls if isinstance(calls, list) else [calls])
        if not (blocks or calls) and (rest := message.keys() - {"role", "content", "tool_calls"}):
            yield speaker._replace(value={k: v for k, v in message.items() if k in rest})

    def _block(self, block: Any, speaker: Part) -> Part:
        type = block.get("type") if isinstance(block, dict) else None
        if type in _TEXTS and isinstance(block.get("text"), str):
            return speaker._replace(value=block["text"])
        if type in _CALLS:
            return self._call(block)
        if type in _RESULTS:
            return self._result(block)
        if type in ("thinking", "reasoning", "redacted_thinking"):
            return Part("The agent's reasoning", block.get("thinking") or block.get("summary"))
        if type in _MEDIA:  # fetching it would tell its host that somebody is reading
            return speaker._replace(value=f"(Not shown: {type.replace('_', ' ')})")
        return speaker._replace(value=block)

    def _call(self, call: Any) -> Part:
        if not isinstance(call, dict):
            return Part("Called a tool", call)
        inner = call["function"] if isinstance(call.get("function"), dict) else call
        name = str(inner.get("name") or "a tool")[:100]
        self.tools[str(call.get("call_id") or call.get("id"))] = name
        given = (inner[key] for key in ("arguments", "input", "args") if key in inner)
        return Part(f"Called {name}", masking.hidden(_decoded(next(given, {})), self.evidence))

    def _result(self, result: dict[str, Any]) -> Part:
        id = result.get("tool_call_id") or result.get("tool_use_id") or result.get("call_id")
        name = self.tools.get(str(id)) or str(result.get("name") or "a tool")[:100]
        value = result.get("content", result.get("output"))
        if isinstance(value, list):
            inside = [self._inner(block) for block in value]
            value = inside[0] if len(inside) == 1 else inside
        return Part(
            f"{'Error' if result.get('is_error') else 'Result'} from {name}", _decoded(value)
        )

    def _inner(self, block: Any) -> Any:
        is_known = isinstance(block, dict) and block.get("type") in (*_TEXTS, *_MEDIA)
        return self._block(block, Part("", None)).value if is_known else block
