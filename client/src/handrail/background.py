"""A call's `facts` and `context`, which may be functions of the call."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import quote_plus, unquote

from handrail import values
from handrail.wire import Json

_SHORTEST_SECRET = 3  # masking a shorter one would garble every word that has it
_JSON_LAYERS = 3  # of JSON within JSON
_JSON_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u(?!0000)[0-9a-fA-F]{4})+')


def resolved(options: Mapping[str, Any], tool: str, arguments: Json) -> Json:
    """The options with both worked out. The arguments' secrets are masked in the context too."""
    found = dict(options)
    for name in ("facts", "context"):
        if callable(function := found.get(name)):
            found[name] = function(tool, values.natural(arguments))
    if found.get("context") and (secrets := set(texts(list(values.secrets(arguments))))):
        found["context"] = masked(values.plain(found["context"], "context"), secrets)
    return found


def texts(value: Any) -> Iterator[str]:
    """Every string and number in a value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def masked(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {name: masked(item, secrets) for name, item in value.items()}
    if isinstance(value, list):
        return [masked(item, secrets) for item in value]
    # An error may quote a secret trimmed, or a line at a time.
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    text = _without_any(str(value), {*secrets, *lines})
    return value if text == str(value) else text


def _without_any(text: str, secrets: Collection[str], layers: int = _JSON_LAYERS) -> str:
    """Writers of JSON escape different characters, so it is also searched with those undone."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            for spelling in _spellings(secret):
                text = _without(text, spelling)
    decoded = _JSON_ESCAPES.sub(_unescaped, text)
    if not layers or decoded == text:
        return text
    deeper = _without_any(decoded, secrets, layers - 1)
    return text if deeper == decoded else deeper


def _unescaped(escapes: re.Match[str]) -> str:
    text: str = json.loads(f'"{escapes[0]}"')
    return text.encode(errors="replace").decode()


def _spellings(text: str) -> list[str]:
    """A text as it is, and as a form, JSON, JSON within JSON or `repr` would hold it."""
    in_json = [json.dumps(text, ensure_ascii=escapes)[1:-1] for escapes in (True, False)]
    twice = [values.text(each)[1:-1] for each in in_json]
    found = [*twice, *in_json, repr(text)[1:-1], quote_plus(text, errors="replace"), text]
    return list(dict.fromkeys(found))


def _without(text: str, secret: str) -> str:
    """Each part of a URL escapes other characters, so a word is also searched with those undone."""

    def in_url(word: re.Match[str]) -> str:
        decoded = unquote(word[0])
        hidden = decoded.replace(secret, values.MASK).replace(unquote(secret), values.MASK)
        return word[0] if hidden == decoded else hidden

    text = text.replace(secret, values.MASK)
    return re.sub(r"(?<!\S)[^\s%]*%\S*", in_url, text) if "%" in text else text
