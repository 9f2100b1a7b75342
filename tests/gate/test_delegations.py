"""Tiers, edges, contracts, budgets, depth, timeouts, retries, returns and findings."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from handoffs.models import Alert, Notice
from roles_app.actions.sweeping import sweep_roles
from roles_app.models import Delegation
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote

TEAM = """
workflow: team
oversight: Editors - 4 h
completion_owner: lead
max_depth: 4
agent_roles:
  - role_id: lead
    tier: orchestrator
    edges:
      - {to: analyst, brief: [question], deliverable: [{name: valid, schema: {type: boolean}}]}
      - {to: builder}
      - {to: deputy}
    delegation:
      rules:
        - {id: risky, task_patterns: ["deploy_*"], target_roles: [builder], autonomous: false}
        - {id: small, task_patterns: ["fix_*"], target_roles: [writer], autonomous: true,
           condition: "pages < 3", timeout: 5 min}
      budget: {max_concurrent: 3, max_daily: 6, max_tokens: 1000, max_cost: 2.5, currency: USD}
      retry_policy: {max_retries: 2, initial_delay: 10 s, multiplier: 3}
  - role_id: deputy
    tier: orchestrator
  - role_id: analyst
    tier: analyst
  - role_id: builder
    tier: implementation
  - role_id: writer
    reads: [analyst]
