"""The five policy types in the four modes, and limits that hold across processes."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from roles_app.actions.rate_limits import prune_uses
from roles_app.models import Use
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote
from tests.records import recorded


def policy(type, *rules, mode=None, id="house-rules", **fields):
    enforcement = {"enforcement": {"mode": mode, "message": "Ask the desk"}} if mode else {}
    return {"id": id, "type": type, "rules": list(rules), **enforcement, **fields}


def rule(pattern, type="tool", action="deny", condition="", **attributes):
    target = {"type": type, "pattern": pattern, "attributes": attributes}
    return {"action": action, "target": target, "condition": condition, "reason": "House rule"}


def govern(*policies):
    role = {
        "role_id": "helper",
        "read_only_sources": ["public", "salaries"],
        "write_targets": ["drafts"],
        "tool_authorities": [
            {"tool_id": "search", "invocation_rule": "auto"},
            {"tool_id": "fetch", "invocation_rule": "auto"},
            {"tool_id": "payroll", "invocation_rule": "auto"},
            {"tool_id": "crm", "invocation_rule": "confirm", "confirmed_by": "boss"},
            {"tool_id": "pay", "invocation_rule": "human-approval", "editable": ["amount"]},
        ],
        "policies": policies,
        "edges": [{"to": "boss"}],
        "delegation": {"budget": {"max_concurrent": 3}},
    }
    boss = {
        "role_id": "boss",
        "edges": [{"to": "helper"}],
        "delegation": {"budget": {"max_daily": 3}},
    }
    spec = {
        "workflow": "office",
        "oversight": "Desk - 1 h",
        "tools": [{"id": "payroll", "effect": "read", "targets": ["salaries"]}],
        "agent_roles": [role, boss],
    }
    apply(json.dumps(spec))


@pytest.fixture
def bot(api):
    govern()
    return Bot(api, "office", "helper")


@pytest.fixture
def desk(api, bot):
    return api(make_user("clerk@example.org", "desk"))


@pytest.mark.parametrize(
    ("mode", "verdict"),
    [("block", "deny"), ("confirm", "pending"), ("warn", "allow"), ("audit", "allow")],
)
@pytest.mark.parametrize(
    ("type", "its_rule", "fields"),
    [
        ("tool_access", rule("sea*"), {}),
        ("data_access", rule("salar*", "data"), {"reads": ["salaries"]}),
        ("action_limit", rule("delete*", "operation"), {"operation": "delete-all"}),
        ("action_limit", rule("search", max_per_run=0), {}),
        ("rate_limit", rule("search", max_per_minute=0), {}),
        ("confirmation_required", rule("drafts", "resource"), {"writes": ["drafts"]}),
    ],
)
def test_each_type_of_policy_acts_in_each_mode(bot, type, its_rule, fields, mode, verdict):
    govern(policy(type, its_rule, mode=mode))
    check = bot.call("search", **fields)
    assert (check["verdict"], check["handoff"] is not None) == (verdict, mode == "confirm")
    told = " ".join([check["reason"], *check["warnings"]])
    assert ("House rule. Ask the desk." in told) == (mode != "audit")
    assert recorded(id=check["id"])[0].flags == [f"{mode}:house-rules:rule-1"]
    untouched = bot.call("fetch", reads=[], operation="get")
    assert (untouched["verdict"], untouched["warnings"]) == ("allow", [])


def test_a_policy_never_grants_and_one_that_is_off_does_nothing(bot):
    govern(
        policy("tool_access", rule("[sp]*", action="allow"), rule("*"), priority=9),
        policy("tool_access", rule("*"), id="off", enabled=False),
    )
    assert [bot.call(tool)["verdict"] for tool in ("shell", "pay", "search")] == [
        "deny",
        "pending",
        "allow",
    ]


def test_an_allow_exempts_from_its_own_policy_and_the_strictest_policy_wins(bot):
    govern(
        policy("tool_access", rule("search", action="allow"), rule("*"), priority=1),
        policy("tool_access", rule("*"), id="noisy", mode="warn", priority=9),
    )
    assert (bot.call("search")["verdict"], len(bot.call("search")["warnings"])) == ("allow", 1)
    assert ruling(bot.call("fetch")) == ruling(bot.call("pay")) == ("deny", "policy")


def test_an_allowed_target_does_not_carry_a_denied_one_past(bot):
    govern(policy("data_access", rule("public", "data", "allow"), rule("*", "data")))
    assert bot.call("search", reads=["public"])["verdict"] == "allow"
    assert bot.call("search", reads=["public", "salaries"])["verdict"] == "deny"
    for reads in (None, [], ["public"]):
        assert bot.call("payroll", reads=reads)["verdict"] == "deny"


def test_a_condition_that_cannot_be_evaluated_restricts_and_never_exempts(bot):
    govern(
        policy(
            "tool_access",
            rule("fetch", action="allow", condition="trusted"),
            rule("fetch"),
            rule("search", condition="arguments.rows > 10 && role == 'helper'"),
        )
    )
    assert [bot.call("search", a)["code"] for a in ({"rows": 1}, {"rows": 11}, {})] == [
        "allowed",
        "policy",
        "unevaluable",
    ]
    assert [bot.call("fetch", facts=f)["verdict"] for f in ({"trusted": True}, {})] == [
        "allow",
        "deny",
    ]


def test_a_policys_confirmation_is_a_handoff_that_resumes_the_arguments(bot, desk):
    govern(policy("confirmation_required", rule("search")))
    handoff = bot.call("search", {"q": "x"})["handoff"]
    assert ok(vote(desk, handoff))["title"] == "Search (House rules)"
    resumed = ok(bot.resume(handoff))
    assert (resumed["kind"], resumed["resume"]["payload"]) == ("tool:search", {"q": "x"})


@pytest.mark.parametrize(
    "asking",
    [
        policy("confirmation_required", rule("crm")),
        policy("rate_limit", rule("crm", max_per_day=0), mode="confirm"),
    ],
)
def test_a_call_that_needs_a_supervisor_and_a_person_gets_both(api, bot, desk, asking):
    govern(asking)
    check = bot.call("crm")
    assert (check["supervisor"], check["handoff"]) == ("boss", None)
    path = f"/tool-calls/{check['id']}"
    ok(Bot(api, "office", "boss").post(f"{path}/confirmation", {"confirmed": True}))
    check = ok(bot.get(path))
    assert check["verdict"] == "pending"
    ok(vote(desk, check["handoff"]))
    assert ok(bot.resume(check["handoff"]))["resume"]["payload"] == {}


def test_a_rate_limit_slides_over_all_of_a_roles_agents_and_runs(api, bot):
    govern(policy("rate_limit", rule("search", max_per_minute=2, max_per_hour=3)))
    other = Bot(api, "office", "helper")
    assert [bot.call("search", key="k")["verdict"] for _ in range(3)] == ["allow"] * 3
    with later(seconds=30):
        assert other.call("search", run_id="other")["verdict"] == "allow"
        assert "2 per minute. Try again in" in bot.call("search")["reason"]
    with later(seconds=80):
        prune_uses()
        assert bot.call("search")["verdict"] == "allow"
    with later(minutes=30):
        assert "3 per hour" in bot.call("search")["reason"]
    with later(hours=2):
        prune_uses()
        assert not Use.objects.exists()
        assert [bot.call("search")["verdict"] for _ in range(3)] == ["allow", "allow", "deny"]


def test_a_new_version_keeps_what_was_used(bot):
    govern(policy("action_limit", rule("search", max_per_run=1)))
    assert [bot.call("search")["verdict"] for _ in range(2)] == ["allow", "deny"]
    govern(policy("action_limit", rule("search", max_per_run=2)))
    assert [bot.call("search")["verdict"] for _ in range(2)] == ["allow", "deny"]
    assert bot.call("search", run_id="other")["verdict"] == "allow"


def test_a_call_that_awaits_approval_holds_its_place_until_it_is_refused(bot, desk):
    govern(policy("action_limit", rule("pay", max_per_run=2)))
    first, second = (bot.call("pay", {"amount": n}, rejoin=True) for n in (1, 2))
    assert ruling(bot.call("pay", {"amount": 3})) == ("deny", "limit")
    assert bot.call("pay", {"amount": 2}, rejoin=True)["id"] == second["id"]
    ok(vote(desk, second["handoff"]))
    ok(bot.resume(second["handoff"]))
    ok(vote(desk, first["handoff"], "reject"))
    assert [bot.call("pay", {"amount": 3})["verdict"] for _ in range(2)] == ["pending", "deny"]


def test_an_edit_that_brings_a_call_under_a_limit_counts_towards_it(bot, desk):
    govern(policy("action_limit", rule("pay", condition="arguments.amount > 100", max_per_run=1)))
    first, second, third = (bot.call("pay", {"amount": n})["handoff"] for n in (1, 2, 3))
    for handoff in (first, second):
        ok(vote(desk, handoff, edits={"amount": 500}))
    ok(bot.resume(first))
    assert problem(bot.resume(second)) == (409, "approval_voided")
    assert problem(vote(desk, third, edits={"amount": 500})) == (422, "edit_denied")


def test_fifty_concurrent_calls_to_two_processes_against_a_budget_of_three_admit_three(
    web, make_stack, api
):
    govern(
        policy("rate_limit", rule("search", max_per_hour=3)),
        policy("action_limit", rule("fetch", max_per_run=3), id="per-run"),
    )
    bots = [
        Bot(api, "office", "helper", "boss", stack=stack) for stack in (web, make_stack(["web"]))
    ]
    attempts = {
        "rate": lambda bot, n: bot.call("search", role="helper", run_id=f"a-{n}"),
        "per run": lambda bot, n: bot.call("fetch", role="helper"),
        "concurrent": lambda bot, n: bot.delegate("boss", role="helper", run_id=f"b-{n}"),
        "daily": lambda bot, n: bot.delegate("helper", role="boss", run_id=f"c-{n}"),
    }
    start = Barrier(50)

    def race(attempt, n):
        start.wait(60)
        return attempt(bots[n % 2], n)["verdict"]

    with ThreadPoolExecutor(50) as pool:
        for name, attempt in attempts.items():
            assert Counter(pool.map(race, [attempt] * 50, range(50))) == {"allow": 3, "deny": 47}, (
                name
            )


@pytest.mark.parametrize("pruned", [True, False])
def test_a_window_that_is_full_delays_an_approved_call_and_does_not_void_it(bot, desk, pruned):
    govern(policy("rate_limit", rule("pay", max_per_minute=1)))
    slow = bot.call("pay", {"amount": 1})["handoff"]
    with later(minutes=5):
        if pruned:
            prune_uses()
        assert bot.call("pay", {"amount": 2})["verdict"] == "pending"
        ok(vote(desk, slow))
        assert problem(bot.resume(slow)) == (429, "limit")
    with later(minutes=7):
        assert ok(bot.resume(slow))["resume"]["payload"] == {"amount": 1}


def test_a_call_that_was_counted_twice_gives_back_both_places(api, bot, desk):
    limit = rule("crm", max_per_minute=2)
    govern(policy("rate_limit", limit), policy("confirmation_required", rule("crm"), id="ask"))
    path = f"/tool-calls/{bot.call('crm')['id']}"
    with later(minutes=2):
        check = ok(Bot(api, "office", "boss").post(f"{path}/confirmation", {"confirmed": True}))
        assert [bot.call("crm")["verdict"] for _ in range(2)] == ["pending", "deny"]
        ok(vote(desk, check["handoff"], "reject"))
        assert [bot.call("crm")["verdict"] for _ in range(2)] == ["pending", "deny"]
        assert sorted(Use.objects.values_list("number", flat=True)) == [1, 2]
