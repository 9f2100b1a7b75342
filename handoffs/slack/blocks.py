"""Block Kit, and Slack's limits on it.

What an agent or a person wrote goes only in rich text or plain text, where Slack reads no markup.
"""

import json
from typing import Any

from handoffs.pages.text import plain

Block = dict[str, Any]

MOST_BLOCKS = 50
MOST_BYTES = 12_000  # Slack states no total, but has refused messages of about 13,000
MOST_BUTTONS = 25
MOST_OPTIONS = 100
TEXT_LENGTH = 3000
LABEL_LENGTH = 75
SHOWN_ON_A_BUTTON = 30  # Slack's apps may cut a longer label short
ID_LENGTH = 255


def cut(text: str, length: int) -> str:
    """Slack may count a character outside the basic plane as two."""
    if width(text) <= length:
        return text
    return text.encode("utf-16-le")[: 2 * (length - 1)].decode("utf-16-le", "ignore") + "…"


def width(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def label(text: str, length: int = LABEL_LENGTH) -> Block:
    return {"type": "plain_text", "text": cut(plain(text), length) or "–", "emoji": False}


def fits(blocks: list[Block], *, spare: int = 0) -> bool:
    size = len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":")).encode())
    return len(blocks) <= MOST_BLOCKS and size + spare <= MOST_BYTES


def button(action: str, text: str, **more: str) -> Block:
    return {"type": "button", "action_id": action, "text": label(text), **more}


class Text:
    """One rich text block, line by line. Headings and names are bold, and values never are."""

    def __init__(self, heading: str = "") -> None:
        self._parts: list[Block] = []
        if heading:
            self._write(heading, bold=True)

    def line(self, text: str) -> None:
        self._write(text)

    def value(self, name: str, text: str, note: str = "") -> None:
        """Text of several lines gets a frame, so that it cannot pass for further values."""
        self._write(" ".join(name.split()) + ": ", bold=True)
        if len(text.splitlines()) > 1:
            self._parts.append({"type": "rich_text_preformatted", "elements": _runs(text)})
        else:
            self._write(text, new_line=False)
        if note:
            self._write(f" ({' '.join(note.split())})", new_line=False, italic=True)

    def block(self) -> Block:
        return {"type": "rich_text", "elements": self._parts}

    def _write(self, text: str, *, new_line: bool = True, **style: bool) -> None:
        if not self._parts or self._parts[-1]["type"] != "rich_text_section":
            self._parts.append({"type": "rich_text_section", "elements": []})
        elif new_line:
            text = "\n" + text
        self._parts[-1]["elements"] += _runs(text, **style)


def _runs(text: str, **style: bool) -> list[Block]:
    text, step = plain(text), TEXT_LENGTH // 2
    styled = {"style": style} if style else {}
    return [
        {"type": "text", "text": text[at : at + step], **styled} for at in range(0, len(text), step)
    ]
