from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from tests import cast
from tests.autonomy.airline import AIRLINE, ASKS
from tests.gate.helpers import later, ok, problem, ruling, vote

ALLOWED, CAPPED = ("allow", "allowed"), ("deny", "limit")


def give(bot, amount, user="ann"):
    return bot.call("certificate", {"amount": amount, "user_id": user})


def test_amounts_add_exactly_for_each_person_until_the_window_passes(bot):
    assert [ruling(give(bot, Decimal("99.9"))) for _ in range(3)] == [ALLOWED] * 3
    assert ruling(give(bot, -500)) == ALLOWED
    assert ruling(give(bot, Decimal("0.3" + "0" * 40 + "1"))) == CAPPED
    assert ruling(give(bot, Decimal("0.3"))) == ALLOWED
    assert [ruling(give(bot, 1, name)) for name in ("ann", " ANN", "bob")] == [
        CAPPED,
        CAPPED,
        ALLOWED,
    ]
    assert ruling(give(bot, 301, "cy")) == CAPPED
    with later(hours=25):
        assert ruling(give(bot, 99)) == ALLOWED


def test_a_call_that_cannot_be_counted_is_denied(bot):
    for arguments in ({"amount": 5}, {"amount": 5, "user_id": None}, {"amount": "5", "user_id": 1}):
        assert ruling(bot.call("certificate", arguments)) == ("deny", "unevaluable")
    give(bot, 250, 1001)
    assert ruling(give(bot, 99, "1001")) == CAPPED


def test_the_edited_value_counts_and_a_rejection_gives_it_back(bot, desk):
    handoff = give(bot, 250)["handoff"]
    assert ruling(give(bot, 99)) == CAPPED
    assert problem(vote(desk, handoff, edits={"amount": 301})) == (422, "edit_denied")
    ok(vote(desk, handoff, edits={"amount": 120}))
    raised = give(bot, 100)["handoff"]
    ok(vote(desk, raised, edits={"amount": 180}))
    assert ruling(give(bot, 1)) == CAPPED
    assert [ok(bot.resume(id))["status"] for id in (handoff, raised)] == ["accepted"] * 2
    ok(vote(desk, give(bot, 300, "bob")["handoff"], "reject"))
    assert ruling(give(bot, 99, "bob")) == ALLOWED


def test_in_confirm_mode_a_person_is_asked_past_the_cap_and_a_new_version_keeps_the_sum(
    bot, api, manager
):
    for _ in range(3):
        give(bot, 99)
    cast.apply(AIRLINE.replace("enforcement: block", "enforcement: confirm"))
    check = give(bot, 99)
    assert ruling(check) == ASKS
    ok(vote(api(manager), check["handoff"]))
    assert ok(bot.resume(check["handoff"]))["status"] == "accepted"


@pytest.mark.usefixtures("web")
def test_the_cap_holds_under_parallel_calls(bot):
    def call(n):
        return bot.call("certificate", {"amount": 7, "user_id": "ann"}, run_id=f"r{n}")["verdict"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(60))).count("allow") == 42


def test_a_cap_counts_on_a_rule_that_allows(bot):
    cast.apply(
        AIRLINE.replace("          - target:", "          - action: allow\n            target:")
    )
    gift = {"amount": 99, "user_id": "ann"}
    assert [bot.call("certificate", gift)["verdict"] for _ in range(4)] == ["allow"] * 3 + ["deny"]


@pytest.mark.parametrize("edit", [{"amount": 290}, {"amount": 110}, {"user_id": "bob"}])
def test_a_withdrawn_edit_gives_way_to_what_was_asked_for(edit, bot, desk):
    handoff = give(bot, 250)["handoff"]
    ok(vote(desk, handoff, edits=edit))
    ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "A slip"}))
    calls = give(bot, 51), give(bot, 50), give(bot, 99, "bob")
    assert list(map(ruling, calls)) == [CAPPED, ALLOWED, ALLOWED]
    ok(vote(desk, handoff))
    assert ok(bot.resume(handoff))["status"] == "accepted"