"""
QUESTION = {"question": "Is it so?"}


@pytest.fixture
def cast(api):
    apply(TEAM)
    return lambda *roles: Bot(api, "team", *roles)


@pytest.fixture
def lead(cast):
    return cast("lead")


@pytest.fixture
def desk(api, cast):
    return api(make_user("editor@example.org", "editors"))


def alerts():
    return sorted(Alert.objects.values_list("type", flat=True))


@pytest.mark.parametrize(
    ("role", "allowed", "denied"),
    [
        ("analyst", ["Read", "Grep", "Glob"], ["Write", "Edit", "Bash", "WebFetch"]),
        ("builder", ["Read", "Write", "Edit", "Bash"], ["WebFetch"]),
        ("lead", ["Read", "Write", "Bash"], ["WebFetch"]),
    ],
)
def test_a_tier_grants_its_tools_and_no_others(cast, role, allowed, denied):
    bot = cast(role)
    assert [tool for tool in allowed + denied if bot.call(tool)["verdict"] == "allow"] == allowed


@pytest.mark.parametrize(
    ("role", "to", "code", "alert"),
    [
        ("analyst", "Explore", "allowed", None),
        ("analyst", "Bash", "tier", "analyst_spawned_bash"),
        ("analyst", "builder", "tier", None),
        ("builder", "Bash", "allowed", None),
        ("builder", "lead", "tier", "orchestrator_spawned"),
        ("deputy", "writer", "allowed", None),
        ("deputy", "nobody", "no_edge", None),
        ("writer", "analyst", "no_edge", None),
    ],
)
def test_a_tier_is_a_ceiling_on_spawning_and_a_breach_alerts_the_managers(
    cast, role, to, code, alert
):
    check = cast(role).delegate(to)
    assert check["code"] == code
    assert code != "tier" or "Permitted: Explore" in check["reason"]
    assert alerts() == ([alert] if alert else [])
    assert Notice.objects.filter(topic="alert", teams=["managers"]).count() == bool(alert)


def test_whoever_spawned_a_built_in_role_acts_for_it_while_that_work_is_open(cast):
    builder = cast("builder")
    assert builder.send("/tool-calls", tool="Bash", role="Bash").status_code == 403
    spawn = builder.delegate("Bash")
    assert builder.call("Bash", role="Bash")["verdict"] == "allow"
    assert builder.call("Read", role="Bash")["verdict"] == "deny"
    assert cast("builder").send("/tool-calls", tool="Bash", role="Bash").status_code == 403
    ok(builder.answer(spawn, "deliverable", deliverable="Done"))
    assert builder.send("/tool-calls", tool="Bash", role="Bash").status_code == 403


def test_a_built_in_role_ends_at_its_timeout_though_nothing_has_swept(cast):
    builder = cast("builder")
    builder.delegate("Bash")
    with later(hours=2):
        assert builder.send("/tool-calls", tool="Bash", role="Bash").status_code == 403


@pytest.mark.parametrize("names_parent", [True, False])
def test_depth_raises_an_alert_past_three_and_is_refused_past_the_most(cast, names_parent):
    deputy, parent, seen = cast("deputy"), None, []
    for _ in range(5):
        check = deputy.delegate("deputy", parent=parent)
        parent = check["id"] if names_parent else None
        seen.append((check["depth"], check["code"], len(alerts())))
    assert seen == [
        (1, "allowed", 0),
        (2, "allowed", 0),
        (3, "allowed", 0),
        (4, "allowed", 1),
        (5, "too_deep", 1),
    ]


def test_a_parent_must_be_work_that_this_role_was_given(cast, lead):
    other = lead.delegate("builder")
    response = cast("deputy").send("/delegations", to="writer", parent=other["id"])
    assert response.data["errors"][0]["field"] == "parent"


@pytest.mark.parametrize(
    ("task", "facts", "code"),
    [
        ("fix_typo", {"pages": 1}, "allowed"),
        ("fix_typo", {"pages": 3}, "no_rule"),
        ("fix_typo", {}, "no_rule"),
        ("rewrite", {"pages": 1}, "no_rule"),
    ],
)
def test_a_rule_covers_only_its_tasks_under_its_condition(lead, task, facts, code):
    assert lead.delegate("writer", task, facts=facts)["code"] == code


def test_work_goes_out_comes_back_is_corrected_and_the_run_ends(web, cast, lead):
    analyst, writer = cast("analyst"), cast("writer")
    assert ok(lead.send("/runs", task="Revise the paper"), 201)["task"] == "Revise the paper"
    for brief in (None, "words", QUESTION | {"extra": 1}):
        assert problem(lead.send("/delegations", to="analyst", brief=brief)) == (422, "contract")
    assert not Delegation.objects.exists()

    work = lead.delegate("analyst", brief=QUESTION)
    [item] = analyst.lease()
    assert (item["ref"], item["body"]["brief"]) == (work["id"], QUESTION)
    assert [field["name"] for field in item["body"]["deliverable_fields"]] == ["valid"]
    assert problem(lead.complete()) == (409, "work_open")
    assert problem(lead.answer(work, "deliverable", deliverable={"valid": True})) == (
        403,
        "role_not_held",
    )
    assert problem(analyst.answer(work, "deliverable", deliverable={"valid": 1})) == (
        422,
        "contract",
    )
    assert writer.get(f"/delegations/{work['id']}").status_code == 404

    file = ok(analyst.post("/attachments", files={"file": ("table.csv", b"p,0.003")}), 201)["id"]
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(lead.read, work, wait=60)
        ok(analyst.answer(work, "deliverable", deliverable={"valid": True}, attachments=[file]))
        assert waiter.result(30)["deliverable"] == {"valid": True}
    assert lead.get(f"/delegations/{work['id']}/attachments/{file}").content == b"p,0.003"
    assert (writer.read(work)["deliverable"], writer.read(work)["brief"]) == ({"valid": True}, None)
    assert cast("builder").get(f"/delegations/{work['id']}").status_code == 404

    assert analyst.answer(work, "return", reason="Mine").status_code == 403
    assert ok(lead.answer(work, "return", reason="Overclaims"))["deliverable"] is None
    assert analyst.lease()[0]["body"]["correction"] == "Overclaims"
    assert problem(lead.complete()) == (409, "work_open")
    for _ in range(2):
        ok(analyst.answer(work, "deliverable", "k", deliverable={"valid": False}))
    assert problem(analyst.answer(work, "deliverable", deliverable={"valid": True})) == (
        409,
        "not_open",
    )

    assert problem(analyst.complete()) == (403, "not_completion_owner")
    assert ok(lead.complete(result="Sent"))["result"] == "Sent"
    ok(lead.complete(result="Sent"))
    assert problem(lead.complete(result="Other")) == (409, "run_completed")
    assert problem(lead.answer(work, "return", reason="Late")) == (409, "run_completed")
    assert (
        ruling(lead.call("Read")) == ruling(lead.delegate("builder")) == ("deny", "run_completed")
    )


def test_a_rule_that_is_not_autonomous_asks_a_person_even_along_an_edge(cast, lead, desk):
    builder = cast("builder")
    work = lead.delegate("builder", "deploy_site", "Ship it", rejoin=True)
    assert (work["verdict"], work["status"], builder.lease()) == ("pending", "pending", [])
    assert builder.answer(work, "deliverable", deliverable="Early").status_code == 404
    assert lead.delegate("builder", "deploy_site", "Ship it", rejoin=True)["id"] == work["id"]
    assert ok(vote(desk, work["handoff"]))["title"] == "Delegate deploy_site to builder"
    assert (lead.read(work)["verdict"], lead.read(work)["status"]) == ("allow", "open")
    assert builder.lease()[0]["body"]["brief"] == "Ship it"
    assert ok(lead.answer(work, "resume"))["verdict"] == "allow"
    assert problem(lead.answer(work, "resume")) == (409, "already_resumed")
    assert lead.delegate("builder", "deploy_site", "Ship it", rejoin=True)["id"] != work["id"]


def test_a_delegation_that_is_rejected_cancelled_or_voided_never_starts(cast, lead, desk):
    rejected, cancelled, voided = (lead.delegate("builder", "deploy_site") for _ in range(3))
    ok(vote(desk, rejected["handoff"], "reject", rationale="Friday"))
    assert (lead.read(rejected)["verdict"], lead.read(rejected)["status"]) == ("deny", "rejected")
    assert "Friday" in lead.read(rejected)["reason"]
    ok(lead.answer(cancelled, "cancel"))
    assert (lead.read(cancelled)["verdict"], lead.read(cancelled)["status"]) == (
        "deny",
        "cancelled",
    )
    assert [item["id"] for item in ok(desk.get("/queue"))["items"]] == [voided["handoff"]]
    apply(
        TEAM.replace("      - {to: builder}\n", "").replace("[builder]", "[deputy]"),
        end_pending=True,
    )
    assert problem(vote(desk, voided["handoff"])) == (409, "already_ended")
    assert lead.read(voided)["status"] == "rejected"
    assert cast("builder").lease() == []


def test_the_concurrent_budget_frees_as_work_ends_and_the_daily_one_after_a_day(cast, lead):
    open = [lead.delegate("builder", run_id=f"run-{n}") for n in range(3)]
    assert lead.delegate("builder")["code"] == "budget_concurrent"
    for work in open:
        ok(lead.answer(work, "cancel"))
        ok(cast("builder").answer(lead.delegate("builder"), "deliverable", deliverable=None))
    assert lead.delegate("builder")["code"] == "budget_daily"
    with later(hours=24, seconds=1):
        assert lead.delegate("builder")["verdict"] == "allow"


@pytest.mark.parametrize(("name", "part"), [("tokens", 500), ("cost", Decimal("1.25"))])
def test_tokens_and_cost_that_were_reported_use_up_their_budgets(cast, lead, name, part):
    for _ in range(2):
        work = lead.delegate("builder")
        delivered = cast("builder").answer(work, "deliverable", deliverable="Done", **{name: part})
        assert ok(delivered)[name] == part
    assert lead.delegate("builder")["code"] == f"budget_{name}"
    assert problem(lead.answer(work, "return", reason="More")) == (409, f"budget_{name}")


@pytest.mark.parametrize(
    "spent", [{"tokens": -1}, {"cost": -1}, {"cost": "1"}, {"cost": Decimal("1e99")}]
)
def test_spending_cannot_be_negative_or_absurd(cast, lead, spent):
    response = cast("builder").answer(
        lead.delegate("builder"), "deliverable", deliverable=1, **spent
    )
    assert response.data["errors"][0]["field"] == next(iter(spent))


def test_a_return_needs_room_in_the_concurrent_budget(cast, lead):
    work = lead.delegate("builder")
    ok(cast("builder").answer(work, "deliverable", deliverable="Done"))
    for _ in range(3):
        lead.delegate("builder")
    assert problem(lead.answer(work, "return", reason="Again")) == (409, "budget_concurrent")


def test_work_that_fails_or_times_out_is_retried_after_growing_delays_and_then_fails(cast, lead):
    writer = cast("writer")
    work = lead.delegate("writer", "fix_typo", facts={"pages": 1})
    assert ok(writer.answer(work, "failure", reason="No access"))["attempt"] == 2
    assert writer.lease() == []
    with later(seconds=11):
        assert writer.lease()[0]["body"]["attempt"] == 2
    with later(seconds=311):
        sweep_roles()
        with later(seconds=25):
            assert writer.lease() == []
        with later(seconds=31):
            assert writer.lease()[0]["body"]["attempt"] == 3
        with later(seconds=331):
            assert problem(writer.answer(work, "deliverable", deliverable="Late")) == (
                409,
                "not_open",
            )
            assert (lead.read(work)["status"], lead.read(work)["cause"]) == (
                "failed",
                "It timed out.",
            )
            assert writer.lease() == []
            ok(lead.complete())


def test_a_real_worker_wakes_a_role_whose_delegation_timed_out(stack, api):
    apply("""
        workflow: quick
        agent_roles:
          - {role_id: giver, edges: [{to: taker}], delegation: {default_timeout: 1 s}}
          - {role_id: taker}
    """)
    giver = Bot(api, "quick", "giver")
    work = giver.delegate("taker")
    response = giver.get(f"/delegations/{work['id']}", wait=60)
    assert response.data["status"] == "failed"
    assert response.elapsed.total_seconds() < 50


def test_open_delegations_can_be_listed_a_page_at_a_time(cast, lead):
    ids = [lead.delegate(to)["id"] for to in ("builder", "deputy", "builder", "writer")]
    first = ok(lead.get("/delegations", run_id="r", to="builder", status="open", limit=1))
    second = ok(lead.get("/delegations", to="builder", limit=1, cursor=first["next"]))
    assert [item["id"] for item in first["items"] + second["items"]] == [ids[2], ids[0]]
    assert second["next"] is None
    assert ok(cast("writer").get("/delegations"))["items"] == []


def test_a_finding_goes_to_the_orchestrator_that_the_work_came_from(cast):
    deputy, analyst = cast("deputy"), cast("analyst")
    assert ok(analyst.send("/findings", title="Leak", run_id="other"), 201)["to"] == "lead"
    deputy.delegate("analyst")
    sent = ok(analyst.send("/findings", "k", title="SQL injection", severity="critical"), 201)
    assert ok(analyst.send("/findings", "k", title="SQL injection", severity="critical")) == sent
    [item] = deputy.lease(limit=5)
    assert item["body"] == {"from": "analyst", "title": "SQL injection", "severity": "critical"}


def test_a_finding_goes_to_a_person_where_no_orchestrator_is_above(lead, desk):
    sent = ok(lead.send("/findings", title="Out of scope", severity="critical"), 201)
    [handoff] = ok(desk.get("/queue"))["items"]
    assert (sent["to"], sent["handoff"]) == (None, handoff["id"])
    assert (handoff["title"], handoff["priority"]) == ("Out of scope", "urgent")
