"""A reviewer sees what an argument holds, whatever serializers or `validate_call` make of it."""

import functools
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    HttpUrl,
    PlainSerializer,
    SecretStr,
    ValidationError,
    model_serializer,
    validate_call,
)

from handrail import Denied, Handrail, HandrailError, values
from handrail.showing import in_full
from handrail.testing import FakeHandrail
from tests.client.support import Background
from tests.client.test_unseen_values import run_pydantic_ai

Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]
FRAMEWORKS = ["langchain", "openai-agents", "pydantic-ai"]


class Payee(BaseModel):
    name: str


class Company(Payee):
    overdraft: bool = True


class Terse(BaseModel):
    to: str
    copy_to: str = "everyone"

    @model_serializer
    def only_to(self):
        return {"to": self.to}


class Payment(BaseModel):
    account: Annotated[str, PlainSerializer(lambda account: account[:3])]
    force: Annotated[bool, PlainSerializer(lambda force: not force)]
    at: Annotated[datetime, PlainSerializer(lambda at: at.date())]
    orders: Annotated[list[str], PlainSerializer(lambda orders: orders[:1])]
    payee: Payee
    mail: Terse


class LinkedPayment(Payment):
    receipt: HttpUrl


SHOWN = {
    "account": "***-NL91",
    "force": True,
    "at": "2027-01-01T23:00:00",
    "orders": ["A", "B"],
    "payee": {"name": "Acme", "overdraft": True},
    "mail": {"to": "ops", "copy_to": "everyone"},
}


@pytest.mark.parametrize("way", ["tool", "ask"])
@pytest.mark.parametrize(
    "edit", [{}, {"account": "***"}, {"account": "NL9"}, {"force": False}, {"orders": ["A"]}]
)
def test_no_serializer_hides_or_rewrites_what_is_acted_on(way, edit):
    payment = Payment(**SHOWN | {"payee": Company(name="Acme")})
    with FakeHandrail() as fake:
        fake.approve("pay", edits={f"payment.{name}": to for name, to in edit.items()})
        if way == "tool":
            got = Handrail().tool("pay")(lambda payment: payment)(payment)
        else:
            got = Handrail().ask("pay", {"payment": payment}).payload["payment"]
    assert fake.asked[0].payload == {"payment": SHOWN}
    assert dict(got) == dict(payment) | edit


def test_an_adapter_shows_the_same_beside_a_type_that_only_pydantic_can_dump():
    from handrail.adapters.arguments import Arguments

    shown = SHOWN | {"receipt": "https://example.org/"}
    payment = LinkedPayment(**shown | {"payee": Company(name="Acme")})
    assert Arguments({"payment": shown}, {"payment": payment}, {}, dict).shown == {"payment": shown}


def test_a_serializer_may_mask_a_value_spell_a_number_or_describe_an_object():
    class Card(BaseModel):
        number: Annotated[str, PlainSerializer(lambda number: f"****{number[-4:]}")]
        limit: Annotated[Decimal, PlainSerializer(str)]
        bank: Annotated[object, PlainSerializer(lambda _: "Acme")]
        fee: Cents

    card = Card(number="4111111111111111", limit="12.50", bank=object(), fee=1)
    shown = {"number": "****1111", "limit": "12.50", "bank": "Acme", "fee": 100}
    assert in_full(card) == shown


def test_a_secret_is_masked_though_its_serializer_reveals_it():
    class Login(BaseModel):
        password: Annotated[SecretStr, PlainSerializer(lambda secret: secret.get_secret_value())]

    assert in_full(Login(password="hunter2")) == {"password": values.MASK}


def test_context_is_sent_as_it_dumps_itself_with_the_arguments_secrets_masked():
    class Login(Payee):
        password: SecretStr

    class Account(BaseModel):
        owner: Payee

    context = {"mail": Terse(to="ops"), "note": "Use hunter2"}
    with FakeHandrail() as fake:
        fake.approve("pay")
        account = Account(owner=Login(name="A", password="hunter2"))
        Handrail().check_tool("pay", {"account": account}, context=context)
    sent = fake.asked[0].request["context"]
    assert sent == {"mail": {"to": "ops"}, "note": f"Use {values.MASK}"}


