"""Every delegation rule counts, and leaving something out or retrying gets past none."""

import json
import random

import pytest

from roles_app.gate import judge
from roles_app.gate.requests import DelegationRequest
from roles_app.spec import load
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote

CREW = """
workflow: crew
oversight: Editors - 4 h
agent_roles:
  - role_id: lead
    tier: orchestrator
    edges: [{to: builder}]
    delegation:
      rules:
        - {id: routine, target_roles: [builder], autonomous: true, priority: 9}
        - {id: risky, task_patterns: ["deploy*"], target_roles: [builder]}
      budget: {max_cost: 10, max_tokens: 1000}
      retry_policy: {max_retries: 5, initial_delay: 0 s}
  - {role_id: builder, edges: [{to: tester}]}
  - {role_id: tester, edges: [{to: builder}]}
  - {role_id: architect, tier: orchestrator, edges: []}
  - {role_id: owner, accountability_attribution: human}
"""


@pytest.fixture
def lead(api):
    apply(CREW)
    return Bot(api, "crew", "lead")


@pytest.fixture
def builder(api, lead):
    return Bot(api, "crew", "builder")


def test_a_rule_that_asks_a_person_counts_below_one_that_does_not(lead):
    assert lead.delegate("builder", "deploy the site")["verdict"] == "pending"
    assert lead.delegate("builder", "tidy up")["verdict"] == "allow"


@pytest.mark.parametrize("task", [{}, {"task": ""}, {"task": " \u200b"}])
def test_a_rule_that_depends_on_the_task_needs_one(lead, builder, task):
    assert ruling(ok(lead.send("/delegations", to="builder", **task))) == ("deny", "task_required")
    assert ok(builder.send("/delegations", to="tester", **task))["verdict"] == "allow"


def test_no_order_of_rules_and_no_added_question_allows_more():
    chance, seen = random.Random(5), set()

    def rule(id, autonomous):
        return {
            "id": id,
            "task_patterns": [chance.choice(["*", "fix*", "deploy*", "*site"])],
            "target_roles": ["worker"],
            "autonomous": autonomous,
            "priority": chance.randrange(3),
        } | chance.choice([{}, {"condition": "size > 2"}])

    def verdict(rules, **sent):
        lead = {"role_id": "lead", "edges": [{"to": "worker"}], "delegation": {"rules": rules}}
        text = json.dumps({"agent_roles": [lead, {"role_id": "worker"}]})
        request = DelegationRequest(to="worker", run_id="r", **sent)
        return judge(load(text.encode(), name="w").spec, "lead", request).verdict

    for _ in range(60):
        rules = [rule(f"r{n}", chance.random() < 0.6) for n in range(3)]
        task, facts = chance.choice(["fix site", "deploy db"]), {"size": chance.choice([1, 3])}
        seen.add(first := verdict(rules, task=task, facts=facts))
        shuffled = [each | {"priority": chance.randrange(3)} for each in chance.sample(rules, 3)]
        assert verdict(shuffled, task=task, facts=facts) == first
        if first != "allow":
            assert verdict([rule("more", False), *rules], task=task, facts=facts) != "allow"
            assert "allow" not in (verdict(rules, task=task), verdict(rules, facts=facts))
    assert seen == {"allow", "pending"}


def test_a_role_that_was_given_work_must_name_its_run_to_pass_work_on(lead, builder):
    unnamed = {"to": "tester", "task": "test"}
    assert ok(builder.post("/delegations", unnamed))["verdict"] == "allow"
    work = ok(lead.post("/delegations", {"to": "builder", "task": "build"}))
    assert ruling(ok(builder.post("/delegations", unnamed))) == ("deny", "run_id_required")
    assert ok(builder.post("/delegations", unnamed | {"parent": work["id"]}))["depth"] == 2
    assert builder.lease()[0]["ref"] == work["id"]


def test_under_a_chosen_depth_any_role_that_can_be_given_work_must_name_its_run(lead, builder):
    apply(CREW + "max_depth: 2")
    assert ok(builder.post("/delegations", {"to": "tester"}))["code"] == "run_id_required"
    assert ok(lead.post("/delegations", {"to": "builder", "task": "build"}))["verdict"] == "allow"