@pytest.mark.parametrize("mode", ["block", "confirm"])
def test_withdrawing_an_edit_takes_back_no_room_that_others_have_used(mode, bot, desk):
    cast.apply(AIRLINE.replace("enforcement: block", f"enforcement: {mode}"))
    handoff = give(bot, 250)["handoff"]
    ok(vote(desk, handoff, edits={"amount": 110}))
    assert ruling(give(bot, 99)) == ALLOWED
    ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "A slip"}))
    ok(vote(desk, handoff))
    assert problem(bot.resume(handoff)) == (409, "approval_voided")


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_a_call_that_is_edited_out_of_a_cap_leaves_its_sum(is_withdrawn, bot, desk):
    rule = "          - condition: arguments.user_id != 'staff'\n            target:"
    cast.apply(AIRLINE.replace("          - target:", rule))
    handoff = give(bot, 250)["handoff"]
    ok(vote(desk, handoff, edits={"user_id": "staff"}))
    if is_withdrawn:
        ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "A slip"}))
    assert ruling(give(bot, 99)) == (CAPPED if is_withdrawn else ALLOWED)


def with_caps(*caps):
    """A spec in which the certificate has these caps for a day, in rules with no ids."""
    rules = ", ".join(
        f"{{target: {{pattern: certificate, attributes: {{max_sum: {{{cap}, per: day}}}}}}}}"
        for cap in caps
    )
    cast.apply(f"{AIRLINE}      - {{id: several, type: action_limit, rules: [{rules}]}}\n")


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize(
    "other",
    ["of: arguments.fee, value: 900", "of: arguments.miles, value: 900, by: arguments.user_id"],
)
def test_a_cap_keeps_its_own_sum_when_another_on_its_tool_is_put_above_it(other, is_new, bot):
    def spend(miles):
        gift = {"amount": 1, "user_id": "ann", "miles": miles, "fee": 0}
        return ruling(bot.call("certificate", gift))

    total = "of: arguments.miles, value: 500"
    with_caps(total, *([] if is_new else [other]))
    assert spend(400) == ALLOWED
    with_caps(other, total)
    assert [spend(101), spend(100)] == [CAPPED, ALLOWED]


def cap(policy, when="true", *, mode="block", enabled="true", id=None, pattern="certificate"):
    """A policy that lets the certificates of a day carry 500 miles."""
    limit = "{max_sum: {of: arguments.miles, value: 500, per: day}}"
    rule = f'condition: "{when}", target: {{pattern: "{pattern}", attributes: {limit}}}'
    return (
        f"      - {{id: {policy}, type: action_limit, enforcement: {mode}, enabled: {enabled},"
        f" rules: [{{{f'id: {id}, ' if id else ''}{rule}}}]}}\n"
    )


def miles(bot, miles, club="gold"):
    gift = {"amount": 1, "user_id": "ann", "miles": miles, "club": club}
    return ruling(bot.call("certificate", gift))


@pytest.mark.parametrize(
    "versions",
    [
        [cap("a"), cap("b"), cap("b", enabled="false"), cap("b")],
        [cap("a"), cap("b"), "", cap("other", pattern="add-bags"), cap("b")],
        [cap("a"), cap("a", id="x"), "", cap("a", id="x", pattern="cert*")],
        [cap("a", id="x"), cap("b", id="x", pattern="cert*")],
        [cap("a"), cap("asks", mode="confirm") + cap("b")],
        [cap("a"), cap("a", id="x"), cap("a", id="x", pattern="cert*"), cap("a")],
        [cap("a"), cap("b", id="x", pattern="cert*")],
    ],
    ids=[
        "switched off",
        "removed",
        "removed with an id",
        "moved with an id",
        "renamed",
        "rolled back",
        "widened",
    ],
)
def test_a_cap_keeps_its_sum_through_these_versions(versions, bot):
    cast.apply(AIRLINE + versions[0])
    assert miles(bot, 400) == ALLOWED
    for version in versions[1:]:
        cast.apply(AIRLINE + version)
    assert [miles(bot, 101), miles(bot, 100)] == [CAPPED, ALLOWED]


