"""An edit keeps to a validator's limits, on whichever side of a conversion they are."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    WrapValidator,
    create_model,
    model_validator,
    validate_call,
)

from handrail import Handrail
from handrail.testing import FakeHandrail
from tests.client.frameworks import FRAMEWORKS
from tests.client.support import Background


def cents(euros):
    return euros * 100


IN_EUROS, IN_CENTS = Field(ge=5, le=100), Field(ge=500, le=10000)
Cents = Annotated[int, IN_EUROS, AfterValidator(cents)]
EDITS = [500, 1050, 10000], [50, 499, 10001, 500000]
# The type, what is sent, the edits that run and those that do not.
CASES = {
    "limit, then conversion": (Cents, 12, *EDITS),
    "conversion, then limit": (Annotated[int, AfterValidator(cents), IN_CENTS], 12, *EDITS),
    "before": (Annotated[int, IN_CENTS, BeforeValidator(cents)], 12, *EDITS),
    "wrap": (Annotated[int, IN_EUROS, WrapValidator(lambda n, check: check(n) * 100)], 12, *EDITS),
    "clamp": (Annotated[int, AfterValidator(lambda n: min(n, 100))], 12, [100], [101]),
    "rows": (list[Cents], [12, 13], [[1200], [1200, 1300, 900]], [[1200, 20000]]),
    "set": (Annotated[set[int], Field(max_length=2)], [9, 1], [[1, 5]], [[1, 5, 9]]),
    "words": (
        Annotated[list[str], Field(max_length=2), BeforeValidator(lambda text: text.split(","))],
        "x,y",
        [["z"], ["x", "z"]],
        [["x", "y", "z"]],
    ),
}


def agent(name):
    def run(hint, sent, ran):
        def pay(amount: hint, memo: str):
            """Pays."""
            ran.append(amount)

        calls = [("pay", {"amount": sent, "memo": ""})]
        Background(FRAMEWORKS[name], calls, ran, functions=[pay]).result()

    return run


def validated_function(hint, sent, ran):
    @Handrail().tool(for_model=True)
    @validate_call
    def pay(amount: hint):
        ran.append(amount)

    pay(sent)


def model(hint, sent, ran):
    order = create_model("Order", amount=hint, fee=Cents, __config__={"frozen": True})

    @Handrail().tool(for_model=True)
    def pay(order):
        ran.append(order.amount)

    pay(order(amount=sent, fee=7))


WAYS = {name: agent(name) for name in ("tool-node", "openai-agents", "pydantic-ai")}
WAYS |= {"validate_call": validated_function, "model": model}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", CASES)
def test_an_edit_runs_only_within_the_limits(case, way):
    hint, sent, within, beyond = CASES[case]
    ran = []
    for edit in (*within, *beyond):
        with FakeHandrail() as fake:
            fake.approve("pay", edits={"order.amount" if way == "model" else "amount": edit})
            WAYS[way](hint, sent, ran)
    assert [sorted(each) if case == "set" else each for each in ran] == within


@dataclass
class Plain:
    amount: int
    memo: str

    def __post_init__(self):
        if self.amount > 100 or len(self.memo) > 3:
            raise ValueError("Too much")
        self.amount *= 100


class Whole(BaseModel):
    amount: int
    memo: str

    @model_validator(mode="before")
    @classmethod
    def in_cents(cls, given):
        return vars(Plain(**given))


class Afterwards(BaseModel):
    amount: int
    memo: str

    @model_validator(mode="after")
    def in_cents(self):
        self.amount = Plain(self.amount, self.memo).amount
        return self


@pytest.mark.parametrize("record", [Plain, Whole, Afterwards])
def test_a_record_that_converts_as_a_whole_holds_each_edit_to_its_limits(record):
    ran = []

    @Handrail().tool(for_model=True)
    def pay(order):
        ran.append((order.amount, order.memo))

    for name, edit in [("amount", 900), ("amount", 20000), ("memo", "b"), ("memo", "long")]:
        with FakeHandrail() as fake:
            fake.approve("pay", edits={f"order.{name}": edit})
            pay(record(amount=12, memo="a"))
    assert ran == [(900, "a"), (1200, "b")]


@pytest.mark.parametrize("way", ["tool-node", "openai-agents", "pydantic-ai"])
def test_a_decimal_that_is_edited_as_text_is_a_decimal_within_its_limits(way):
    ran = []
    for edit in ("10.10", "900"):
        with FakeHandrail() as fake:
            fake.approve("pay", edits={"amount": edit})
            WAYS[way](Annotated[Decimal, AfterValidator(lambda n: min(n, Decimal(100)))], 12, ran)
    assert ran == [Decimal("10.10")]


@dataclass
class Line:
    count: int

    def __post_init__(self):
        self._total, self._till = self.count * 2, None


class PrivateLine(BaseModel):
    count: int
    _total: int = PrivateAttr()
    _till: object = None

    def model_post_init(self, context):
        self._total = self.count * 2


class CachedLine(BaseModel):
    count: int
    _till: object = None

    @cached_property
    def _total(self):
        return self.count * 2


@pytest.mark.parametrize("record", [Line, PrivateLine, CachedLine])
def test_what_a_record_works_out_unseen_follows_an_edit(record):
    line = record(count=30)
    line._till = till = object()
    assert line._total == 60
    with FakeHandrail() as fake:
        fake.approve("pay", edits={"line.count": 1})
        edited = Handrail().tool("pay")(lambda line: line)(line)
    assert (edited.count, edited._total, edited._till, line._total) == (1, 2, till, 60)
