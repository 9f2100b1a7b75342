"""The four invocation rules, targets, and what an approval covers."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from handoffs.db.pipeline import Pipeline
from handoffs.domain import run_ids
from handoffs.models import Handoff, LogEvent
from roles_app.models import Entry
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote
from tests.records import recorded

SHOP = """
workflow: shop
slas:
  finance: {team: finance, within: 60 min, expire_after: 1 h}
  controllers: {team: controllers, within: 60 min}
tools:
  - {id: payments, effect: irreversible, targets: [ledger]}
  - {id: order-lookup, effect: read, targets: [orders]}
agent_roles:
  - role_id: support
    read_only_sources: [orders]
    write_targets: [tickets, ledger]
    tool_authorities:
      - {tool_id: order-lookup, invocation_rule: auto}
      - {tool_id: "admin_help", invocation_rule: auto}
      - {tool_id: "admin_*", invocation_rule: blocked, scope_constraint: People run these}
      - {tool_id: notes, invocation_rule: confirm}
      - {tool_id: tickets, invocation_rule: confirm, confirm_when: "size(arguments.text) < 9"}
      - {tool_id: crm, invocation_rule: confirm, confirmed_by: supervisor}
      - {tool_id: payments, invocation_rule: human-approval, sla_ref: finance, editable: [amount],
         title: "Pay {amount}", deny_when: "arguments.amount > 5000"}
      - {tool_id: vouchers, invocation_rule: human-approval, sla_ref: finance, editable: [amount],
         ask_when: "arguments.amount > 50"}
      - {tool_id: "vouch*", invocation_rule: human-approval, sla_ref: controllers, approvals: 2,
         ask_when: "arguments.amount > 900"}
      - {tool_id: "ship_*", invocation_rule: human-approval, sla_ref: finance}
      - {tool_id: transfer, invocation_rule: human-approval, handoff: take-over}
    hitl_handoffs:
      - handoff_id: take-over
        payload_to_human: [summary]
        answers: [reply]
        sla_ref: finance
  - role_id: supervisor
