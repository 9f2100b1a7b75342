"""What a payload must hold, how it may be edited, and its title."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import jsonschema_rs

from handoffs.domain import jsontext, masking, paths
from handoffs.domain.errors import MOST_ERRORS, FieldError, Invalid
from handoffs.domain.kinds import Field, Rules
from handoffs.domain.paths import MISSING, Path
from handoffs.domain.schema_messages import explained
from handoffs.domain.schemas import describes

TITLE_LENGTH = 200
MOST_SUGGESTIONS = 5  # each compares a name with every declared one
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


_TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]:([0-5][0-9]|60)(\.[0-9]+)?"
_TIME += r"([Zz]|[-+]([01][0-9]|2[0-3]):[0-5][0-9])?"
_DURATION = re.compile(
    r"-?P(?=.)(NY)?(NM)?(NW)?(ND)?(T(?=.)(NH)?(NM)?(NS)?)?".replace(
        "N", r"[0-9]{1,30}(\.[0-9]{1,30})?"
    )
)


def _is_date_time(text: str) -> bool:
    parts = re.fullmatch(rf"([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})[Tt]{_TIME}", text)
    try:
        return bool(parts and date.fromisoformat(parts[1]))
    except ValueError:
        return False


# JSON Schema's own formats refuse what pydantic writes for them: a time with no zone, and a
# duration that has a fraction or a sign.
TIME_FORMATS: dict[str, Callable[[str], bool]] = {
    "date-time": _is_date_time,
    "time": lambda text: bool(re.fullmatch(_TIME, text)),
    "duration": lambda text: bool(_DURATION.fullmatch(text)),
}


@lru_cache(maxsize=4096)
def validator(schema_text: bytes) -> jsonschema_rs.Validator:
    """Raises ValueError for a bad schema. It never fetches a `$ref`."""
    return jsonschema_rs.validator_for(
        jsontext.loads(schema_text), offline=True, validate_formats=True, formats=TIME_FORMATS
    )


def field_errors(
    fields: Sequence[Field], values: Mapping[str, Any], *, at: str, closed: bool = True
) -> list[FieldError]:
    """Each missing and ill-typed field of `values` and, if `closed`, each undeclared one."""
    errors = []
    declared = [paths.split(field.name) for field in fields]
    for field, path in zip(fields, declared, strict=True):
        value = paths.get(values, path)
        if value is MISSING:
            if not field.optional:
                errors.append(FieldError(f"{at}.{field.name}", "This field is required."))
        elif field.schema is not None:
            errors += schema_errors(field.schema, value, at=f"{at}.{field.name}")
    if closed:
        names = [field.name for field in fields]
        for number, path in enumerate(islice(_undeclared(values, declared), MOST_ERRORS)):
            name = paths.join(path)
            message = _undeclared_message(name, names, suggest=number < MOST_SUGGESTIONS)
            errors.append(FieldError(f"{at}.{name}", message))
    return errors


def schema_errors(schema: Any, value: Any, *, at: str) -> Iterator[FieldError]:
    errors = validator(jsontext.encode(schema)).iter_errors(value)
    for path, message in islice(chain.from_iterable(map(explained, errors)), MOST_ERRORS):
        place = f"{at}.{paths.join(path)}" if path else at
        yield FieldError(place, (message if len(message) < 300 else "…" + message[-300:]) + ".")


def _undeclared(value: Any, declared: list[Path]) -> Iterator[Path]:
    rests: dict[str, list[Path]] = {}
    for path in declared:
        rests.setdefault(path[0], []).append(path[1:])
    for key, item in paths.children(value):
        below = rests.get(key)
        if not below:
            yield (key,)
        elif () not in below:
            if not isinstance(item, dict | list):
                yield (key,)
            yield from ((key, *rest) for rest in _undeclared(item, below))


def _undeclared_message(name: str, names: list[str], *, suggest: bool) -> str:
    if name.replace("\\.", ".") in names:
        return "A dotted name is a path: send it as nested objects."
    if any(other.startswith(name + ".") for other in names):
        return "This must be an object."
    return "The spec does not declare this field." + (suggestion(name, names) if suggest else "")


def suggestion(word: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    if near := get_close_matches(word[:100], known, n=1):
        return f" Did you mean '{near[0]}'?"
    known = list(dict.fromkeys(known))
    more = ", …" if len(known) > 20 else ""
    return f" Use one of: {', '.join(known[:20])}{more}." if known else ""


def editable_patterns(rules: Rules) -> list[Path]:
    names = [field.name for field in rules.fields if field.editable]
    return [paths.split(name) for name in (*names, *rules.editable)]


def apply_edits(
    rules: Rules,
    payload: dict[str, Any],
    edits: Mapping[str, Any],
    *,
    max_depth: int,
    described: Sequence[Field] = (),
) -> dict[str, Any]:
    """A copy of `payload` with `edits` made in order. The result passes the payload's rules.

    `described` has a tool's own schemas, which the caller checks the result against.
    """
    if not edits:
        return payload
    # Copied through text, so that a later edit cannot reach into an earlier one's value.
    edited, edits = jsontext.loads(jsontext.encode([payload, edits]))
    patterns = set(editable_patterns(rules))
    starred = [pattern for pattern in patterns if "*" in pattern]
    declared = {paths.split(field.name) for field in rules.fields}
    schemas = {
        paths.split(f.name): f.schema for f in (*described, *rules.fields) if f.schema is not None
    }
    errors = []
    for name, value in edits.items():
        path = paths.split(name)
        before = paths.get(edited, path)
        problem = None
        if len(path) + jsontext.depth(value) > max_depth:
            problem = f"This would nest the payload more than {max_depth} levels deep."
        elif not (
            any(path[:length] in patterns for length in range(1, len(path) + 1))
            or any(paths.covers(pattern, path) for pattern in starred)
        ):
            problem = "The spec does not let reviewers edit this field."
        elif before is MISSING and path not in declared:
            problem = "The payload has no such field."
        elif _changes_type(edited, path, value, schemas):
            problem = f"This must stay {jsontext.type_name(before)}."
        elif not paths.put(edited, path, value):
            problem = "The payload has no such field."
        if problem:
            errors.append(FieldError(f"edits.{name}", problem))
    errors += field_errors(rules.fields, edited, at="edits", closed=not rules.any_payload)
    if errors:
        raise Invalid(errors)
    return edited


def _changes_type(payload: Any, path: Path, after: Any, schemas: Mapping[Path, Any]) -> bool:
    """A schema may allow several types. Where none speaks of a value, it keeps its type."""
    before = paths.get(payload, path)
    if before is MISSING or before is None:
        return False
    return jsontext.type_name(before) != jsontext.type_name(after) and not any(
        describes(schemas[path[:end]], paths.get(payload, path[:end]), path[end:])
        for end in range(1, len(path) + 1)
        if path[:end] in schemas
    )


def title(rules: Rules, payload: Mapping[str, Any], evidence: Mapping[str, Any]) -> str:
    """Plain substitution: `str.format` would let a template reach attributes."""
    payload = masking.hidden(payload, evidence)
    if facts := evidence.get("facts"):
        payload = {**payload, "facts": masking.hidden(facts, evidence)}

    def fill(match: re.Match[str]) -> str:
        value = paths.get(payload, paths.split(match[1].strip()))
        return "–" if value is MISSING else _words(value)

    text = " ".join(PLACEHOLDER.sub(fill, rules.title).split()) or rules.name
    return text if len(text) <= TITLE_LENGTH else text[: TITLE_LENGTH - 1] + "…"


def _words(value: Any) -> str:
    if isinstance(value, dict | list):
        items = (_words(item) for _, item in islice(paths.children(value), 8))
        return ", ".join(items)[:TITLE_LENGTH]
    return value[: TITLE_LENGTH + 1] if isinstance(value, str) else jsontext.shown(value)
