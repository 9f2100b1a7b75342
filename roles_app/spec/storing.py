"""A compiled spec as JSON. It is stored with each version, and it is what the gate reads."""

from decimal import Decimal

from msgspec import Struct, json
from msgspec.structs import replace

from handoffs.domain import jsontext
from roles_app.spec.model.workflow import Spec

# Raise this by one whenever a stored spec would compile to something else, or get another answer
# from the gate. `migrate` then compiles every stored version again, and records that it did.
# tests/upgrade/test_golden.py fails until you do.
FORMAT = 10


class _Stored(Struct):
    """Each trigger is stored once, and not again for every step that it follows."""

    spec: Spec
    step_triggers: dict[str, list[str]]


class _Counters(Struct):
    counters: dict[str, tuple[str, str]] = {}


class _StoredCounters(Struct):
    spec: _Counters


# Not `jsontext.decoder`, which limits exponents that a spec may have.
_decode = json.Decoder(_Stored, float_hook=Decimal).decode


def to_json(spec: Spec) -> str:
    steps = {id: replace(step, triggers=()) for id, step in spec.steps.items()}
    kinds = {id: [trigger.kind for trigger in step.triggers] for id, step in spec.steps.items()}
    return jsontext.dumps(_Stored(replace(spec, steps=steps), kinds))


def from_json(text: str) -> Spec:
    stored = _decode(text)
    spec: Spec = stored.spec
    steps = {
        id: replace(step, triggers=tuple(spec.triggers[kind] for kind in stored.step_triggers[id]))
        for id, step in spec.steps.items()
    }
    return replace(spec, steps=steps)


def with_counters_of(text: str, spec: Spec) -> Spec:
    """The one part of a stored spec, in any format, that its source does not give."""
    counters = json.decode(text, type=_StoredCounters).spec.counters
    return replace(spec, counters=counters)
