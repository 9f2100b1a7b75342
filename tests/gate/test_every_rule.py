"""In a policy every rule and every limit counts, and what a call leaves out never helps it."""

import json
import random
from unittest import mock

import pytest

from handoffs.domain import jsontext
from roles_app.actions.upgrading import upgrade_versions
from roles_app.gate import judge
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import Situation
from roles_app.models import Use
from roles_app.queries import specs
from roles_app.spec import restore, storing
from tests.cast import apply
from tests.gate.helpers import Bot, ok, ruling
from tests.gate.test_policies import govern, policy, rule
from tests.upgrade.stored import store_source

BIG = "arguments.amount > 1000"


@pytest.fixture
def bot(api):
    govern()
    return Bot(api, "office", "helper")


def verdicts(bot, times, tool="search", arguments=None):
    return [bot.call(tool, arguments)["verdict"] for _ in range(times)]


def spec_with(*policies, tools=()):
    role = {
        "role_id": "a",
        "read_only_sources": ["*"],
        "write_targets": ["*"],
        "tool_authorities": [{"tool_id": "*", "invocation_rule": "auto"}],
        "policies": policies,
    }
    return restore(json.dumps({"tools": tools, "agent_roles": [role]}), name="w")


def code(spec, tool="search", **fields):
    return judge(spec, "a", ToolCall(tool=tool, **fields)).code


@pytest.mark.parametrize("type", ["action_limit", "rate_limit"])
@pytest.mark.parametrize("action", ["deny", "allow"])
def test_a_limit_hides_no_later_denial_or_limit(bot, type, action):
    govern(
        policy(
            type,
            rule("search", action=action, max_per_minute=10),
            rule("search", condition=BIG),
            rule("search", action=action, max_per_day=2),
        )
    )
    assert ruling(bot.call("search", {"amount": 50_000})) == ("deny", "policy")
    assert verdicts(bot, 5, arguments={"amount": 5}) == ["allow"] * 2 + ["deny"] * 3


def test_an_allow_with_a_limit_still_lets_its_tool_past_a_denial_of_the_rest(bot):
    allowed = rule("sea*", action="allow", max_per_day=2)
    govern(policy("tool_access", allowed, rule("*")))
    assert verdicts(bot, 3) + verdicts(bot, 1, "fetch") == ["allow", "allow", "deny", "deny"]
    assert code(spec_with(policy("tool_access", allowed, rule("search")))) == "policy"


def test_another_denial_does_not_turn_a_call_to_confirm_into_an_exemption():
    asking = policy("confirmation_required", rule("search", action="allow"), rule("pay"))
    assert [code(spec_with(asking), tool) for tool in ("search", "pay", "fetch")] == [
        "needs_approval",
        "needs_approval",
        "allowed",
    ]
    exempting = policy("confirmation_required", rule("search", action="allow"), rule("*"))
    assert code(spec_with(exempting)) == "allowed"


def test_every_policy_and_rule_that_wants_a_person_is_flagged():
    spec = spec_with(*(policy("confirmation_required", rule("*"), rule("s*"), id=p) for p in "ab"))
    flags = judge(spec, "a", ToolCall(tool="search")).flags
    assert flags == tuple(f"confirm:{id}:rule-{n}" for id in "ab" for n in (1, 2))


SEARCH, FETCH = rule("search", max_per_day=2), rule("fetch", max_per_day=2)


@pytest.mark.parametrize(
    "moved",
    [
        policy("rate_limit", FETCH, SEARCH),
        policy("rate_limit", FETCH, SEARCH, id="renamed"),
        policy("rate_limit", FETCH, SEARCH | {"id": "named"}),
        policy("rate_limit", FETCH, SEARCH | {"condition": "role == 'helper'"}),
        policy("rate_limit", rule("sea*", max_per_day=2), FETCH),
    ],
)
def test_a_count_follows_its_rule_through_new_versions_and_upgrades(bot, moved):
    govern(policy("rate_limit", SEARCH))
    assert verdicts(bot, 1) == ["allow"]
    govern(moved)
    assert verdicts(bot, 2) == ["allow", "deny"]
    assert verdicts(bot, 3, "fetch") == ["allow", "allow", "deny"]
    govern(moved | {"rules": moved["rules"][::-1]})
    with mock.patch.object(storing, "FORMAT", storing.FORMAT + 1):
        upgrade_versions()
        specs.applied.cache_clear()
        assert verdicts(bot, 1) + verdicts(bot, 1, "fetch") == ["deny", "deny"]


