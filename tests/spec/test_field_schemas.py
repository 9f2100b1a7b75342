"""Schemas as pydantic and zod emit them: `check` takes them, and they take their own JSON."""

import json
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Literal

import jsonschema_rs
import pytest
from agents.strict_schema import ensure_strict_json_schema
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, Field
from pydantic_ai import InlineDefsJsonSchemaTransformer

from handoffs.domain.payloads import field_errors
from roles_app.conduct.contracts import schema_of
from tests.spec.specs import compiled, handoff


class Card(BaseModel):
    method: Literal["card"]


class Transfer(BaseModel):
    method: Literal["transfer"]
    iban: str


class Order(BaseModel):
    payment: Card | Transfer = Field(discriminator="method")
    placed: datetime = datetime(2027, 3, 1, 9, 30)  # noqa: DTZ001
    opens: time = time(9, 30)
    waits: list[timedelta] = [timedelta(seconds=1.5), timedelta(days=-400, hours=2), timedelta(0)]
    total: Decimal = Decimal("12.50")


ORDER = Order(payment=Card(method="card")).model_dump(mode="json")
ADDRESS = {"type": "object", "required": ["street"]}


def fields(**schemas):
    listed = json.dumps([{"name": name, "schema": schema} for name, schema in schemas.items()])
    return compiled(handoff(f"payload_to_human: {listed}")).kinds[0].fields


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            Order.model_json_schema(),
            [ORDER, ORDER | {"placed": "2027-03-01T09:30:00+01:00"}],
            [
                ORDER | change
                for change in (
                    {"payment": {"method": "transfer"}},
                    {"placed": "2027-02-30T09:30:00"},
                    {"placed": "2027-03-01"},
                    {"opens": "25:00:00"},
                    {"waits": ["PT"]},
                )
            ],
        ),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, [1], [0]),
        ({"type": "string", "nullable": True, "example": "a"}, [None, "a"], [1]),
        ({"type": "string", "enum": ["a"], "nullable": True}, [None, "a"], ["b"]),
        ({"type": "array", "items": [{"type": "string"}]}, [["a"]], [[1]]),
        (
            {"properties": {"nullable": ADDRESS, "b": {"$ref": "#/properties/nullable"}}},
            [{"b": {"street": "s"}}],
            [{"b": {}}, {"nullable": {}}],
        ),
        ({"type": "array", "items": {"$ref": "#"}}, [[[], [[]]]], [[[1]]]),
        ({"$ref": "#home", "$defs": {"a": {"$anchor": "home", **ADDRESS}}}, [{"street": 1}], [{}]),
    ],
    ids=range(8),
)
def test_the_server_and_the_role_card_take_the_same_values(schema, good, bad):
    declared = fields(x=schema)
    card = jsonschema_rs.validator_for(schema_of(declared))
    for value in good:
        assert field_errors(declared, {"x": value}, at="payload") == []
        assert card.is_valid({"x": value})
    for value in bad:
        assert field_errors(declared, {"x": value}, at="payload"), value
        assert not card.is_valid({"x": value}) or "placed" in value


def test_definitions_move_to_the_root_and_two_of_one_name_stay_apart():
    other = {"$ref": "#/definitions/Card", "definitions": {"Card": {"type": "integer"}}}
    schema = schema_of(fields(order=Order.model_json_schema(), number=other))
    assert [*schema["$defs"]] == ["Card", "Transfer", "Card_2"]
    properties = dereference_refs(schema)["properties"]
    assert properties["number"] == {"type": "integer"}
    assert "iban" in json.dumps(properties["order"])
    assert (
        InlineDefsJsonSchemaTransformer(schema).walk()["properties"]["number"]["type"] == "integer"
    )
    assert "Transfer" in ensure_strict_json_schema(schema)["$defs"]
