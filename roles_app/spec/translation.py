"""A condition's tokens, and the role specification's own notation rewritten as CEL.

That notation is `x in {a, b}`, `OR`, `AND` and `NOT`. Go's `nil` is taken too.
"""

import json
import re
from collections.abc import Iterator

_STRING = "|".join(
    (
        r"""[rR][bB]?(?:'''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*")""",
        r"""[bB]?(?:'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\")""",
        r"""[bB]?(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")""",
    )
)
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
NUMBER = r"0[xX][0-9a-fA-F]+[uU]?|(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[uU]?"
COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">=", "in"})

# A dotted path is one token. Every character belongs to some token, so joining gives the text.
_TOKEN = re.compile(
    rf"{_STRING}|//[^\n]*|{NAME}(?:\.{NAME})*|{NUMBER}|\s+|[=!<>]=|&&|\|\||['\"].*|.", re.DOTALL
)
_SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "nil": "null"}
_CONNECTIVES = {"OR": "||", "AND": "&&", "NOT": "NOT", "IN": "in"}


def tokens(text: str) -> list[str]:
    """Comments and runs of white space each become one space."""
    return [" " if t.isspace() or t.startswith("//") else t for t in _TOKEN.findall(text)]


def is_path(token: str) -> bool:
    named = re.match(NAME, token) and token[-1] not in "'\""
    return bool(named) and token not in ("true", "false", "null", "in")


def to_cel(text: str) -> str:
    """CEL passes through unchanged, apart from its spacing."""
    parts = [_SIGNS.get(token, token) for token in _sets(tokens(text))]
    # Without a comparison, a lower-case `or` is more likely English: "fraud or abuse".
    formal = any(token in COMPARISONS - {"in"} or token[0] == "[" for token in parts)
    parts = [_CONNECTIVES.get(token.upper() if formal else token, token) for token in parts]
    return "".join(_negations(parts)).strip()


def _sets(parts: list[str]) -> Iterator[str]:
    place, previous = 0, ""
    while place < len(parts):
        token = parts[place]
        if token == "{" and previous.lower() == "in":
            end = next((n for n in range(place + 1, len(parts)) if parts[n] in ("{", "}")), place)
            if parts[end] == "}" and (members := _members(parts[place + 1 : end])):
                token, place = members, end
        yield token
        place, previous = place + 1, previous if token == " " else token


def _members(parts: list[str]) -> str | None:
    """A set's members as a CEL list, or None where the braces hold a CEL map."""
    if ":" in parts and any(token[-1] in "'\"" for token in parts):
        return None
    members = []
    for member in "".join("\0" if token == "," else token for token in parts).split("\0"):
        member = member.strip()
        if re.fullmatch(f"{_STRING}|-?(?:{NUMBER})|true|false", member):
            members.append(member)
        elif member in ("null", "nil"):
            members.append("null")
        elif member:
            members.append(json.dumps(member, ensure_ascii=False))
    return f"[{', '.join(members)}]"


def _negations(parts: list[str]) -> Iterator[str]:
    """`NOT` takes in a whole comparison, where CEL's `!` takes only the next value."""
    depth = 0
    opened: list[tuple[int, str]] = []  # each pending negation's depth, and what closes it
    for place, token in enumerate(parts):
        if token in ("&&", "||", ")", "]", ",", "?", ":"):
            while opened and opened[-1][0] == depth:
                yield opened.pop()[1]
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token != "NOT":
            yield token
        elif "in" in parts[place + 1 : place + 3]:
            opened.append((depth, " == false "))
        else:
            opened.append((depth, ") "))
            yield "!("
    yield from (closing for _, closing in reversed(opened))
