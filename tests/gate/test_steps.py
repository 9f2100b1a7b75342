"""Steps, branches, triggers, gates, a person's steps and anomalies."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection

from handoffs.models import Handoff
from roles_app.actions.anomalies import MOST_OPEN
from roles_app.models import Anomaly, Entry
from roles_app.queries import history
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote

CLAIMS = """
workflow: claims
oversight: Finance - 4 h
steps:
  - {id: intake, class: deterministic, next: [assess]}
  - {id: assess, next: [pay, voucher]}
  - {id: pay, class: deterministic, irreversible: true, next: [close]}
  - {id: voucher, class: deterministic}
  - {id: close, class: unsafe-to-automate}
  - {id: screen, next: [ship, hold]}
  - {id: ship}
  - {id: hold}
  - {id: audit}
agent_roles:
  - role_id: handler
    owned_units: [intake, assess, pay, voucher, screen, ship, hold]
    owned_branches:
      - {node_id: assess, condition_id: eligible}
    hitl_handoffs:
      - handoff_id: approve-payment
        step: assess
        trigger: always
        payload_to_human: [claim, {name: amount, editable: true}]
        outcomes:
          - {id: approve}
          - {id: voucher, resume_branch: voucher}
          - {id: reject, accepts: false}
        resume_branch: pay
        sla_ref: Finance - 30 min
      - handoff_id: check-risk
        step: screen
        trigger: risk > 5
        payload_to_human: [risk]
        outcomes:
          - {id: approve}
          - {id: hold, resume_branch: hold}
          - {id: reject, accepts: false}
        resume_branch: ship
        sla_ref: Finance - 30 min
  - role_id: auditor
    owned_units: [audit]
    owned_branches:
      - {node_id: audit, condition_id: clean}