@pytest.mark.parametrize("mode", ["block", "confirm"])
def test_a_limit_per_run_refuses_a_call_that_names_no_run(bot, mode):
    govern(policy("action_limit", rule("search", max_per_run=1), mode=mode))
    check = ok(bot.post("/tool-calls", {"tool": "search"}))
    assert ruling(check) == ("deny", "run_id_required")
    assert "`run_id`" in check["reason"]
    assert ok(bot.post("/tool-calls", {"tool": "fetch"}))["verdict"] == "allow"
    assert verdicts(bot, 1) == ["allow"]


@pytest.mark.parametrize("type", ["data", "resource"])
def test_a_data_rule_restricts_a_call_whose_targets_nobody_states(type):
    tools = [
        {"id": "clock", "effect": "read", "targets": []},
        {"id": "news", "effect": "read", "targets": ["public"]},
        {"id": "vague", "effect": "read"},
    ]
    spec = spec_with(policy("data_access", rule("salar*", type)), tools=tools)
    assert code(spec) == code(spec, "vague") == code(spec, reads=None) == "targets_required"
    assert code(spec, "clock") == code(spec, "news") == code(spec, reads=[]) == "allowed"
    assert code(spec, "clock", reads=["Salaries"]) == "policy"


def test_an_operation_rule_restricts_a_call_whose_operation_nobody_states():
    tools = [
        {"id": "clock", "effect": "read", "operations": []},
        {"id": "db", "effect": "read", "operations": ["select", "export"]},
    ]
    spec = spec_with(policy("action_limit", rule("export", "operation")), tools=tools)
    assert code(spec) == code(spec, operation="export\u200b") == "operation_required"
    assert code(spec, "db") == code(spec, "db", operation="other") == "policy"
    assert code(spec, "clock") == code(spec, "db", operation="select") == "allowed"
    assert code(spec, operation="select") == "allowed"
    reading = spec_with(policy("action_limit", rule("write", "operation")), tools=tools)
    assert (code(reading, "clock"), code(reading)) == ("allowed", "operation_required")


def test_adding_or_moving_a_restriction_and_leaving_out_a_field_never_allow_more():
    chance, rank = random.Random(11), {"allow": 0, "pending": 1, "deny": 2}
    patterns = {"tool": ["pay", "p*", "get"], "data": ["hr", "h*", "web"], "operation": ["drop"]}

    def some_rule(actions):
        type = chance.choice(list(patterns))
        limit = chance.choice([{}, {}, {"max_per_day": 0}, {"max_per_day": 9}, {"max_per_run": 9}])
        pattern, condition = chance.choice([*patterns[type], "*"]), chance.choice(["", "", BIG])
        return rule(pattern, type, chance.choice(actions), condition, **limit)

    def strictness(spec, call):
        meters = judge(spec, "a", ToolCall(**call)).meters
        full = {meter: None for meter in meters if meter.limit.count == 0}
        return rank[judge(spec, "a", ToolCall(**call), Situation(full=full)).verdict]

    seen = set()
    for _ in range(100):
        allows = [some_rule(["allow"]) for _ in range(chance.randrange(3))]
        denials = [some_rule(["deny"]) for _ in range(chance.randint(1, 3))]
        more = [*allows, *denials]
        more.insert(chance.randint(0, len(more)), some_rule(["deny"]))
        mode = chance.choice(["block", "confirm"])
        base, moved, added = (
            spec_with(policy("tool_access", *rules, mode=mode))
            for rules in ([*allows, *denials], [*allows, *denials[::-1]], more)
        )
        for _ in range(10):
            call = {
                "tool": chance.choice(["pay", "get"]),
                "run_id": "r",
                "reads": chance.sample(["hr", "web"], chance.randrange(3)),
                "operation": chance.choice(["drop", "list"]),
                "arguments": {"amount": chance.choice([5, 5000])},
            }
            seen.add(usual := strictness(base, call))
            assert strictness(moved, call) == usual <= strictness(added, call), (more, call)
            for left_out in ("run_id", "reads", "operation", "arguments"):
                less = {key: value for key, value in call.items() if key != left_out}
                assert strictness(base, less) >= usual, (allows, denials, call, left_out)
    assert seen == {0, 1, 2}


def test_a_count_from_before_the_upgrade_follows_its_rule(api):
    def spec(*rules):
        tools = [{"tool_id": "*", "invocation_rule": "auto"}]
        role = {
            "role_id": "a",
            "tool_authorities": tools,
            "policies": [policy("rate_limit", *rules)],
        }
        return json.dumps({"workflow": "old", "agent_roles": [role]})

    store_source("old", spec(SEARCH))
    bot = Bot(api, "old", "a")
    assert verdicts(bot, 1) == ["allow"]
    as_released = ["old", "a", "house-rules", "rule-1", "day", ""]
    assert Use.objects.get().meter == jsontext.fingerprint(as_released)[:32]
    apply(spec(FETCH, SEARCH))
    assert verdicts(bot, 2) + verdicts(bot, 2, "fetch") == ["allow", "deny", "allow", "allow"]
