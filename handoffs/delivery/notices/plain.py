"""Makes text inert wherever it is shown.

Each mail program and chat service has its own markup, mentions and way of finding links, and most
have no escape for all three. So the characters that start them are replaced by ones that read
alike and mean nothing.
"""

import re

LENGTH = 200

_ALIKE = str.maketrans("<>[]*~`|\\@", "‹›()∗∼ˋ¦⧵＠")
_DOT = "[.。．｡]"
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"(?<=\S){_DOT}(?=[^\W\d_]{{2}})", "(.)"),  # a host name
        (rf"(?<=\d){_DOT}(?=\d+{_DOT}\d)", "(.)"),  # an IP address, but not 420.50
        (r"(?<![\d\s]):(?=\S)|:(?=[^\d\s])", ": "),  # a scheme or an emoji's name, but not 10:30
        (r"/(?=/)", "/ "),
        (r"(?<![^\W_])_|_(?![^\W_])", "ˍ"),  # emphasis, but not order_id
        (r"&(?=#?\w+;)", "＆"),  # a character reference
        (r"#(?!\d)", "＃"),  # a channel or a heading, but not #1007
        (r"=(?=\?)", "＝"),  # an encoded word in a mail's header
        (r"\{(?=\{)", "{ "),  # a function in an Adaptive Card
    )
]


def plain(text: str, length: int = LENGTH) -> str:
    """One line, with no markup, mention or link, and no invisible or direction-changing mark."""
    line = " ".join(text[: 2 * length].split())
    line = "".join(each if each.isprintable() else "�" for each in line)
    if len(line) > length:
        line = line[: length - 1] + "…"
    line = line.translate(_ALIKE)
    for pattern, replacement in _RULES:
        line = pattern.sub(replacement, line)
    return line