@pytest.mark.parametrize("kind", ["function", "async", "method", "bound method"])
@pytest.mark.parametrize(("edits", "cents"), [({}, 500), ({"amount": 400}, 400)])
def test_validate_call_beneath_the_decorator_converts_before_review_and_only_then(
    kind, edits, cents
):
    gate = Handrail().tool("pay")

    @validate_call
    def pay(amount: Cents, force: bool, copies: int = Field(2)):
        return amount, force, copies

    @validate_call
    async def pay_later(amount: Cents, force: bool, copies: int = Field(2)):
        return amount, force, copies

    class Till:
        @validate_call
        def pay(self, amount: Cents, force: bool, copies: int = Field(2)):
            return amount, force, copies

        gated = gate(pay)

    call = {
        "function": gate(pay),
        "async": lambda *args: Background(gate(pay_later), *args).result(),
        "method": Till().gated,
        "bound method": gate(Till().pay),
    }[kind]
    with FakeHandrail() as fake:
        fake.approve("pay", edits=edits)
        assert call(5, "no") == (cents, False, 2)
    assert fake.asked[0].payload == {"amount": 500, "force": False, "copies": 2}


def test_validate_call_still_refuses_a_call_an_edit_and_a_result():
    Whole = int

    @Handrail().tool
    @validate_call(config={"strict": True}, validate_return=True)
    def pay(amount: Annotated["Whole", Field(multiple_of=10)]) -> int:
        return "nothing"

    with FakeHandrail() as fake:
        with pytest.raises(ValidationError):
            pay("20")
        assert not fake.asked
        fake.approve("pay", edits={"amount": 13})
        fake.approve("pay")
        with pytest.raises(Denied, match="multiple of 10"):
            pay(20)
        with pytest.raises(ValidationError, match="nothing"):
            pay(20)


def run_tool(framework, function, arguments):
    """Gives what the model was told, or the error that stopped the run."""
    try:
        if framework == "decorator":
            logged = functools.wraps(function)(lambda *args, **named: function(*args, **named))
            return str(Handrail().tool(logged)(**arguments))
        if framework == "langchain":
            from handrail.langgraph import gated

            return str(gated(function).invoke(arguments))
        if framework == "pydantic-ai":
            from pydantic_ai import Tool

            return str(run_pydantic_ai(Tool(function), arguments))
        return Background(run_openai_agent, function, arguments).result()
    except HandrailError as error:
        return str(error)


async def run_openai_agent(function, arguments):
    from agents import Agent, RunConfig, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from handrail.openai_agents import gated, run

    call = function_call("pay", arguments, call_id="1")
    model = ScriptedModel([[call], [assistant_message("Done")]])
    agent = Agent("Support", model=model, tools=[gated(function_tool(function))])
    result = await run(agent, "Go", run_config=RunConfig(tracing_disabled=True))
    return str([item.output for item in result.new_items if hasattr(item, "output")])


@pytest.mark.parametrize("framework", [*FRAMEWORKS, "decorator"])
def test_a_call_that_validate_call_would_convert_after_review_is_refused_first(framework):
    ran = []

    @validate_call
    def pay(amount: Cents):
        """Pays."""
        ran.append(amount)

    with FakeHandrail() as fake:
        fake.approve("pay")
        assert "validate_call" in run_tool(framework, pay, {"amount": 5})
    assert (fake.asked, ran) == ([], [])


@pytest.mark.parametrize("framework", [*FRAMEWORKS, "decorator"])
@pytest.mark.parametrize(("amount", "runs"), [(40, [40]), (900, [])])
def test_a_second_validation_may_stay_while_it_changes_nothing(framework, amount, runs):
    ran = []

    @validate_call
    def pay(amount: Annotated[int, AfterValidator(lambda amount: min(amount, 100))]):
        """Pays."""
        ran.append(amount)

    with FakeHandrail() as fake:
        fake.approve("pay", edits={"amount": amount})
        run_tool(framework, pay, {"amount": 5})
    assert (len(fake.asked), ran) == (1, runs)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_showing_an_iterable_does_not_empty_it(framework):
    ran = []

    def pay(skip: Iterable[int]):
        """Pays all but these."""
        ran.append(list(skip))

    with FakeHandrail() as fake:
        fake.approve("pay")
        run_tool(framework, pay, {"skip": [1, 2]})
    assert (fake.asked[0].payload, ran) == ({"skip": [1, 2]}, [[1, 2]])


def test_an_iterator_inside_a_model_is_refused_since_reading_it_would_empty_it():
    from handrail.adapters.arguments import Arguments

    class Job(BaseModel):
        skip: Iterable[int]

    with pytest.raises(HandrailError, match="list"):
        Arguments({"job": {"skip": [1]}}, {"job": Job(skip=[1])}, {}, dict)