"""
PAYMENT = {"amount": 420, "account": "A-1"}


@pytest.fixture
def bot(api):
    apply(SHOP)
    return Bot(api, "shop", "support")


@pytest.fixture
def boss(api, bot):
    return Bot(api, "shop", "supervisor")


@pytest.fixture
def desk(api, bot):
    return api(make_user("clerk@example.org", "finance"))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("order-lookup", {}, ("allow", "allowed")),
        ("Order-Lookup", {}, ("deny", "unlisted")),
        ("order-lookup ", {}, ("deny", "unlisted")),
        ("shell", {}, ("deny", "unlisted")),
        ("admin_help", {}, ("deny", "blocked")),
        ("ADMIN_wipe", {}, ("deny", "blocked")),
        ("notes", {}, ("allow", "confirmed_by_policy")),
        ("tickets", {"text": "short"}, ("allow", "confirmed_by_condition")),
        ("tickets", {"text": "far too long"}, ("deny", "not_confirmed")),
        ("tickets", {}, ("deny", "unevaluable")),
        ("crm", {}, ("pending", "needs_confirmation")),
        ("payments", {"amount": 5000}, ("pending", "needs_approval")),
        ("payments", {"amount": 5001}, ("deny", "deny_when")),
        ("payments", {"amount": "6000"}, ("deny", "unevaluable")),
        ("payments", {"amount": Decimal("5000.0000000000000001")}, ("deny", "unevaluable")),
        ("vouchers", {"amount": 50}, ("allow", "allowed")),
        ("vouchers", {"amount": 51}, ("pending", "needs_approval")),
        ("vouchers", {}, ("pending", "needs_approval")),
    ],
)
def test_each_call_gets_the_verdict_of_its_strictest_rule_and_is_recorded(
    bot, tool, arguments, expected
):
    check = bot.call(tool, arguments)
    assert ruling(check) == expected
    assert (check["handoff"] is not None) == (expected[1] == "needs_approval")
    [record] = [r for r in ok(bot.get("/runs/r"))["records"] if r["type"] == "tool"]
    assert (record["id"], record["name"], *ruling(record)) == (check["id"], tool, *expected)
    assert (
        LogEvent.objects.filter(subject=run_ids.subject("shop", "r"), data__id=check["id"]).count()
        == 1
    )


def test_a_denial_names_the_tools_that_are_permitted(bot):
    reason = bot.call("admin_wipe")["reason"]
    assert "People run these." in reason
    assert "order-lookup" in reason
    assert "admin_help" not in reason


def test_a_fact_cannot_pose_as_the_arguments(bot):
    check = bot.call("payments", {"amount": 9000}, facts={"arguments": {"amount": 1}})
    assert ruling(check) == ("deny", "deny_when")


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"reads": ["orders", "tickets"], "writes": ["tickets"]}, "allow"),
        ({"reads": ["salaries"]}, "deny"),
        ({"writes": ["orders"]}, "deny"),
    ],
)
def test_a_call_reads_and_writes_only_the_roles_targets(bot, fields, verdict):
    assert bot.call("notes", **fields)["verdict"] == verdict


def test_an_allowed_check_is_one_round_trip(bot, monkeypatch, django_assert_num_queries):
    for _ in range(2):  # to read the spec, and then to connect
        bot.call("order-lookup")
    trips, run = [], Pipeline.run
    monkeypatch.setattr(Pipeline, "run", lambda *args: trips.append(args) or run(*args))
    with django_assert_num_queries(0):
        assert bot.call("order-lookup", key="k")["verdict"] == "allow"
    assert len(trips) == 1


@pytest.mark.parametrize("tool", ["order-lookup", "shell", "crm", "ship_box"])
def test_a_repeat_gets_the_same_check_and_another_body_is_refused(bot, tool):
    first = bot.call(tool, {"n": 1}, key="k", run_id=None)
    assert bot.call(tool, {"n": 1}, key="k", run_id=None) == first
    other = bot.send("/tool-calls", "k", tool=tool, arguments={"n": 2})
    assert problem(other) == (422, "idempotency_key_reused")
    assert len(recorded()) == 1


@pytest.mark.parametrize("tool", ["order-lookup", "ship_box"])
def test_twenty_concurrent_repeats_make_one_check(web, bot, tool):
    with ThreadPoolExecutor(20) as pool:
        checks = list(pool.map(lambda _: bot.call(tool, key="k", run_id=None), range(20)))
    assert len({check["id"] for check in checks}) == len(recorded()) == 1
    assert Handoff.objects.count() == (tool == "ship_box")


def test_a_key_acts_only_in_its_own_roles(api, bot):
    assert problem(bot.send("/tool-calls", tool="crm", role="supervisor")) == (403, "role_not_held")
    assert Entry.objects.get().code == "role_not_held"
    both = Bot(api, "shop", "support", "supervisor")
    assert both.send("/tool-calls", tool="notes").data["errors"][0]["field"] == "role"
    assert both.call("notes", role="supervisor")["verdict"] == "deny"
    apply(SHOP + "default_role: support\n")
    assert both.call("notes")["role"] == "support"


def test_a_person_cannot_call_the_gate(desk):
    assert problem(desk.post("/tool-calls", {"tool": "notes"})) == (403, "agents_only")


def test_an_approval_covers_the_exact_arguments_once(bot, desk):
    check = bot.call("payments", PAYMENT, context={"chat": "..."}, priority="high", key="k")
    handoff = ok(desk.get(f"/handoffs/{check['handoff']}"))
    assert (handoff["kind"], handoff["title"]) == ("tool:payments", "Pay 420")
    assert (handoff["payload"], handoff["context"]) == (PAYMENT, {"chat": "..."})
    ok(vote(desk, check["handoff"], edits={"amount": 400}))

    assert ruling(ok(bot.get(f"/tool-calls/{check['id']}"))) == ("pending", "approved")
    assert ok(bot.resume(check["handoff"]))["resume"]["payload"] == PAYMENT | {"amount": 400}
    assert problem(bot.resume(check["handoff"])) == (409, "already_resumed")
    repeat = bot.call("payments", PAYMENT, context={"chat": "..."}, priority="high", key="k")
    assert ruling(repeat) == ("deny", "used")
    assert bot.call("payments", PAYMENT, rejoin=True)["handoff"] not in (None, check["handoff"])


def test_a_handoff_under_a_glob_names_the_tool(bot, desk):
    handoff = ok(desk.get(f"/handoffs/{bot.call('ship_box')['handoff']}"))
    assert (handoff["kind"], handoff["title"]) == ("tool:ship_box", "Ship box")


def test_an_agent_cannot_open_a_tools_handoff_past_the_gate(bot):
    response = bot.send("/handoffs", kind="tool:payments", payload={"amount": 9000})
    assert response.status_code == 422


def test_edited_arguments_pass_the_same_rules_again(bot, desk):
    handoff = bot.call("payments", PAYMENT)["handoff"]
    assert problem(vote(desk, handoff, edits={"amount": 5001})) == (422, "edit_denied")
    assert problem(vote(desk, handoff, edits={"account": "B"})) == (422, "invalid")
    assert bot.resume(handoff).status_code == 202


def test_an_edit_that_reaches_into_another_teams_approval_goes_to_that_team(bot, desk):
    handoff = bot.call("vouchers", {"amount": 60})["handoff"]
    assert ok(vote(desk, handoff, edits={"amount": 1000}))["teams"] == ["controllers"]
    ok(bot.resume(handoff), 202)


@pytest.mark.parametrize(
    "tighter",
    [
        SHOP.replace("> 5000", "> 100"),
        SHOP.replace('"admin_*"', '"pay*"'),
        SHOP.replace("role_id: support", "role_id: helper"),
    ],
)
def test_a_call_that_the_current_spec_denies_is_neither_approved_nor_resumed(bot, desk, tighter):
    waiting, approved = (bot.call("payments", PAYMENT)["handoff"] for _ in range(2))
    ok(vote(desk, approved))
    apply(tighter, end_pending=True)
    assert problem(vote(desk, waiting)) == (409, "already_ended")
    assert problem(bot.resume(approved)) == (409, "approval_voided")


def test_an_old_key_does_not_replay_leave_that_the_spec_has_withdrawn(bot):
    assert bot.call("notes", key="k")["verdict"] == "allow"
    apply(SHOP.replace('"admin_*"', "no*"))
    assert ruling(bot.call("notes", key="k")) == ("deny", "voided")


def test_a_rejection_carries_its_reason_and_repeats_are_capped(bot, desk):
    for _ in range(3):
        check = bot.call("payments", PAYMENT)
        ok(vote(desk, check["handoff"], "reject", rationale="Wrong account"))
    answer = ok(bot.get(f"/tool-calls/{check['id']}"))
    assert ruling(answer) == ("deny", "rejected")
    assert "Wrong account" in answer["reason"]
    assert problem(bot.send("/tool-calls", tool="payments", arguments=PAYMENT)) == (
        409,
        "rejected_too_often",
    )
    assert Entry.objects.filter(code="rejected_too_often", verdict="deny").count() == 1


def test_an_expired_approval_is_a_denial(bot):
    check = bot.call("payments", PAYMENT)
    with later(hours=3):
        assert ok(bot.resume(check["handoff"]))["resume"] is None
    assert ruling(ok(bot.get(f"/tool-calls/{check['id']}"))) == ("deny", "expired")


def test_rejoin_gives_the_same_call_until_its_answer_is_collected(api, bot, desk):
    first = bot.call("payments", PAYMENT, rejoin=True)
    assert bot.call("payments", PAYMENT, rejoin=True)["id"] == first["id"]
    assert bot.call("payments", PAYMENT | {"amount": 1}, rejoin=True)["id"] != first["id"]
    assert bot.call("payments", PAYMENT, rejoin=True, run_id="other")["id"] != first["id"]
    assert Bot(api, "shop", "support").call("payments", PAYMENT, rejoin=True)["id"] != first["id"]
    ok(vote(desk, first["handoff"], "reject"))
    assert bot.call("payments", PAYMENT, rejoin=True)["handoff"] == first["handoff"]
    ok(bot.resume(first["handoff"]))
    assert bot.call("payments", PAYMENT, rejoin=True)["id"] != first["id"]


def test_a_handoff_can_stand_in_for_a_tool(bot, desk):
    missing = bot.send("/tool-calls", tool="transfer")
    assert missing.data["errors"][0]["field"] == "arguments.summary"
    check = bot.call("transfer", {"summary": "Angry"})
    assert (check["verdict"], check["runs"]) == ("pending", False)
    ok(vote(desk, check["handoff"], answers={"reply": "Sorted"}))
    resumed = ok(bot.resume(check["handoff"]))
    assert (resumed["kind"], resumed["decision"]["answers"]) == ("take-over", {"reply": "Sorted"})


def confirm(who, check, confirmed=True, **fields):
    return who.post(f"/tool-calls/{check['id']}/confirmation", {"confirmed": confirmed, **fields})


def test_a_waiting_call_wakes_when_its_supervisor_confirms(web, bot, boss):
    with ThreadPoolExecutor() as pool:
        work = pool.submit(boss.lease, wait=60)
        check = bot.call("crm", {"name": "Ada"})
        waiter = pool.submit(bot.get, f"/tool-calls/{check['id']}", wait=60)
        [item] = work.result(30)
        assert (item["type"], item["ref"]) == ("confirmation", check["id"])
        assert item["body"]["arguments"] == {"name": "Ada"}
        ok(confirm(boss, check))
        assert ruling(ok(waiter.result(30))) == ("allow", "confirmed")
    assert problem(confirm(boss, check, False)) == (409, "already_ended")


def test_a_supervisor_is_always_another_agent(api, bot):
    both = Bot(api, "shop", "support", "supervisor")
    check = both.call("crm", role="support")
    assert both.lease() == []
    assert problem(confirm(both, check)) == (403, "not_the_supervisor")
    assert confirm(bot, check).status_code == 404
    assert problem(confirm(bot, bot.call("crm"))) == (403, "role_not_held")


def test_a_refused_or_unanswered_confirmation_is_a_denial(bot, boss):
    refused, ignored = bot.call("crm"), bot.call("crm")
    answer = ok(confirm(boss, refused, False, reason="Wrong record"))
    assert ruling(answer) == ("deny", "refused")
    assert "Wrong record" in answer["reason"]
    with later(minutes=61):
        assert problem(confirm(boss, ignored)) == (409, "already_ended")
        assert ruling(ok(bot.get(f"/tool-calls/{ignored['id']}"))) == ("deny", "timed_out")
        assert boss.lease() == []


def test_a_confirmation_does_not_outlive_the_rule(bot, boss):
    check = bot.call("crm")
    apply(SHOP.replace('"admin_*"', "c*"))
    assert ruling(ok(confirm(boss, check))) == ("deny", "blocked")


def test_callers_that_share_a_confirmation_get_leave_once(bot, boss):
    check = bot.call("crm", rejoin=True)
    ok(confirm(boss, check))
    again = bot.call("crm", rejoin=True)
    assert (again["id"], again["verdict"]) == (check["id"], "pending")
    path = f"/tool-calls/{check['id']}/resume"
    assert [ok(bot.post(path, key="mine"))["verdict"] for _ in range(2)] == ["allow"] * 2
    assert problem(bot.post(path, key="other")) == (409, "already_resumed")
    assert bot.call("crm", rejoin=True)["id"] != check["id"]


@pytest.mark.parametrize("shared", [True, False])
def test_an_unused_confirmation_ends_with_its_run(bot, boss, shared):
    used, unused = (bot.call("crm", {"n": n}, rejoin=shared) for n in (1, 2))
    for check in (used, unused):
        ok(confirm(boss, check))
    ok(bot.post(f"/tool-calls/{used['id']}/resume", key="mine"))
    ok(bot.complete())
    answers = [ok(bot.post(f"/tool-calls/{c['id']}/resume", key="mine")) for c in (used, unused)]
    assert list(map(ruling, answers)) == [("allow", "confirmed"), ("deny", "run_completed")]


def test_a_confirmation_is_no_leave_for_an_agent_that_has_lost_the_role(bot, boss):
    check = bot.call("crm", rejoin=True)
    ok(confirm(boss, check))
    bot.agent.roles = ["supervisor"]
    bot.agent.save()
    assert ruling(ok(bot.post(f"/tool-calls/{check['id']}/resume"))) == ("deny", "voided")


def test_an_allowed_call_reports_how_it_went(bot):
    ok(bot.post(f"/tool-calls/{bot.call('notes')['id']}/result", {"ok": False, "detail": "Down"}))
    assert ok(bot.get("/runs/r"))["records"][0]["ok"] is False
    denied = bot.post(f"/tool-calls/{bot.call('shell')['id']}/result", {"ok": True})
    assert problem(denied) == (409, "not_allowed")


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "tool"),
        ({"tool": "notes", "arguments": []}, "arguments"),
        ({"tool": "notes", "args": {}}, "args"),
        ({"tool": "notes", "writes": "tickets"}, "writes"),
        ({"tool": "ship_box", "recommendation": {"outcome": "maybe"}}, "recommendation.outcome"),
    ],
)
def test_a_bad_call_is_refused_by_field_and_stores_nothing(bot, body, field):
    response = bot.post("/tool-calls", body)
    assert (response.status_code, response.data["errors"][0]["field"]) == (422, field)
    assert not recorded()