def test_a_cap_whose_condition_changes_gives_its_sum_to_no_new_one_above_it(bot):
    def apply(*conditions):
        rules = ", ".join(
            f'{{condition: "arguments.club {when}", target: {{pattern: certificate,'
            " attributes: {max_sum: {of: arguments.miles, value: 500, per: day}}}}"
            for when in conditions
        )
        cast.apply(f"{AIRLINE}      - {{id: clubs, type: action_limit, rules: [{rules}]}}\n")

    apply("== 'gold'")
    assert miles(bot, 400) == ALLOWED
    apply("== 'blue'", "in ['gold', 'silver']")
    assert [miles(bot, 101), miles(bot, 500, "blue")] == [CAPPED, ALLOWED]


def test_a_cap_takes_no_sum_from_a_removed_one_on_another_tool(bot):
    cast.apply(AIRLINE + cap("a"))
    assert miles(bot, 400) == ALLOWED
    cast.apply(AIRLINE + cap("b", pattern="look-up"))
    assert bot.call("look-up", {"miles": 500})["verdict"] == "allow"


APART = cap("a", pattern="look-up") + cap("b")
TOGETHER = cap("a", pattern="*")


@pytest.mark.parametrize(
    "versions",
    [[APART, TOGETHER], [APART, TOGETHER, cap("c", pattern="*")], [APART, TOGETHER, APART]],
    ids=["joined", "joined and renamed", "joined and rolled back"],
)
def test_caps_that_are_joined_keep_what_each_has_counted(versions, bot):
    cast.apply(AIRLINE + versions[0])
    assert bot.call("look-up", {"miles": 0})["verdict"] == "allow"
    for version in versions[1:]:
        assert miles(bot, 400 // (len(versions) - 1)) == ALLOWED
        cast.apply(AIRLINE + version)
    assert [miles(bot, 101), miles(bot, 100), miles(bot, 1)] == [CAPPED, ALLOWED, CAPPED]


def test_a_cap_that_is_split_off_keeps_its_own_tools_share_and_no_more(bot):
    cast.apply(AIRLINE + TOGETHER)
    assert miles(bot, 300) == ALLOWED
    assert bot.call("look-up", {"miles": 50})["verdict"] == "allow"
    cast.apply(AIRLINE + APART)
    assert bot.call("look-up", {"miles": 50})["verdict"] == "allow"
    assert [miles(bot, 201), miles(bot, 200)] == [CAPPED, ALLOWED]


def test_a_withdrawn_edit_leaves_the_cap_that_it_brought_the_call_under(bot, desk):
    rule = "          - condition: arguments.user_id != 'staff'\n            target:"
    cast.apply(AIRLINE.replace("          - target:", rule))
    handoff = give(bot, 250, "staff")["handoff"]
    ok(vote(desk, handoff, edits={"user_id": "ann"}))
    ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "A slip"}))
    assert ruling(give(bot, 99)) == ALLOWED


def test_a_withdrawn_edit_leaves_the_other_sum_though_the_first_has_filled(bot, desk):
    handoff = give(bot, 250)["handoff"]
    ok(vote(desk, handoff, edits={"user_id": "bob"}))
    assert ruling(give(bot, 99)) == ALLOWED
    ok(desk.post(f"/handoffs/{handoff}/withdraw", {"reason": "A slip"}))
    assert ruling(give(bot, 99, "bob")) == ALLOWED
    ok(vote(desk, handoff))
    assert problem(bot.resume(handoff)) == (409, "approval_voided")


def test_an_edit_that_two_approved_and_then_undid_leaves_the_sum(bot, desk, api):
    rule = "          - condition: arguments.user_id != 'staff'\n            target:"
    spec = AIRLINE.replace("          - target:", rule)
    cast.apply(spec.replace("user_id]", "user_id]\n        approvals: 2"))
    second = api(cast.make_user("second@example.org", "desk"))
    handoff = give(bot, 250, "staff")["handoff"]
    for person in (desk, second):
        ok(vote(person, handoff, edits={"user_id": "ann"}))
    ok(second.post(f"/handoffs/{handoff}/withdraw", {"reason": "A slip"}))
    for person in (second, desk):
        ok(vote(person, handoff))
    assert ok(bot.resume(handoff))["resume"]["payload"]["user_id"] == "staff"
    assert ruling(give(bot, 99)) == ALLOWED