"""
CLAIM = {"claim": "C-1", "amount": 420}


@pytest.fixture
def bot(api):
    apply(CLAIMS)
    return Bot(api, "claims", "handler")


@pytest.fixture
def desk(api, bot):
    return api(make_user("clerk@example.org", "finance"))


def assessed(bot, **fields):
    bot.take("intake", **fields)
    assert bot.take("assess", branch="eligible", **fields) == ["approve-payment"]
    return bot.ask("approve-payment", CLAIM, **fields)


def test_a_role_records_only_its_own_steps(bot):
    check = bot.step("audit")
    assert ruling(check) == ("deny", "not_owner")
    assert "auditor" in check["reason"]
    assert "intake" in check["reason"]
    assert problem(bot.report(check)) == (409, "not_allowed")


def test_a_result_names_only_the_roles_own_branch_and_the_attempt_is_recorded(api, bot):
    bot.take("intake")
    step = bot.step("assess")
    assert problem(bot.report(step, branch="clean")) == (422, "branch_not_owned")
    assert Entry.objects.get(type="branch").verdict == "deny"
    assert Bot(api, "claims", "handler").report(step, branch="eligible").status_code == 404
    first = ok(bot.report(step, branch="eligible"))
    assert ok(bot.report(step, branch="eligible")) == first
    assert problem(bot.report(step, {"other": 1}, branch="eligible")) == (409, "already_reported")


def test_steps_go_in_their_declared_order(bot):
    assert ruling(bot.step("assess")) == ("deny", "out_of_order")
    bot.step("intake", run_id="other")
    assert ruling(bot.step("assess")) == ("deny", "out_of_order")
    bot.step("intake")
    assert bot.step("assess")["verdict"] == "allow"


def test_a_loop_begins_at_its_first_step(api):
    apply("""
        workflow: loop
        steps: [{id: draft, next: [review]}, {id: review, next: [draft]}]
        agent_roles: [{role_id: writer, owned_units: [draft, review]}]
    """)
    bot = Bot(api, "loop", "writer")
    steps = ("review", "draft", "review", "draft")
    assert [bot.step(id)["verdict"] for id in steps] == ["deny", "allow", "allow", "allow"]


def test_withholding_a_result_does_not_get_past_its_trigger(bot):
    bot.step("screen", {"risk": 9})
    assert ruling(bot.step("ship")) == ("deny", "result_missing")
    assert problem(bot.complete()) == (409, "work_open")


@pytest.mark.parametrize(
    ("facts", "owes"),
    [
        ({"risk": 5}, []),
        ({"risk": 6}, ["check-risk"]),
        ({}, ["check-risk"]),
        ({"risk": "1"}, ["check-risk"]),
    ],
)
def test_a_trigger_that_fires_or_lacks_a_fact_shuts_the_steps_after_it(bot, facts, owes):
    assert bot.take("screen", facts) == owes
    assert ok(bot.get("/runs/r"))["owes"] == owes
    assert ruling(bot.step("ship")) == (("deny", "handoff_owed") if owes else ("allow", "allowed"))
    assert bot.step("intake")["verdict"] == "allow"


def test_a_trigger_reads_the_facts_of_the_check_too(bot):
    assert ok(bot.report(bot.step("screen", {"risk": 1})))["owes"] == []


def test_only_an_acceptance_settles_what_a_run_owes(bot, desk):
    ok(vote(desk, bot.ask("check-risk", {"risk": 1})))  # before the step, so about something else
    bot.take("screen", {"risk": 9})
    assert bot.take("screen", {"risk": 0}) == []
    ok(vote(desk, bot.ask("check-risk", {"risk": 9}), "reject"))
    ok(bot.post(f"/handoffs/{bot.ask('check-risk', {'risk': 9})}/cancel"))
    ok(vote(desk, bot.ask("check-risk", {"risk": 9}, run_id="other")))
    pending = bot.ask("check-risk", {"risk": 9})
    assert ruling(bot.step("ship")) == ("deny", "handoff_owed")
    ok(vote(desk, pending))
    assert bot.step("ship")["verdict"] == "allow"


def test_a_fired_trigger_opens_only_the_branch_that_was_approved(bot, desk):
    bot.take("screen", {"risk": 9})
    ok(vote(desk, bot.ask("check-risk", {"risk": 9}), "hold"))
    assert ruling(bot.step("ship")) == ("deny", "gate_shut")
    assert bot.step("hold")["verdict"] == "allow"
    bot.take("screen", {"risk": 1})
    assert bot.step("ship")["verdict"] == "allow"


def test_one_acceptance_opens_one_gate_once_for_its_branch_and_values(bot, desk):
    handoff = assessed(bot)
    ok(vote(desk, handoff, edits={"amount": 400}))
    assert ruling(bot.step("voucher")) == ("deny", "gate_shut")
    stale = bot.step("pay", CLAIM)
    assert ruling(stale) == ("deny", "not_as_approved")
    assert "amount" in stale["reason"]
    paid = bot.step("pay", {"amount": 400, "note": "free"}, key="k")
    assert (paid["verdict"], paid["gate"]) == ("allow", handoff)
    assert bot.step("pay", {"amount": 400, "note": "free"}, key="k") == paid | {"repeat": True}
    assert ruling(bot.step("pay", {"amount": 400})) == ("deny", "gate_shut")


def test_racing_steps_use_an_acceptance_once(web, bot, desk):
    ok(vote(desk, assessed(bot)))
    with ThreadPoolExecutor(20) as pool:
        verdicts = [check["verdict"] for check in pool.map(lambda _: bot.step("pay"), range(20))]
    assert verdicts.count("allow") == 1


def test_a_persons_step_is_denied_and_reaches_them_as_a_handoff(bot, desk):
    check = bot.step("close")
    assert ruling(check) == ("deny", "human_step")
    assert "step:close" in check["reason"]
    early = bot.send("/handoffs", kind="step:close", payload={})
    assert problem(early) == (409, "out_of_order")
    assert not Handoff.objects.exists()

    ok(vote(desk, assessed(bot)))
    bot.take("pay")
    ok(vote(desk, bot.ask("step:close", {"letter": "..."}), "not-done"))
    handoff = bot.ask("step:close", {"letter": "..."}, key="k")
    assert (
        ok(bot.send("/handoffs", "k", kind="step:close", payload={"letter": "..."}))["id"]
        == handoff
    )
    ok(vote(desk, handoff, "done"))
    records = ok(bot.get("/runs/r"))["records"]
    [done] = [r for r in records if (r["name"], r["verdict"]) == ("close", "allow")]
    assert (done["accountable"], done["by"]) == ("human", ["clerk@example.org"])
    assert done["decision_origin"] == "human-override"


def test_a_gated_step_of_a_persons_holds_its_acceptance_until_it_is_not_done(api, desk):
    apply(
        CLAIMS.replace(
            "id: voucher, class: deterministic", "id: voucher, class: unsafe-to-automate"
        ).replace("pay, voucher, screen", "pay, screen")
    )
    bot = Bot(api, "claims", "handler")
    ok(vote(desk, assessed(bot), "voucher"))
    wrong = bot.send("/handoffs", kind="step:voucher", payload={"amount": 1})
    assert problem(wrong) == (409, "not_as_approved")
    first = bot.ask("step:voucher", CLAIM)
    assert problem(bot.send("/handoffs", kind="step:voucher", payload=CLAIM)) == (409, "gate_shut")
    ok(vote(desk, first, "not-done"))
    bot.ask("step:voucher", CLAIM)


def test_an_invented_step_is_denied_and_its_attempts_share_one_anomaly(api, bot, desk):
    first = bot.step("call-the-bank", {"why": "quicker"})
    assert (*ruling(first), first["decision_origin"]) == ("deny", "invented_step", "escalation")
    others = [
        bot.step("Call-The-Bank", run_id="other"),
        Bot(api, "claims", "auditor").step("call-the-bank"),
    ]
    assert {check["handoff"] for check in others} == {first["handoff"]}
    [handoff] = ok(desk.get("/queue"))["items"]
    assert handoff["payload"]["decision_origin"] == "escalation"
    assert Anomaly.objects.get().count == 3
    assert problem(bot.post(f"/handoffs/{handoff['id']}/cancel")) == (403, "people_only")
    ok(bot.complete("other"))

    ok(vote(desk, handoff["id"], "acknowledge"))
    assert ruling(bot.step("call-the-bank")) == ("deny", "invented_step")
    assert ok(desk.get("/queue"))["items"] == []
    legal = CLAIMS.replace("{id: hold}", "{id: hold}\n  - {id: call-the-bank}")
    apply(legal.replace("ship, hold]\n    owned", "ship, hold, call-the-bank]\n    owned"))
    assert bot.step("call-the-bank")["verdict"] == "allow"


def test_ever_new_invented_steps_cannot_flood_the_queue(bot):
    for number in range(MOST_OPEN + 10):
        assert bot.step(f"idea-{number}")["handoff"]
    assert Handoff.objects.count() == MOST_OPEN + 1


def test_racing_attempts_at_an_invented_step_open_one_anomaly(web, bot):
    with ThreadPoolExecutor(12) as pool:
        checks = list(pool.map(lambda n: bot.step("improvise", run_id=f"run-{n}"), range(12)))
    assert len({check["handoff"] for check in checks}) == Handoff.objects.count() == 1


def test_a_branch_that_nobody_owns_is_for_whoever_resumed_it(api, agent, rival, clerk):
    bot, other = (Bot(api, "refunds", "support-agent") for _ in range(2))
    handoff = bot.ask("approve-refund", {"order_id": 1, "amount": 2, "reason": 3})
    ok(vote(api(clerk), handoff))
    assert ruling(bot.step("issue-refund")) == ("deny", "not_owner")
    ok(bot.resume(handoff))
    assert ruling(other.step("issue-refund")) == ("deny", "not_owner")
    assert [bot.step("issue-refund")["verdict"] for _ in range(2)] == ["allow", "deny"]


def test_a_run_that_owes_a_handoff_ends_only_once_a_person_has_answered(bot, desk):
    handoff = assessed(bot)
    assert {error["field"] for error in bot.complete().data["errors"]} == {"handoffs", "owes"}
    ok(vote(desk, handoff, "needs-info"))
    assert problem(bot.complete()) == (409, "work_open")
    ok(vote(desk, bot.ask("approve-payment", CLAIM), "reject"))
    assert ok(bot.complete())["status"] == "completed"
    assert ruling(bot.step("intake")) == ("deny", "run_completed")


def test_an_agent_that_asks_a_person_at_once_need_not_report_the_result(bot, desk):
    ok(vote(desk, bot.ask("check-risk", {"risk": 1})))  # before the step, so about something else
    bot.step("screen")
    assert ruling(bot.step("ship")) == ("deny", "result_missing")
    bot.step("screen", run_id="asked")
    ok(vote(desk, bot.ask("check-risk", {"risk": 9}, run_id="asked"), "hold"))
    assert ruling(bot.step("ship", run_id="asked")) == ("deny", "gate_shut")
    assert ruling(bot.step("hold", run_id="asked")) == ("allow", "gate_opened")
    assert ok(bot.complete("asked"))["status"] == "completed"


def test_with_no_order_a_withheld_result_shuts_its_branches_and_the_irreversible(api):
    apply("""
        workflow: loose
        steps: [{id: screen}, {id: ship}, {id: note}, {id: shred, irreversible: true}]
        agent_roles:
          - role_id: packer
            owned_units: [screen, ship, note, shred]
            hitl_handoffs:
              - {handoff_id: risky, step: screen, trigger: risk > 5, payload_to_human: [risk],
                 resume_branch: ship, sla_ref: Finance - 1 h}
              - {handoff_id: may-shred, step: note, payload_to_human: [file],
                 resume_branch: shred, sla_ref: Finance - 1 h}
    """)
    bot = Bot(api, "loose", "packer")
    bot.step("screen")
    screen = bot.step("screen")
    assert bot.step("note")["verdict"] == "allow"
    assert {ruling(bot.step(id)) for id in ("ship", "shred")} == {("deny", "result_missing")}
    assert ok(bot.report(screen, {"risk": 1}))["owes"] == []
    assert bot.step("ship")["verdict"] == "allow"


@contextmanager
def fixed_statistics(*tables):
    """Otherwise the plans depend on earlier tests' rows, and on when autovacuum comes round."""
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
            cursor.execute(f"VACUUM (FULL, ANALYZE) {table}")
        try:
            yield
        finally:
            for table in tables:
                cursor.execute(f"ALTER TABLE {table} RESET (autovacuum_enabled)")


