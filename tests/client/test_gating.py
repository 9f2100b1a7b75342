import asyncio
import inspect
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

from handoffs.models import Handoff
from handrail import Denied, Handrail, Unreachable, asking
from handrail.testing import FakeHandrail
from tests.cast import apply, make_agent
from tests.client.support import SHOP, Background, payload_of


@pytest.fixture
def ran():
    return []


@pytest.fixture(params=["blocking", "async"])
def refund(request, handrail, ran):
    def blocking(order_id, amount, currency="USD"):
        ran.append((order_id, amount, currency))
        if order_id == "closed":
            raise LookupError("The account is closed.")
        return "Refunded"

    async def awaiting(order_id, amount, currency="USD"):
        return blocking(order_id, amount, currency)

    return handrail.tool("refund")(blocking if request.param == "blocking" else awaiting)


def test_a_function_runs_once_with_the_edited_arguments_and_reports_it(refund, reviewer, ran):
    calling = Background(refund, "A-1", 420.5)
    [handoff] = reviewer.pending()
    assert payload_of(handoff) == {"order_id": "A-1", "amount": 420.5, "currency": "USD"}
    assert not ran
    reviewer.approve(edits={"amount": 400})
    assert calling.result() == "Refunded"
    assert repr(ran) == "[('A-1', 400.0, 'USD')]"
    assert Handoff.objects.get().result_ok is True


def test_a_failure_is_reported_and_raised(refund, reviewer):
    calling = Background(refund, "closed", 420)
    reviewer.approve()
    with pytest.raises(LookupError):
        calling.result()
    handoff = Handoff.objects.get()
    assert (handoff.result_ok, handoff.result) == (False, "LookupError: The account is closed.")


def test_a_rejected_call_raises_with_the_reason(refund, reviewer, ran):
    calling = Background(refund, "A-1", 420)
    reviewer.reject()
    with pytest.raises(Denied, match="Outside the return window"):
        calling.result()
    assert not ran


def test_the_spec_alone_allows_small_amounts_and_denies_large_ones(handrail, refund, ran):
    assert Background(refund, "A-1", amount=5).result() == "Refunded"
    with pytest.raises(Denied):
        Background(refund, "A-2", 5001).result()
    assert (ran, Handoff.objects.count()) == ([("A-1", 5, "USD")], 0)
    assert [record["ok"] for record in handrail.get_run()["records"]] == [True, None]


def test_nothing_runs_while_handrail_is_down(web, shop, ran):
    look_up = Handrail(web.url_of("web9"), patience=0.2).tool("look_up", for_model=True)(ran.append)
    with pytest.raises(Unreachable):
        look_up("A-1")
    assert not ran


def test_an_approval_that_the_new_spec_forbids_does_not_run(handrail, reviewer):
    assert handrail.check_tool("refund", {"amount": 420}, timeout=0).verdict == "pending"
    reviewer.approve()
    apply(SHOP.replace("amount > 5000", "amount > 100"), end_pending=True)
    verdict = handrail.check_tool("refund", {"amount": 420})
    assert (verdict.verdict, verdict.arguments) == ("deny", {})


def test_a_rejection_that_was_rejoined_is_given_once(handrail, reviewer):
    def check():
        return handrail.check_tool("refund", {"amount": 420}, timeout=0)

    check()
    reviewer.reject()
    assert (check().decision.rationale, check().verdict) == ("Outside the return window", "pending")


@pytest.mark.parametrize(("confirmed", "verdict"), [(True, "allow"), (False, "deny")])
def test_a_supervisors_answer_that_was_rejoined_is_given_once(handrail, confirmed, verdict):
    def check():
        calls = [handrail.tool_call(tool, {}, {}) for tool in ("mail", "look_up")]
        return handrail.connection.run(asking.settle(handrail.session(0), calls))[0].verdict

    supervisor = Handrail(key=make_agent("boss", "shop", ["supervisor"]).key)
    assert check() == "pending"
    supervisor.confirm(supervisor.inbox(timeout=60), confirmed=confirmed, reason="Checked")
    assert (check(), check()) == (verdict, "pending")


def test_an_approval_of_one_tool_is_not_rejoined_by_another(handrail, reviewer):
    handrail.check_tool("book_hotel", {"trip": 1}, timeout=0)
    reviewer.approve()
    assert handrail.check_tool("book_flight", {"trip": 1}, timeout=0).verdict == "pending"
    assert handrail.check_tool("book_hotel", {"trip": 1}, timeout=0).arguments == {"trip": 1}


