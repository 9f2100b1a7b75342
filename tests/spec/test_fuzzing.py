"""Seeded mutations of the manual's examples."""

import random
import re

from handoffs.domain import jsontext
from roles_app.spec import changes, load, reader, restore, storing
from roles_app.spec.findings import Findings
from tests.spec.specs import EXAMPLES, compiled

ODD = [
    *(None, True, False, 0, -1, 7, 10**40, jsontext.loads("1e900"), jsontext.loads("0.5")),
    *("", " ", "*", "[", "(", "()", "a (", "é", "٣ h", "²", "x" * 5000, "always", "NaN", "1e999"),
    *("99999999999 h", "- 1 h", "a - 0 s", "x in {", "NOT", "a.b(", "'", "\x1b", "site", "Bash"),
    *([], [[]], [None], [1, "a"], [{}], {}, {"": ""}, {"a": None}, {"$ref": "#"}, {"id": "x"}),
]
PIECES = [*"\n\t\r:-[]{},'\"#&*!|>%@`?\\", "<<: ", "&a ", "*a", "---\n", "\x00", "\x85", "\ufeff"]


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in list(items):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def tree(text):
    return reader.plain(reader.read(text, Findings()))


def with_values_changed(text, chance, parts):
    data = tree(text)
    for _ in range(chance.randint(1, 2)):
        holder, key = chance.choice(list(places(data)))
        other_key, other = chance.choice(parts)
        kin = [item for name, item in parts if name == key]
        value = chance.choice([chance.choice(ODD), other, chance.choice(kin or ODD)])
        value, move = jsontext.loads(jsontext.encode(value)), chance.random()
        if move < 0.2 and len(data) > 1:
            del holder[key]
        elif move < 0.4 and isinstance(holder, dict):
            holder[str(other_key)] = value
        elif move < 0.4:
            holder.append(holder[key])
        else:
            holder[key] = value
    return jsontext.encode(data)


def with_text_changed(text, chance, parts):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(PIECES) + text[at + chance.choice((0, 1, 9)) :]
    return text.encode()


def survive(seed, rounds):
    chance, passed = random.Random(seed), 0
    parts = [(key, holder[key]) for text in EXAMPLES for holder, key in places(tree(text))]
    originals = [(text, compiled(text)) for text in EXAMPLES]
    for _ in range(rounds):
        text, original = chance.choice(originals)
        data = chance.choice((with_values_changed, with_text_changed))(text, chance, parts)
        result = load(data, name="trial")
        assert result.ok == (not result.errors), data
        lines = len(re.split(r"\r\n|[\n\r\x85]", data.decode()))
        assert all(1 <= finding.line <= lines for finding in result.findings), data
        if result.ok:
            passed += 1
            assert restore(result.source, name="trial") == result.spec, data
            stored = storing.from_json(storing.to_json(result.spec))
            assert (stored, stored.digest) == (result.spec, result.spec.digest), data
            same = result.spec.digest == original.digest
            assert (changes(original, result.spec) == []) == same, data
    return passed


def test_no_mutation_raises_and_each_that_passes_can_be_restored_and_compared():
    assert 100 < survive(seed=1, rounds=2500) < 1500
