"""Text from agents and people as safe HTML, in which nothing is hidden."""

import re
from html import escape

from django.utils.safestring import SafeString

# Controls, and whatever has no width or changes the direction of its neighbours. Joiners and
# variation selectors are here too: they can carry a hidden message, or make two ids look alike.
UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
    # One selector straight after a symbol only picks how that emoji is drawn.
    "|(?<![\u203c-\u3299\U0001f000-\U0001faff])[\ufe0e\ufe0f]+"
)
_NAMED_IN_A_RUN = 4
_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)


def _codes(run: str) -> str:
    codes = " ".join(f"U+{ord(character):04X}" for character in run[:_NAMED_IN_A_RUN])
    return codes + (f" and {len(run) - _NAMED_IN_A_RUN} more" if run[_NAMED_IN_A_RUN:] else "")


def _mark(match: re.Match[str]) -> str:
    return f'<span class="unseen" title="Invisible character">{_codes(match[0])}</span>'


def mark_unseen(html: str) -> str:
    """For HTML that has no untrusted text in its attributes."""
    return UNSEEN.sub(_mark, html)


def literal(text: object) -> SafeString:
    """Escaped, with each invisible character replaced by its code."""
    return SafeString(mark_unseen(escape(str(text))))


def visible(text: object) -> SafeString:
    """The same, but Arabic or Hebrew runs its own way, and cannot reorder what is beside it."""
    html = literal(text)
    return (
        html
        if html.isascii() or not _RIGHT_TO_LEFT.search(html)
        else SafeString(f"<bdi>{html}</bdi>")
    )


def plain(text: object) -> str:
    """The same for places that take no markup, such as a title. It is not escaped."""
    return UNSEEN.sub(lambda match: f"[{_codes(match[0])}]", str(text))