def test_for_a_model_refusals_and_edits_are_in_the_result(handrail, reviewer):
    @handrail.tool(for_model=True)
    def refund(amount: float) -> str:
        """Refunds an order."""
        return f"Refunded {amount}"

    assert (refund.__doc__, str(inspect.signature(refund))) == (
        "Refunds an order.",
        "(amount: float) -> str",
    )
    calling = Background(refund, 420.0)
    reviewer.approve(edits={"amount": 400})
    note, result = calling.result().split("\n\n")
    assert ('{"amount": 400}' in note, result) == (True, "Refunded 400.0")
    calling = Background(refund, 421.0)
    reviewer.reject()
    assert calling.result().startswith("A person rejected this")


def test_a_method_gets_its_own_types_back_whatever_changed_during_the_wait(handrail, reviewer):
    @dataclass
    class Trip:
        day: date
        fare: Decimal

    class Agency:
        @handrail.tool(ignore=["database"])
        def book_trip(self, trip, /, database, *stops, **extras):
            return trip, database, stops, extras

    trip, bags, database = Trip(date(2027, 3, 1), Decimal("99.90")), [1], object()
    calling = Background(Agency().book_trip, trip, database, "OSL", bags=bags)
    [handoff] = reviewer.pending()
    assert list(payload_of(handoff)) == ["trip", "stops", "bags"]
    trip.fare = Decimal(0)
    bags.append(2)
    reviewer.approve(edits={"trip.day": "2027-03-02"})
    expected = Trip(date(2027, 3, 2), Decimal("99.90"))
    assert calling.result() == (expected, database, ("OSL",), {"bags": [1]})


def test_where_a_person_takes_over_nothing_runs_and_their_answers_are_the_result(
    handrail, reviewer
):
    checking = Background(handrail.check_tool, "transfer", {"order_id": "A-1", "amount": 5})
    reviewer.approve(answers={"outcome": "Phoned the customer"})
    verdict = checking.result()
    assert (verdict.allowed, verdict.answered) == (False, True)
    assert "Phoned the customer" in verdict.message


def test_each_of_two_equal_calls_needs_its_own_confirmation(handrail):
    supervisor = Handrail(key=make_agent("boss", "shop", ["supervisor"]).key)
    both = [Background(handrail.check_tool, "mail", {"to": "a@example.org"}) for _ in range(2)]
    for confirmed in (True, False):
        work = supervisor.inbox(timeout=60)
        supervisor.confirm(work, confirmed=confirmed, reason="Checked")
    assert sorted(call.result().verdict for call in both) == ["allow", "deny"]


def test_arguments_that_the_server_cannot_take_are_denied_with_the_cause(handrail):
    verdict = handrail.check_tool("look_up", {"order_id": "A\0"})
    assert not verdict
    assert "NUL" in verdict.message


def test_a_misspelt_parameter_to_ignore_is_refused():
    with pytest.raises(TypeError, match="no parameter 'tokn'"):
        Handrail().tool(ignore=["tokn"])(lambda amount, token: None)


def test_what_returns_a_coroutine_is_reported_only_once_that_has_run(handrail, reviewer):
    async def pay(amount):
        raise LookupError("Declined")

    class Payer:
        async def __call__(self, amount):
            await pay(amount)

    assert inspect.iscoroutinefunction(handrail.tool("refund")(Payer()))
    wrapped = handrail.tool("refund")(lambda amount: pay(amount))
    calling = Background(lambda: asyncio.run(wrapped(420)))
    reviewer.approve()
    with pytest.raises(LookupError):
        calling.result()
    assert Handoff.objects.get().result_ok is False


def test_a_schema_that_the_server_refuses_is_left_out_and_the_call_goes_on(handrail, reviewer):
    checking = Background(handrail.check_tool, "refund", {"amount": 90}, input_schema={"type": 5})
    reviewer.approve()
    assert checking.result().arguments == {"amount": 90}


def test_options_beside_the_function_apply():
    def sign_in(user: str, password: str) -> None: ...

    with FakeHandrail() as fake:
        fake.allow("sign_in")
        Handrail().tool(sign_in, ignore=["password"])("ada", "hunter2")
    assert fake.asked[0].payload == {"user": "ada"}
