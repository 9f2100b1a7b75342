"""One part of a tool's schema that cannot be read leaves the other checks standing."""

import pytest

from handrail import schemas
from handrail.asking import Question
from handrail.errors import BadArguments


@pytest.mark.parametrize("dialect", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
@pytest.mark.parametrize(
    ("part", "value"),
    [
        ({"type": "string", "pattern": r"^\p{L}+$"}, "é"),
        ({"type": "array", "items": {"anyOf": [{"pattern": "(?<name>a)"}]}}, ["a"]),
        ({"patternProperties": {r"^\p{L}$": {}}, "additionalProperties": False}, {"é": 1}),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5),
        ({"type": "string", "required": True}, "a"),
        ({"type": ["any", "null"]}, "a"),
        ({"$ref": "#/$defs/missing"}, "a"),
    ],
)
def test_the_other_arguments_are_still_checked(dialect, part, value):
    schema = dialect | {"properties": {"odd": part, "days": {"type": "integer", "default": 3}}}
    assert schemas.for_gate(schema, {"odd": value}) == {"odd": value, "days": 3}
    with pytest.raises(BadArguments, match="days: 'a week'"):
        schemas.for_gate(schema, {"odd": value, "days": "a week"})


def test_a_default_is_not_sent_since_it_may_be_a_secret():
    secret, choice = {"format": "password"}, {"enum": [{"default": 1}]}
    own = {"default": secret | {"default": "hunter2"}, "mode": choice}
    schema = {"anyOf": [{"properties": own, "examples": [{"default": "hunter2"}]}]}
    sent = Question({"input_schema": schema}).body["input_schema"]
    assert sent == {"anyOf": [{"properties": {"default": secret, "mode": choice}}]}