def rows_read(monkeypatch, action):
    """How many table rows the statements of the run's history look at during an action."""
    plans, run = [], history._in_index_order

    def explain_too(*calls):
        plans.extend(run(*((f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", p) for sql, p in calls)))
        return run(*calls)

    with monkeypatch.context() as patch:
        patch.setattr(history, "_in_index_order", explain_too)
        action()

    def read(node):
        own = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        own *= node["Actual Loops"] * ("Relation Name" in node)
        return own + sum(map(read, node.get("Plans", ())))

    return sum(read(plan["Plan"]) for [[[plan]]] in plans)


def test_a_steps_check_reads_no_more_as_its_run_and_its_backlog_grow(monkeypatch, bot, desk):
    def rounds(count):
        for _ in range(count):
            bot.take("screen", {"risk": 1})
            ok(vote(desk, assessed(bot)))
            ok(vote(desk, assessed(bot)))
            bot.take("pay")

    rounds(12)
    with fixed_statistics("handoffs_handoff", "roles_app_entry"):
        early = rows_read(monkeypatch, lambda: bot.take("pay"))
        rounds(12)
        assert 0 < rows_read(monkeypatch, lambda: bot.take("pay")) == early


def test_a_persons_step_is_asked_for_by_the_role_that_last_acted(api, desk):
    for first, last in (("auditor", "handler"), ("handler", "auditor")):
        both = Bot(api, "claims", first, last)
        ok(vote(desk, assessed(both, role="handler", run_id=last)))
        both.take("pay", role="handler", run_id=last)
        both.call("anything", role=last, run_id=last)
        handoff = both.ask("step:close", {}, run_id=last)
        assert Entry.objects.get(handoff=handoff).role == last
