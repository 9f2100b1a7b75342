"""What runs is what was shown, once: one table of cases, on every adapter's real framework."""

from datetime import date
from itertools import count
from typing import Annotated, Any, Literal, NamedTuple

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    create_model,
)

from handoffs.domain.errors import Invalid
from handoffs.models import Content, Handoff
from handrail import HandrailError
from tests.client.frameworks import FRAMEWORKS, VARIANTS
from tests.client.support import Background
from tests.records import recorded

pytestmark = pytest.mark.usefixtures("shop")
# The agent named "langgraph" has no tools: its nodes ask.
ADAPTERS = [name for name in FRAMEWORKS if name not in ("langgraph", *VARIANTS)]
each_adapter = pytest.mark.parametrize("name", ADAPTERS)
each_agent = pytest.mark.parametrize("name", [name for name in ADAPTERS if name != "decorator"])

RAN = []
MASK = "**********"
Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]
Words = Annotated[list[str], BeforeValidator(lambda text: text.split(","))]


@pytest.fixture(autouse=True)
def _nothing_has_run():
    RAN.clear()


def done(*values):
    RAN.append(values)
    return "Done"


def pay_cents(amount: Cents, memo: str, tags: Words) -> str:
    """Pays."""
    return done(amount, memo, tags)


def pay_secretly(token: SecretStr, memo: str) -> str:
    """Pays."""
    return done(token.get_secret_value(), memo)


def pay_from(source: Annotated[str, Field(alias="from")], memo: str) -> str:
    """Pays."""
    return done(source, memo)


pay_from.model = create_model("From", source=(str, Field(alias="from")), memo=str)


def pay_later(amount: int, day: date | None = None, memo: Literal["a", "b"] = "a") -> str:
    """Pays."""
    return done(amount, day, memo)


class Order(BaseModel):
    amount: Cents
    memo: str
    source: str = Field(alias="from")
    tags: Words
    token: SecretStr


def pay_order(order: Order, memo: str) -> str:
    """Pays."""
    return done(order.amount, order.memo, order.source, order.tags, order.token.get_secret_value())


def tip(amount: int = 900) -> str:
    """Tips."""
    return done(amount)


def look_up(amount: Cents, token: SecretStr) -> str:
    """Reads."""
    return done(amount, token.get_secret_value())


class Case(NamedTuple):
    tool: Any
    sent: dict
    shown: dict | None  # None where nobody is asked. Only these keys are compared
    edits: dict
    ran: tuple | None


CENTS = {"amount": 12, "memo": "a", "tags": "x,y"}
SECRET = {"token": "hunter2", "memo": "a"}
ORDER = {"order": CENTS | SECRET | {"from": "me"}, "memo": ""}
IN_CENTS = {"amount": 1200, "memo": "a", "tags": ["x", "y"]}
ORDER_SHOWN = {"order": IN_CENTS | {"from": "me", "token": MASK}}
CASES = {
    "validators run once": Case(pay_cents, CENTS, IN_CENTS, {}, (1200, "a", ["x", "y"])),
    "an edit changes nothing else": Case(
        pay_cents, CENTS, IN_CENTS, {"memo": "b"}, (1200, "b", ["x", "y"])
    ),
    "an edited value is not converted again": Case(
        pay_cents, CENTS, IN_CENTS, {"amount": 1000}, (1000, "a", ["x", "y"])
    ),
    "the gate sees the converted value": Case(pay_cents, CENTS | {"amount": 51}, None, {}, None),
    "a secret": Case(pay_secretly, SECRET, {"token": MASK}, {"memo": "b"}, ("hunter2", "b")),
    "an alias": Case(pay_from, {"from": "me", "memo": "a"}, {}, {"memo": "b"}, ("me", "b")),
    "an edit in a model changes nothing else": Case(
        pay_order, ORDER, ORDER_SHOWN, {"order.memo": "b"}, (1200, "b", "me", ["x", "y"], "hunter2")
    ),
    "an edit in a model is not converted again": Case(
        pay_order, ORDER, ORDER_SHOWN, {"order.amount": 9}, (9, "a", "me", ["x", "y"], "hunter2")
    ),
    "a default reaches the gate": Case(tip, {}, {"amount": 900}, {}, (900,)),
    "an empty value is filled in with its type": Case(
        pay_later,
        {"amount": "5"},
        {"amount": 5, "day": None, "memo": "a"},
        {"day": "2027-03-01"},
        (5, date(2027, 3, 1), "a"),
    ),
    "a call that cannot run": Case(pay_later, {"amount": "a week"}, None, {}, None),
    "an allowed call": Case(look_up, {"amount": 1, "token": "hunter2"}, None, {}, (100, "hunter2")),
}


def start(name, tool, *sent, **options):
    calls = [(tool.__name__, arguments) for arguments in sent]
    return Background(FRAMEWORKS[name], calls, RAN, functions=[tool], **options)


@each_adapter
@pytest.mark.parametrize("case", CASES)
def test_the_tool_gets_exactly_what_was_shown_and_approved(name, case, reviewer):
    tool, sent, shown, edits, ran = CASES[case]
    agent = start(name, tool, sent)
    seen = reviewer.serve(agent, {"edits": edits})
    agent.result()
    assert len(seen) == (shown is not None)
    assert [{key: each[key] for key in shown} for each in seen] == [shown] * len(seen)
    assert [ran] * bool(ran) == RAN
    stored = [*(entry.request for entry in recorded()), *Content.objects.values_list("evidence")]
    assert "hunter2" not in str(stored)