@pytest.mark.parametrize("spent", [{"cost": 6}, {"tokens": 600}])
def test_failed_work_is_not_offered_again_once_its_budget_is_spent(lead, builder, spent):
    work = lead.delegate("builder")
    ends = [ok(builder.answer(work, "failure", reason="Broke", **spent)) for _ in range(2)]
    assert [end["status"] for end in ends] == ["open", "failed"]
    assert "budget" in lead.read(work)["cause"]
    assert builder.lease() == []


def test_nor_is_work_that_times_out_after_other_work_spent_the_budget(lead, builder):
    slow, costly = lead.delegate("builder"), lead.delegate("builder")
    ok(builder.answer(costly, "deliverable", deliverable="Done", cost=50))
    with later(hours=1, seconds=1):
        assert builder.lease() == []
        assert lead.read(slow)["status"] == "failed"


@pytest.mark.parametrize("task", ["*", "build"])
def test_a_brief_that_a_new_version_would_not_allow_is_called_off(api, lead, builder, task):
    dropped, kept = (
        lead.delegate("builder", "build"),
        Bot(api, "crew", "tester").delegate("builder"),
    )
    apply(CREW.replace("deploy*", task))
    assert [item["ref"] for item in builder.lease()] == [kept["id"]]
    assert lead.read(dropped)["status"] == "cancelled"


def test_a_slow_worker_keeps_its_brief_for_the_whole_attempt(api, lead, builder):
    lead.delegate("builder")
    builder.lease()
    with later(minutes=59):
        assert Bot(api, "crew", "builder").lease() == []


def test_a_short_lease_lasts_while_it_is_renewed(api, lead, builder):
    work, other = lead.delegate("builder"), Bot(api, "crew", "builder")
    [item] = builder.lease(seconds=60)
    path, renewal = f"/inbox/{item['id']}/renew", {"lease": item["lease"], "seconds": 60}
    assert problem(other.post(path, renewal)) == (409, "stale_lease")
    with later(seconds=50):
        ok(builder.post(path, renewal))
    with later(seconds=100):
        assert other.lease() == []
    with later(seconds=120):
        [taken] = other.lease()
        assert problem(builder.post(path, renewal)) == (409, "stale_lease")
        ok(lead.answer(work, "cancel"))
        assert problem(other.post(path, {"lease": taken["lease"]})) == (409, "stale_lease")


def test_a_finding_goes_to_the_role_above_that_it_names(api, builder):
    assert ok(builder.send("/findings", title="Which schema?", to="architect"), 201)["to"]
    assert Bot(api, "crew", "architect").lease()[0]["body"]["title"] == "Which schema?"
    sent = ok(builder.send("/findings", title="Budget", to="owner"), 201)
    [handoff] = ok(api(make_user("editor@example.org", "editors")).get("/queue"))["items"]
    assert (handoff["id"], handoff["payload"]["to"]) == (sent["handoff"], "owner")


@pytest.mark.parametrize("to", ["builder", "lead", "Bash", "nobody"])
def test_a_finding_goes_neither_down_nor_nowhere(lead, to):
    [error] = ok(lead.send("/findings", title="Do this", to=to), 422)["errors"]
    assert (error["field"], "architect" in error["message"]) == ("to", True)


@pytest.mark.parametrize(
    ("role", "words"),
    [
        ("edges: [{to: Bash}]", "holds none of its tools"),
        (
            "tier: analyst, tool_authorities: [{tool_id: Task, invocation_rule: human-approval}]",
            "never sees one",
        ),
        (
            "delegation: {rules: [{id: docs, task_patterns: [deploy-docs], target_roles: [b],"
            " autonomous: true, priority: 9}, {id: all, task_patterns: ['deploy*'],"
            " target_roles: [b]}]}",
            "whatever its priority",
        ),
    ],
)
def test_check_warns_of_a_rule_about_delegation_that_does_nothing(role, words):
    report = load(f"agent_roles: [{{role_id: a, {role}}}, {{role_id: b}}]".encode(), name="w")
    assert [found for found in report.warnings if words in found.message]


def test_a_brief_whose_approval_no_longer_suffices_is_called_off(api, lead, builder):
    work = lead.delegate("builder", "deploy the site")
    ok(vote(api(make_user("editor@example.org", "editors")), work["handoff"]))
    apply(CREW.replace("    delegation:\n", "    delegation:\n      sla_ref: Board - 1 h\n"))
    assert builder.lease() == []
    assert lead.read(work)["status"] == "cancelled"
