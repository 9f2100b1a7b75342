from uuid import UUID

import pytest

from handoffs.accounts.models import User
from handoffs.audit.erasure import erase_handoffs
from handoffs.audit.restoring import mark_restored, release_hold
from handoffs.db.pipeline import Pipeline
from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS, EARNED, GRANTED, bags, earn
from tests.gate.helpers import Bot, later, ok, ruling, vote

FIRST = {"path": "a.txt", "content": "one", "size": 10}


@pytest.fixture
def granted(bot, desk):
    handoff = bot.call("save", FIRST | {"size": 99})["handoff"]
    ok(vote(desk, handoff, grant=True, edits={"size": 10}))
    ok(bot.resume(handoff))
    return handoff


def test_a_grant_covers_only_what_it_says(api, bot, desk, granted):
    check = bot.call("save", FIRST | {"content": "two", "size": 9})
    assert (ruling(check), check["decision_origin"]) == (GRANTED, "granted")
    assert check["granted_by"] == "desk@example.org"
    for other in (
        {"path": "b.txt"},
        {"size": 11},
        {"size": -500},
        {"size": "9"},
        {"size": True},
        {"size": None},
        {"x": 1},
    ):
        assert ruling(bot.call("save", FIRST | other)) == ASKS, other
    assert ruling(bot.call("save", {"path": "a.txt"})) == ASKS
    assert ruling(bot.call("save", FIRST, run_id="other")) == ASKS
    assert ruling(Bot(api, "airline", "agent").call("save", FIRST)) == ASKS
    assert [(g["id"], g["uses"]) for g in ok(desk.get("/grants"))["items"]] == [(granted, 1)]
    with later(minutes=61):
        assert ruling(bot.call("save", FIRST)) == ASKS


@pytest.mark.parametrize("how", ["giver", "manager", "left", "rule", "restore", "erase"])
def test_a_grant_ends(how, api, bot, desk, manager, granted):
    if how in ("giver", "manager"):
        colleague = api(cast.make_user("colleague@example.org", "desk"))
        assert colleague.post(f"/grants/{granted}/revoke").status_code == 403
        ok((desk if how == "giver" else api(manager)).post(f"/grants/{granted}/revoke"))
    elif how == "left":
        User.objects.get(email="desk@example.org").teams.clear()
    elif how == "rule":
        cast.apply(AIRLINE.replace("max_uses: 5", "max_uses: 6"))
        cast.apply(AIRLINE)
    elif how == "restore":
        mark_restored(actor="test")
        release_hold(actor="test")
    else:
        erase_handoffs([UUID(granted)], actor="test", reason="Asked to")
    assert ruling(bot.call("save", FIRST)) == ASKS


def test_withdrawing_the_approval_revokes_its_grant_for_good(bot, desk):
    handoff = bot.call("save", FIRST)["handoff"]
    ok(vote(desk, handoff, grant=True))
    ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "Too wide"}))
    ok(vote(desk, handoff))
    assert ruling(bot.call("save", FIRST)) == ASKS


def test_a_grant_that_could_cover_nothing_is_refused(bot, desk):
    assert vote(desk, bags(bot)["handoff"], grant=True).status_code == 422
    handoff = bot.call("save", FIRST)["handoff"]
    assert vote(desk, handoff, "reject", grant=True).status_code == 422
    cast.apply(AIRLINE.replace("any: [content]", "any: [content, path]"))
    assert vote(desk, handoff, grant=True).status_code == 422
    ok(vote(desk, handoff))
    assert ruling(bot.call("save", FIRST)) == ASKS


def test_a_grant_never_compares_asterisks(bot, desk, granted):
    secret = {"arguments": FIRST | {"path": "*" * 10}, "masked": ["path"]}
    assert vote(desk, bot.call("save", **secret)["handoff"], grant=True).status_code == 422
    assert ruling(bot.call("save", FIRST, masked=["path"])) == ASKS
    assert ruling(bot.call("save", FIRST, masked=["content", "absent"])) == GRANTED


def test_rejecting_a_call_that_a_grant_covers_revokes_it(bot, desk):
    first, alike, larger = (bot.call("save", FIRST | {"size": n})["handoff"] for n in (10, 9, 11))
    ok(vote(desk, first, grant=True))
    ok(vote(desk, larger, "reject"))
    assert ruling(bot.call("save", FIRST | {"content": "two"})) == GRANTED
    ok(vote(desk, alike, "reject"))
    assert ruling(bot.call("save", FIRST | {"content": "two"})) == ASKS


@pytest.mark.parametrize("amount", ["facts.amount", "amount"])
def test_a_grant_holds_to_the_facts_that_rules_read_and_to_its_targets(bot, desk, amount):
    spec = AIRLINE.replace("editable: [size]", f"ask_when: {amount} > 100")
    spec = spec.replace("by: arguments.user_id", "by: facts.user")
    cast.apply(spec.replace("owned_units:", "write_targets: [a, b]\n    owned_units:"))
    facts = {"amount": 150, "user": "ann", "trace": 1}
    sent = {"facts": facts, "reads": ["a", "b"], "writes": ["a"], "operation": "append"}
    ok(vote(desk, bot.call("save", FIRST, **sent)["handoff"], grant=True))
    for other in (
        {"facts": facts | {"amount": 9000}},
        {"facts": facts | {"user": "bob"}},
        {"facts": {}},
        {"reads": ["a"]},
        {"writes": ["b"]},
        {"writes": None},
        {"operation": "replace"},
    ):
        assert ruling(bot.call("save", FIRST, **sent | other)) == ASKS, other
    alike = {"facts": facts | {"trace": 2}, "reads": ["b", "a"], "context": "Later"}
    assert ruling(bot.call("save", FIRST, **sent | alike)) == GRANTED


def test_a_call_that_a_grant_or_a_plan_allows_is_four_round_trips(
    bot, desk, granted, draws, monkeypatch
):
    earn(bot, desk)
    trips, run = [], Pipeline.run
    monkeypatch.setattr(Pipeline, "run", lambda *args: trips.append(1) or run(*args))
    assert (ruling(bot.call("save", FIRST)), len(trips)) == (GRANTED, 4)
    assert (ruling(bags(bot)), len(trips)) == (EARNED, 8)


@pytest.mark.parametrize(
    "terms",
    [
        "any: ['*'], at_most: [order.sum]",
        "any: ['*'], at_most: ['*.sum']",
        "any: [order], at_most: [order.sum]",
        "any: [arguments.order], at_most: [order.sum]",
    ],
)
def test_at_most_binds_a_number_inside_a_free_value(terms, bot, desk):
    cast.apply(AIRLINE.replace("any: [content], at_most: [size]", terms))
    ok(vote(desk, bot.call("save", {"order": {"sum": 5, "note": "a"}})["handoff"], grant=True))
    for order in ({"sum": 5000}, {"sum": "5000"}, {}, [{"sum": 5000}], "5000"):
        assert ruling(bot.call("save", {"order": order})) == ASKS, order
    assert ruling(bot.call("save", {"order": {"sum": 4, "more": [1]}})) == GRANTED
    for order, path in (({"sum": "***"}, "order.sum"), ("***", "order")):
        handoff = bot.call("save", {"order": order}, masked=[path])["handoff"]
        assert vote(desk, handoff, grant=True).status_code == 422