@each_adapter
def test_a_misspelt_argument_is_never_shown_as_if_it_counted(name, reviewer):
    agent = start(name, tip, {"Amount": 5})
    seen = reviewer.serve(agent, {})
    agent.result()
    assert (seen, RAN) in (([], []), ([{"amount": 900}], [(900,)]))


@each_adapter
def test_an_edit_that_the_tool_would_refuse_is_refused_before_it_is_an_approval(name, reviewer):
    def pay_all(amount: int, token: SecretStr, memo: Literal["a", "b"], day: date) -> str:
        """Pays."""
        return done(amount, memo)

    agent = start(name, pay_all, SECRET | {"amount": 50, "day": "2027-03-01"})
    [handoff] = reviewer.pending()
    for edits in ({"amount": 49.5}, {"token": "mine"}, {"memo": "c"}, {"day": "soon"}):
        with pytest.raises(Invalid):
            reviewer.approve(handoff, edits=edits)
    reviewer.approve(handoff, edits={"amount": 49})
    agent.result()
    assert RAN == [(49, "a")]


def even(number):
    if number % 2:
        raise ValueError("It must be even")
    return number


class Pair(BaseModel):
    amount: Annotated[int, AfterValidator(even)]


@each_adapter
def test_an_edit_that_only_a_validator_refuses_does_not_run_and_is_reported(name, reviewer):
    def pay_pair(order: Pair) -> str:
        """Pays."""
        return done(order.amount)

    agent = start(name, pay_pair, {"amount": 2} if "pydantic" in name else {"order": {"amount": 2}})
    reviewer.approve(edits={"order.amount": 3})
    assert "must be even" in agent.result()[0]
    assert (RAN, Handoff.objects.get().result_ok) == ([], False)


@each_agent
def test_a_default_that_differs_each_time_runs_as_it_was_shown(name, reviewer):
    numbers = count()

    def pay_numbered(memo: str, number: int = Field(default_factory=lambda: next(numbers))) -> str:
        """Pays."""
        return done(number)

    agent = start(name, pay_numbered, {"memo": "a"})
    [shown] = reviewer.serve(agent, {})
    assert [(shown["number"],)] == RAN


@each_agent
def test_a_field_that_a_dump_leaves_out_is_shown_if_the_model_set_it(name, reviewer):
    class Line(BaseModel):
        force: bool = Field(False, exclude=True)

    def pay_lines(order: list[Line], memo: str) -> str:
        """Pays."""
        return done(order[0].force, memo)

    sent = {"order": [{"force": True}], "memo": "a"}
    seen = reviewer.serve(start(name, pay_lines, sent), {"edits": {"memo": "b"}})
    assert (seen, RAN) == ([sent], [(True, "b")])


@each_agent
def test_a_type_that_only_pydantic_knows_is_shown_and_may_be_edited(name, reviewer):
    def pay_site(memo: HttpUrl) -> str:
        """Pays."""
        return done(memo)

    agent = start(name, pay_site, {"memo": "https://example.org"})
    seen = reviewer.serve(agent, {"edits": {"memo": "https://example.org/b"}})
    assert (seen, RAN) == (
        [{"memo": "https://example.org/"}],
        [(HttpUrl("https://example.org/b"),)],
    )


@pytest.mark.parametrize("name", [*ADAPTERS, *VARIANTS])
def test_a_replay_of_an_approved_call_has_to_ask_again(name, reviewer):
    agent = start(name, tip, {"amount": 60}, replay=True)
    seen = reviewer.serve(agent, {})
    agent.result()
    assert (len(seen), RAN) == (2, [(60,)])


@each_adapter
def test_facts_reach_the_rules(name, reviewer):
    def waive(amount: int) -> str:
        """Waives a fee."""
        return done(amount)

    facts = {"vip": True} if name == "decorator" else lambda _, sent: {"vip": sent["amount"] == 1}
    agent = start(name, waive, {"amount": 1}, facts=facts)
    assert (reviewer.serve(agent), RAN) == ([], [(1,)])


def erase_all() -> str:
    """Blocked by the spec."""
    return done("erased")


def notes() -> str:
    """Not in the spec."""
    return done("noted")


@each_agent
@pytest.mark.parametrize(
    ("bare", "options", "words"),
    [
        (notes, {}, r"ungated=\['notes'\]"),
        (erase_all, {}, "would not see .* erase_all"),
        (erase_all, {"ungated": ["erase_all"]}, "blocks 'erase_all'"),
    ],
)
def test_an_agent_with_a_tool_that_is_not_gated_does_not_start(
    name, bare, options, words, reviewer
):
    calls = [("tip", {}), (bare.__name__, {})]
    agent = Background(FRAMEWORKS[name], calls, RAN, functions=[tip], bare=[bare], **options)
    assert (reviewer.serve(agent), RAN) == ([], [])
    with pytest.raises(HandrailError, match=words):
        agent.result()


@each_agent
def test_a_tool_that_is_named_as_ungated_runs_unchecked(name):
    FRAMEWORKS[name]([("notes", {})], RAN, functions=[tip], bare=[notes], ungated=["notes"])
    assert (RAN, len(recorded())) == ([("noted",)], 0)
