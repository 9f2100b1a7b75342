"""Values that a dump or a schema reader could miss are shown before a tool runs with them."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, PlainSerializer, field_validator

from handrail import Handrail, HandrailError, values
from handrail.showing import in_full
from handrail.testing import FakeHandrail
from tests.client.frameworks import THREAD
from tests.client.support import Background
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


def run_pydantic_ai(tool, arguments):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from handrail.pydantic_ai import HandrailGate

    def model(messages, _):
        return ModelResponse(
            [TextPart("Done") if messages[1:] else ToolCallPart(tool.name, arguments)]
        )

    agent = Agent(FunctionModel(model), tools=[tool], capabilities=[HandrailGate()])
    return Background(agent.run, "Go").result().all_messages()[2].parts[0].content


@pytest.mark.parametrize("kind", ["subclass", "LangChain schema", "Pydantic AI schema"])
def test_a_default_that_only_the_signature_has_is_shown(kind):
    from langchain_core.tools import BaseTool, StructuredTool
    from pydantic_ai import Tool

    from handrail.langgraph import gated

    ran, properties = [], {"order": {"type": "string"}, "amount": {"type": "number"}}
    schema = {"type": "object", "properties": properties}

    def pay(order, amount=900, api_key="hunter", live=True, db="pg://a:b@c", to="main"):
        ran.append(amount)

    class Pay(BaseTool):
        def _run(self, order: str, amount: int = 900):
            ran.append(amount)

    for edits in ({}, {"amount": 40}):
        with FakeHandrail() as fake:
            fake.approve("pay", edits=edits)
            if kind == "Pydantic AI schema":
                run_pydantic_ai(Tool.from_schema(pay, "pay", "Pays", schema), {"order": "A"})
            elif kind == "subclass":
                gated(Pay(name="pay", description="Pays")).invoke({"order": "A"})
            else:
                tool = StructuredTool(name="pay", description="Pays", args_schema=schema, func=pay)
                gated(tool).invoke({"order": "A"})
        others = {"api_key": values.MASK, "live": True, "db": values.MASK, "to": "main"}
        shown = {"order": "A", "amount": 900} | ({} if kind == "subclass" else others)
        assert fake.asked[0].payload == shown
    assert ran == [900, 40]


def test_a_langchain_tool_is_refused_if_it_would_not_get_an_argument_that_is_shown():
    from langchain_core.runnables import RunnableConfig

    from handrail.langgraph import gated

    def deploy(config: str = "production"):
        """Deploys."""

    def restart(service: str, config: RunnableConfig):
        """Restarts."""

    with pytest.raises(HandrailError, match="Rename"):
        gated(deploy)
    assert list(gated(restart).args) == ["service"]


@pytest.mark.parametrize(("amount", "runs"), [(40, [40]), (13, [])])
def test_pydantic_ais_args_validator_may_refuse_an_edit(amount, runs):
    from pydantic_ai import ModelRetry, Tool

    ran = []

    def pay(amount: int):
        ran.append(amount)

    def check(ctx, amount):
        if amount % 10:
            raise ModelRetry("Pay in tens.")

    with FakeHandrail() as fake:
        fake.approve("pay", edits={"amount": amount})
        told = run_pydantic_ai(Tool(pay, args_validator=check), {"amount": 90})
    assert ran == runs
    assert (
        ("Pay in tens" in str(told)) == ("Pay in tens" in str(fake.asked[0].result)) == (not runs)
    )


def test_a_serializer_does_not_put_another_number_in_place_of_the_one_that_is_acted_on():
    class Line(BaseModel):
        cents: Annotated[int, PlainSerializer(lambda cents: cents // 100)]

    class Bill(BaseModel):
        lines: list[Line]

    @Handrail().tool
    def pay(bill: Bill):
        return bill.lines[0].cents

    for cents in (120000, 1200):
        with FakeHandrail() as fake:
            fake.approve("pay", edits={"bill.lines.0.cents": cents})
            assert pay(Bill(lines=[Line(cents=120000)])) == cents
        assert fake.asked[0].payload == {"bill": {"lines": [{"cents": 120000}]}}


def test_a_model_that_reads_its_own_dump_back_is_shown_as_it_dumps_itself():
    class Price(BaseModel):
        euros: Annotated[
            int, AfterValidator(lambda n: n * 100), PlainSerializer(lambda n: n // 100)
        ]

    assert in_full(Price(euros=12)) == {"euros": 12}


def test_a_parameter_named_runtime_is_the_graphs_and_is_not_sent():
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from handrail.langgraph import gated, invoke

    ran = []

    def pay(amount: int, runtime):
        """Pays."""
        ran.append((amount, runtime.tool_call_id))

    tools = ToolNode([gated(pay)])
    builder = StateGraph(MessagesState).add_node(tools).add_edge(START, "tools")
    call = AIMessage("", tool_calls=[{"id": "c1", "name": "pay", "args": {"amount": 5}}])
    with FakeHandrail() as fake:
        fake.approve("pay", edits={"amount": 4})
        invoke(builder.compile(InMemorySaver()), {"messages": [call]}, THREAD)
    assert (fake.asked[0].payload, ran) == ({"amount": 5}, [(4, "c1")])
