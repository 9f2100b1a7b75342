"""Whatever versions came before, a limit has counted what today's rule finds in the record."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from random import Random
from uuid import UUID

import pytest
from django.db.models import Q

from handoffs import clock
from handoffs.audit.erasure import erase_handoffs
from handoffs.domain.callers import SYSTEM
from handoffs.models import Alert
from roles_app.actions.recounting import Recount
from roles_app.actions.tool_calls import check_tool_call
from roles_app.gate.requests import ToolCall
from roles_app.models import Use
from roles_app.queries.specs import current_spec
from roles_app.spec.counters import counters_of
from tests import cast
from tests.gate.helpers import Bot, later, ok, problem, vote

TOOLS, CLUBS, USERS, RUNS = ("pay", "post", "send"), ("gold", "blue"), ("ann", "bob"), ("r", "s")
WINDOWS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "run": timedelta.max}


@dataclass(frozen=True)
class Cap:
    pattern: str = "*"
    club: str = ""
    of: str = "amount"  # blank for a limit on calls
    by: str = ""
    per: str = "day"
    value: int = 500
    but: str = ""  # a tool that an earlier rule exempts
    mode: str = "block"

    @property
    def rules(self):
        limit = {f"max_per_{self.per}": self.value}
        if self.of:
            cap = {"of": f"arguments.{self.of}", "value": self.value, "per": self.per}
            limit = {"max_sum": cap | ({"by": f"arguments.{self.by}"} if self.by else {})}
        rule = {"target": {"pattern": self.pattern, "attributes": limit}}
        rule |= {"condition": f"arguments.club == '{self.club}'"} if self.club else {}
        return [{"action": "allow", "target": {"pattern": self.but}}] * bool(self.but) + [rule]

    def share(self, tool, values):
        matches = fnmatchcase(tool, self.pattern) and self.club in ("", values["club"])
        return values.get(self.of, 1) if matches and tool != self.but else 0


def apply(*caps, names="abcd"):
    asking = {"invocation_rule": "human-approval", "ask_when": "arguments.amount >= 100"}
    asking |= {"sla_ref": "Desk - 900 h", "editable": ["amount", "club", "user"]}
    role = {
        "role_id": "agent",
        "tool_authorities": [{"tool_id": tool, **asking} for tool in TOOLS],
        "policies": [
            {"id": name, "type": "rate_limit", "rules": cap.rules, "enforcement": cap.mode}
            for name, cap in zip(names, caps, strict=False)
        ],
    }
    cast.apply(json.dumps({"workflow": "till", "agent_roles": [role]}))


@pytest.fixture
def bot(api):
    apply()
    return Bot(api, "till", "agent")


def pay(bot, amount, run_id="r", **more):
    return bot.call("pay", {"amount": amount, "club": "gold", "user": "ann", **more}, run_id=run_id)


def verdicts(bot, *amounts, **more):
    return [pay(bot, amount, **more)["verdict"] for amount in amounts]


@dataclass
class Call:
    tool: str
    values: dict
    run: str
    at: object
    handoff: str | None
    edited_at: object = None


def some_cap(rng):
    of = rng.choice(["amount", "amount", "fee", ""])
    pattern = rng.choice(["*", "p*", *TOOLS])
    return Cap(
        pattern=pattern,
        club=rng.choice(["", "", *CLUBS]),
        of=of,
        by=rng.choice(["", "user", "club"]) if of else "",
        per=rng.choice(list(WINDOWS)),
        value=rng.choice([400, 5000]) if of else rng.choice([4, 50]),
        but=rng.choice(["", "post"]) if "*" in pattern else "",
    )


def expected(cap, calls, run, group):
    return sum(
        cap.share(call.tool, call.values)
        for call in calls
        if clock.now() - ((cap.of and call.edited_at) or call.at) < WINDOWS[cap.per]
        and (cap.per != "run" or call.run == run)
        and call.values.get(cap.by, "") == group
    )


def stored(policy, run, group):
    counters = counters_of(current_spec("till"), "agent").values()
    [counter] = (each for each in counters if each.policy.id == policy)
    uses = Use.objects.filter(meter=counter.meter("till", run, group))
    live = uses.filter(Q(until=None) | Q(until__gt=clock.now()))
    return sum(1 if use.amount is None else use.amount for use in live)


@pytest.mark.parametrize("seed", range(4))
def test_after_any_versions_and_calls_each_total_is_what_the_record_adds_up_to(seed, bot, desk):
    rng, now, calls, history = Random(seed), clock.now(), [], [[]]
    caps, names, compared = [], "", 0

    def call():
        tool, run = rng.choice(TOOLS), rng.choice(RUNS)
        values = {"amount": rng.choice([9, 60, 120]), "fee": rng.randrange(90)}
        values |= {"club": rng.choice(CLUBS), "user": rng.choice(USERS)}
        under = [(name, cap) for name, cap in zip(names, caps, strict=False)]
        under = [(name, cap) for name, cap in under if cap.share(tool, values | {"fee": 1})]
        fits = all(
            expected(cap, calls, run, values.get(cap.by, "")) + cap.share(tool, values) <= cap.value
            for _, cap in under
        )
        check = bot.call(tool, values, run_id=run)
        assert (check["verdict"] != "deny") == fits
        if fits:
            calls.append(Call(tool, values, run, now, check["handoff"]))
        # A run is counted when it next meets the limit.
        return [(name, run, values.get(cap.by, "")) for name, cap in under]

    def decide(waiting):
        handoff, waiting.handoff = waiting.handoff, None
        if rng.random() < 0.3 or now - waiting.at >= WINDOWS["hour"]:  # or it may count again
            ok(vote(desk, handoff, "reject"))
            calls.remove(waiting)
        elif vote(desk, handoff, edits={"amount": 101}).status_code == 200:
            waiting.values, waiting.edited_at = waiting.values | {"amount": 101}, now

    for _ in range(70):
        now += timedelta(minutes=rng.choice([1, 1, 1, 7, 7, 23, 400]), seconds=1)
        with clock.pretend(now):
            met, draw = [], rng.random()
            if draw < 0.25:
                edited = rng.sample(caps, len(caps))[: rng.randrange(3)]
                caps = rng.choice([rng.choice(history), [*edited, some_cap(rng), some_cap(rng)]])
                history.append(caps)
                apply(*caps, names=(names := rng.sample("abcdef", 4)))
            elif draw < 0.4 and (waiting := [each for each in calls if each.handoff]):
                decide(rng.choice(waiting))
            else:
                met = call()
            for name, cap in zip(names, caps, strict=False):
                groups = {"": [""], "user": USERS, "club": CLUBS}[cap.by]
                for run, group in ((run, group) for run in RUNS for group in groups):
                    if cap.per != "run" or (name, run, group) in met:
                        total = expected(cap, calls, run, group)
                        assert stored(name, run, group) == total, (cap, run, group)
                        compared += total > 0
    assert compared > 20


@pytest.mark.parametrize("per", ["day", "run"])
def test_a_cap_that_is_split_by_condition_gives_each_part_its_own_calls(per, bot):
    apply(Cap(per=per, value=200))
    assert verdicts(bot, 90) + verdicts(bot, 60, club="blue") == ["allow"] * 2
    apply(*(Cap(club=club, per=per, value=100) for club in CLUBS))
    assert verdicts(bot, 11, 10) + verdicts(bot, 41, 40, club="blue") == ["deny", "allow"] * 2


@pytest.mark.parametrize("per", ["day", "run"])
def test_a_call_that_waits_is_behind_all_that_ran_before_a_new_cap(per, bot, desk):
    first, second = (pay(bot, amount)["handoff"] for amount in (150, 100))
    assert verdicts(bot, 99) == ["allow"]
    for handoff in (first, second):
        ok(vote(desk, handoff))
    apply(Cap(per=per, value=300))
    assert problem(bot.resume(second)) == (409, "approval_voided")
    ok(bot.resume(first))


@pytest.mark.parametrize("per", ["day", "run"])
@pytest.mark.parametrize("is_put_back", [False, True])
@pytest.mark.parametrize(("of", "value"), [("amount", 300), ("", 2)])
def test_a_call_that_waits_is_behind_all_that_ran_before_a_tighter_limit(
    per, is_put_back, of, value, bot, desk
):
    tight, loose = (Cap(per=per, of=of, value=most) for most in (value, 1000))
    apply(tight if is_put_back else loose)
    first = pay(bot, 150)["handoff"]
    apply(loose)
    second = pay(bot, 100)["handoff"]
    for handoff in (first, second):
        ok(vote(desk, handoff))
    ok(bot.resume(second))
    assert verdicts(bot, 51) == ["allow"]
    apply(tight)
    is_delayed = per == "day" and not of
    assert problem(bot.resume(first)) == (
        (429, "limit") if is_delayed else (409, "approval_voided")
    )


def test_calls_that_were_never_in_one_window_are_not_added_up(bot, desk):
    apply(Cap(per="hour", value=1000))
    assert verdicts(bot, 99) == ["allow"]
    with later(minutes=50):
        handoff = pay(bot, 150)["handoff"]
    with later(minutes=70):
        assert verdicts(bot, 99) == ["allow"]
        apply(Cap(per="hour", value=250))
        ok(vote(desk, handoff))
        ok(bot.resume(handoff))


@pytest.mark.parametrize("per", ["day", "run"])
@pytest.mark.parametrize("mode", ["warn", "audit"])
@pytest.mark.parametrize("sloppy", [{"fee": "450"}, {"fee": 450, "user": None}])
def test_a_cap_that_comes_to_be_enforced_finds_the_calls_it_could_not_count(per, mode, sloppy, bot):
    cap = Cap(of="fee", by="user", per=per)
    apply(replace(cap, mode=mode))
    assert verdicts(bot, 1, **sloppy) == ["allow"]
    apply(cap)
    assert verdicts(bot, 1, fee=51) == ["deny"]


def test_an_approval_that_was_used_late_counts_from_then(bot, desk):
    handoff = pay(bot, 450)["handoff"]
    ok(vote(desk, handoff))
    with later(hours=3):
        ok(bot.resume(handoff))
        apply(Cap(per="hour"))
        assert verdicts(bot, 51, 50) == ["deny", "allow"]


def erased_payment(bot, desk):
    handoff = pay(bot, 450)["handoff"]
    ok(vote(desk, handoff))
    ok(bot.resume(handoff))
    erase_handoffs([UUID(handoff)], actor=SYSTEM, reason="Asked for")


def test_an_erased_call_keeps_the_amount_that_a_cap_counted_and_adds_it_to_every_sum(bot, desk):
    apply(Cap(by="user"))
    erased_payment(bot, desk)
    apply(Cap(by="user", value=600), names="z")
    assert verdicts(bot, 99, 99, user="bob") == ["allow"] * 2
    apply(Cap("p*", by="user"))
    assert verdicts(bot, 51, 50, user="cy") == ["deny", "allow"]
    assert not Alert.objects.exists()


@pytest.mark.parametrize("spend", [erased_payment, lambda bot, _: pay(bot, 1, fee="450")])
def test_an_unknown_amount_is_the_whole_cap_until_it_lapses_or_the_cap_is_raised(spend, bot, desk):
    spend(bot, desk)
    apply(Cap("pay", of="fee"), Cap("send", of="fee"))
    assert verdicts(bot, 1, fee=1) == ["deny"]
    assert bot.call("send", {"amount": 1, "fee": 1})["verdict"] == "allow"
    assert Alert.objects.get().type == "cap_unknown"
    apply(Cap("pay", of="fee", value=501))
    assert verdicts(bot, 1, 1, fee=1) == ["allow", "deny"]
    with later(hours=25):
        assert verdicts(bot, 1, fee=500) == ["allow"]


def test_a_call_with_no_amount_adds_nothing_and_one_with_no_by_adds_to_every_sum(bot):
    pay(bot, 1, till=7)
    pay(bot, 1, fee=450)
    apply(Cap(of="fee", by="till"))
    assert [pay(bot, 1, fee=fee, till=7)["verdict"] for fee in (51, 50)] == ["deny", "allow"]


def test_a_call_that_arrived_on_the_old_version_meets_the_new_cap(bot):
    before = cast.caller(bot.agent)
    apply(Cap(value=100))
    call = ToolCall(tool="pay", arguments={"amount": 60})
    assert [check_tool_call(call, actor=before).verdict for _ in range(2)] == ["allow", "deny"]


@pytest.mark.usefixtures("web")
def test_what_happens_while_apply_counts_is_counted(bot, desk, monkeypatch):
    begin, handoff = Recount.begin, pay(bot, 100)["handoff"]

    def meanwhile(recount):
        begin(recount)
        assert verdicts(bot, 60) == ["allow"]
        ok(vote(desk, handoff, "reject"))

    monkeypatch.setattr(Recount, "begin", meanwhile)
    apply(Cap(value=100))
    assert verdicts(bot, 41, 40) == ["deny", "allow"]


@pytest.mark.usefixtures("web")
def test_no_call_is_lost_or_counted_twice_in_a_race_with_apply(bot):
    with ThreadPoolExecutor(4) as pool:
        for number, pattern in enumerate(["*", "p*", "pay"], 1):
            apply()
            checks = [pool.submit(pay, bot, 1, f"r{n}") for n in range(40)]
            checks[5].result()
            apply(Cap(pattern), Cap(pattern, of=""))
            assert {check.result()["verdict"] for check in checks} == {"allow"}
            assert stored("a", "", "") == stored("b", "", "") == 40 * number


SUPERVISED = """
workflow: desk
agent_roles:
  - role_id: boss
  - role_id: agent
    tool_authorities: [{tool_id: pay, invocation_rule: confirm, confirmed_by: boss}]
    policies:
      - id: cap
        type: action_limit
        rules: [{target: {attributes: {max_sum: {of: arguments.amount, value: 1000, per: day}}}}]
"""


@pytest.mark.parametrize(("value", "verdict"), [("300", "deny"), ("900", "allow")])
def test_a_confirmed_call_meets_a_cap_that_was_lowered_since(api, value, verdict):
    cast.apply(SUPERVISED)
    bot, boss = Bot(api, "desk", "agent"), Bot(api, "desk", "boss")
    _, path = (f"/tool-calls/{bot.call('pay', {'amount': 200})['id']}" for _ in range(2))
    ok(boss.post(f"{path}/confirmation", {"confirmed": True}))
    cast.apply(SUPERVISED.replace("1000", value))
    assert ok(bot.get(path))["verdict"] == "pending"
    assert ok(bot.post(f"{path}/resume"))["verdict"] == verdict
