"""Values that a dump or a schema reader could miss are shown before a tool runs with them."""

import pytest
from pydantic import BaseModel, Field, HttpUrl, field_validator

from handrail import Handrail, values
from handrail.testing import FakeHandrail
from tests.client.frameworks import THREAD
from tests.client.test_langgraph import graph_of


class Order(BaseModel):
    cents: int
    memo: str = ""
    force: bool = Field(False, exclude=True)
    copies: int = Field(1, exclude_if=lambda copies: copies > 1)

    @field_validator("cents")
    @classmethod
    def from_euros(cls, euros):
        return euros * 100


def test_a_gated_function_shows_excluded_fields_and_takes_edits_beside_and_to_them():
    @Handrail().tool
    def pay(orders: list[Order]):
        return dict(orders[0])

    shown = {"cents": 200, "memo": "", "force": True, "copies": 3}
    for edit in ({}, {"memo": "Late"}, {"force": False}):
        with FakeHandrail() as fake:
            fake.approve("pay", edits={f"orders.0.{name}": to for name, to in edit.items()})
            assert pay([Order(cents=2, force=True, copies=3)]) == shown | edit
            assert fake.asked[0].payload == {"orders": [shown]}


def test_an_adapter_shows_an_excluded_field_beside_a_type_that_only_pydantic_can_dump():
    from handrail.adapters.arguments import Arguments

    class Call(BaseModel):
        url: HttpUrl
        force: bool = Field(False, exclude=True)

    sent = {"call": {"url": "https://example.org/", "force": True}}
    assert Arguments(sent, {"call": Call(**sent["call"])}, {}, dict).shown == sent


def test_the_gateway_shows_defaults_and_masks_secrets_inside_a_tuple():
    from handrail.mcp.arguments import for_gate

    options = {"properties": {"permanent": {"default": True}}}
    schema = {"properties": {"job": {"prefixItems": [options, {"format": "password"}]}}}
    shown = values.plain(for_gate(schema, {"job": [{}, "hunter2"]}))
    assert shown == {"job": [{"permanent": True}, values.MASK]}


def test_the_gateway_shows_defaults_and_masks_secrets_under_a_pattern_of_names():
    from handrail.mcp.arguments import for_gate

    parts = {
        "^job_": {"properties": {"permanent": {"default": True}}},
        "_key$": {"writeOnly": True},
    }
    shown = values.plain(for_gate({"patternProperties": parts}, {"job_1": {}, "a_key": "hunter2"}))
    assert shown == {"job_1": {"permanent": True}, "a_key": values.MASK}


@pytest.mark.parametrize("way", ["ask", "open", "langgraph"])
def test_a_handoff_shows_the_excluded_fields_that_its_caller_will_act_on(way):
    from handrail import langgraph

    payload = {"orders": [Order(cents=2, force=True)]}
    with FakeHandrail() as fake:
        fake.approve("pay", edits={"orders.0.force": False})
        if way == "open":
            Handrail().open("pay", payload)
        elif way == "ask":
            assert Handrail().ask("pay", payload).payload["orders"][0].force is False
        else:
            graph = graph_of(lambda _: dict(langgraph.ask("pay", payload).payload["orders"][0]))
            assert langgraph.invoke(graph, {}, THREAD)["force"] is False
    shown = {"cents": 200, "memo": "", "copies": 1, "force": True}
    assert fake.asked[0].payload == {"orders": [shown]}


def test_a_sub_agents_prompt_with_a_repeated_key_is_shown_whole():
    from handrail.claude_code.sub_agents import _work

    prompt = '{"claim": "Delete it all", "claim": "Check it"}'
    assert _work("Check", prompt, "builder")["brief"] == {"prompt": prompt}
