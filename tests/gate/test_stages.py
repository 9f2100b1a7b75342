"""Stages: every rule that asks is heard, in order, and no edit slips past anyone."""

import pytest

from handoffs.actions.monitoring import watch
from handoffs.actions.sweeping import sweep
from handoffs.audit.restoring import mark_restored
from handoffs.models import Alert, Handoff, Notice, Webhook
from handoffs.models.outbox import Endpoint
from handoffs.reports import rollups
from tests.cast import apply
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote
from tests.gate.office import OFFICE, Office, stages


@pytest.fixture
def office(api):
    return Office(api)


@pytest.mark.parametrize("ask", [Office.refund, Office.claim])
@pytest.mark.parametrize(
    ("amount", "teams"),
    [(101, "clerks"), (500, "clerks"), (501, "leads"), (2000, "leads"), (2001, "leads board")],
)
def test_an_amount_goes_to_the_stages_whose_condition_holds(office, ask, amount, teams):
    assert [team for team, *_ in stages(office.read(ask(office, amount)))] == teams.split()


def test_it_is_one_pending_handoff_until_the_last_stage_agrees(office):
    Endpoint.objects.create(agent=office.bot.agent, url="https://example.org/", secret="s")
    id = office.refund(5000)
    assert office.read(id)["stage"] == "lead"
    assert problem(vote(office.director, id)) == (404, "not_found")
    first = ok(vote(office.lead, id))
    assert (first["status"], first["stage"], first["teams"]) == ("pending", "board", ["board"])
    assert stages(first) == [("leads", "accepted", ["lead"]), ("board", "pending", [])]
    assert (office.queue(office.lead), office.queue(office.director)) == ([], [id])
    assert ok(office.lead.get(f"/handoffs/{id}"))["stage"] == "board"
    assert problem(vote(office.lead, id)) == (403, "not_eligible")
    ok(vote(office.director, id))
    assert problem(vote(office.director, id)) == (409, "already_voted")
    ok(office.bot.resume(id), 202)
    ok(vote(office.chair, id))
    done = ok(office.bot.resume(id))
    assert (done["stage"], done["resume"]["payload"]) == (None, {"amount": 5000})
    assert done["decision"]["by"] == [f"{n}@example.org" for n in ("lead", "director", "chair")]
    assert [n.teams for n in Notice.objects.order_by("id")] == [["leads"], ["board"]]
    assert [w.type for w in Webhook.objects.order_by("id")] == ["handoff.moved", "handoff.accepted"]


def test_one_rejection_ends_it(office):
    early, late = office.refund(5000), office.refund(6000)
    assert stages(ok(vote(office.lead, early, "reject"))) == [
        ("leads", "rejected", ["lead"]),
        ("board", "skipped", []),
    ]
    ok(vote(office.lead, late))
    ok(vote(office.director, late))
    ok(vote(office.chair, late, "reject"))
    assert ok(office.bot.resume(late))["resume"] is None


def test_two_tool_rules_that_ask_give_two_stages(office):
    id = office.bot.call("pay-wire", {"amount": 1_000_000})["handoff"]
    assert stages(ok(vote(office.clerk, id))) == [
        ("clerks", "accepted", ["clerk"]),
        ("board", "pending", []),
    ]
    ok(office.bot.resume(id), 202)
    ok(vote(office.director, id))
    assert ok(vote(office.chair, id))["status"] == "accepted"


def test_a_policy_that_asks_is_a_stage_after_the_tool_rules(office):
    id = office.bot.call("pay-card", {"amount": 50_000})["handoff"]
    ok(vote(office.clerk, id))
    assert (office.read(id)["stage"], office.read(id)["teams"]) == ("policy:large", ["managers"])
    ok(office.bot.resume(id), 202)
    assert ok(vote(office.manager, id))["status"] == "accepted"


def test_stages_of_one_team_merge_and_only_what_all_allow_is_editable(office):
    apply(OFFICE.replace("sla_ref: Board - 4 h", "sla_ref: Clerks - 5 min"))
    id = office.bot.call("pay-wire", {"amount": 20_000, "note": "a"})["handoff"]
    handoff = office.read(id)
    assert [(s["team"], s["approvals"]) for s in handoff["stages"]] == [("clerks", 2)]
    row = Handoff.objects.get(id=id)
    assert (row.due_at - row.opened_at).total_seconds() == 300
    assert problem(vote(office.clerk, id, edits={"note": "b"})) == (422, "invalid")
    assert ok(vote(office.clerk, id, edits={"amount": 19_000}))["status"] == "pending"


@pytest.mark.parametrize("ask", [Office.refund, Office.claim])
def test_a_lead_who_lowers_it_is_done_and_a_clerk_who_raises_it_sends_it_on(office, ask):
    assert ok(vote(office.lead, ask(office, 900), edits={"amount": 400}))["status"] == "accepted"
    id = ask(office, 400)
    raised = ok(vote(office.clerk, id, edits={"amount": 900}))
    assert stages(raised) == [("leads", "pending", [])]
    assert ok(vote(office.lead, id, digest=raised["digest"]))["decision"]["by"] == [
        "lead@example.org"
    ]
    assert ok(office.bot.resume(id))["resume"]["payload"] == {"amount": 900}


@pytest.mark.parametrize("amount", [400, 50])
def test_nobody_edits_the_board_away(office, amount):
    id = office.refund(5000)
    lowered = ok(vote(office.lead, id, edits={"amount": amount}))
    assert (lowered["status"], lowered["teams"]) == ("pending", ["board"])
    apply(OFFICE + "description: Nothing that matters here\n")
    assert office.read(id)["stages"] == lowered["stages"]
    apply(OFFICE.replace("Board - 8 h", "Auditors - 8 h"))
    assert office.read(id)["teams"] == ["auditors"]


def test_an_edit_below_every_threshold_keeps_one_stage(office):
    done = ok(vote(office.clerk, office.refund(400), edits={"amount": 50}))
    assert stages(done) == [("clerks", "accepted", ["clerk"])]
    assert ok(office.bot.resume(done["id"]))["resume"]["payload"] == {"amount": 50}


def test_a_later_stages_edit_goes_back_to_the_first(office):
    id = office.refund(5000)
    ok(vote(office.lead, id))
    edited = ok(vote(office.director, id, edits={"amount": 4000}))
    assert stages(edited) == [("leads", "pending", []), ("board", "waiting", ["director"])]
    again = ok(vote(office.lead, id, digest=edited["digest"]))
    assert ok(vote(office.chair, id, digest=again["digest"]))["status"] == "accepted"
    assert ok(office.bot.resume(id))["resume"]["payload"] == {"amount": 4000}


def test_a_vote_that_has_not_seen_an_edit_does_not_confirm_it(office):
    id = office.refund(5000)
    ok(vote(office.lead, id, edits={"amount": 9000}))
    blind = ok(vote(office.director, id))
    assert (blind["stage"], blind["proposal"]["edits"]) == ("lead", {})


def test_nobody_signs_two_stages_or_is_taken_from_a_stage_that_needs_them(office):
    both = office.person("both", "leads", "board")
    id = office.refund(5000)
    ok(vote(both, id))
    assert problem(vote(both, id)) == (409, "already_voted")
    assert office.queue(both) == []
    office.users["chair"].teams.clear()
    id = office.refund(6000)
    assert problem(vote(both, id)) == (409, "needed_later")
    assert stages(office.read(id))[0] == ("leads", "pending", [])


def test_a_stage_is_asked_again_if_its_signer_leaves_before_the_last_vote(office):
    id = office.refund(5000)
    ok(vote(office.lead, id))
    ok(vote(office.director, id))
    office.users["lead"].teams.clear()
    assert stages(ok(vote(office.chair, id))) == [
        ("leads", "pending", []),
        ("board", "accepted", ["director", "chair"]),
    ]
    assert ok(vote(office.person("successor", "leads"), id))["status"] == "accepted"


def test_a_stage_with_too_few_people_raises_an_alert(office):
    office.users["chair"].teams.clear()
    ok(vote(office.lead, office.refund(5000)))
    watch()
    assert [alert.key for alert in Alert.objects.all()] == ["unstaffed:board"]


def test_a_restore_asks_every_stage_again_for_the_values_as_sent(office):
    id = office.refund(900)
    ok(vote(office.lead, id, edits={"amount": 400}))
    mark_restored(actor="test")
    again = office.read(id)
    assert (stages(again), again["proposal"]) == ([("leads", "pending", [])], None)


def test_a_stage_is_reassigned_only_among_its_own_teams(office):
    id = office.refund(400)

    def reassign(team):
        return office.manager.post(f"/handoffs/{id}/reassign", {"team": team, "reason": "Busy"})

    assert problem(reassign("board")) == problem(reassign("managers")) == (422, "invalid")
    assert ok(reassign("seniors"))["teams"] == ["seniors", "leads"]
    assert ok(reassign("leads"))["teams"] == ["leads"]
    assert ok(vote(office.lead, id))["status"] == "accepted"


def test_a_team_that_one_stage_escalated_to_has_no_say_in_the_next(office):
    senior = office.person("senior", "seniors")
    id = office.bot.call("pay-wire", {"amount": 20_000})["handoff"]
    with later(minutes=11):
        assert ok(vote(senior, id))["teams"] == ["board"]
        assert problem(vote(office.person("other", "seniors"), id)) == (403, "not_eligible")


@pytest.mark.parametrize("amount", ["900", None, [900]])
def test_a_value_that_no_stage_can_read_is_refused_by_name(office, amount):
    check = office.bot.call("refund", {"amount": amount})
    assert (ruling(check), check["handoff"]) == (("deny", "unevaluable"), None)
    assert "arguments.amount" in check["reason"]
    refused = office.bot.send("/handoffs", kind="claim", payload={"amount": amount})
    assert problem(refused) == (422, "unevaluable")
    assert [error["field"] for error in refused.data["errors"]] == ["payload.amount"]


def test_each_stage_has_its_own_clock_and_counts_for_its_own_team(office):
    with later(hours=-50):
        id = office.bot.call("pay-wire", {"amount": 20_000})["handoff"]
    with later(hours=-49):
        sweep()
        moved = ok(vote(office.clerk, id))
        assert (moved["breached_at"], moved["escalation_level"]) == (None, 0)
    with later(hours=-46):
        ok(vote(office.director, id))
        ok(vote(office.chair, id))
    for count in (lambda: None, rollups.rebuild, rollups.refresh):
        count()
        report = ok(office.manager.get("/reports/sla"))
        figures = {t["team"]: (t["met"], t["breached"], t["escalated"]) for t in report["by_team"]}
        assert figures == {"clerks": (0, 1, 1), "board": (1, 0, 0)}
    second = office.refund(5000)
    ok(vote(office.lead, second))
    rollups.refresh()
    assert ok(office.lead.get("/reports/sla"))["totals"]["met"] == 1


SUPERVISED = """
workflow: supervised
agent_roles:
  - role_id: worker
    tool_authorities:
      - {tool_id: "ship-*", invocation_rule: confirm, confirmed_by: foreman}
      - {tool_id: "*-abroad", invocation_rule: confirm, confirmed_by: customs}
      - {tool_id: ship-abroad, invocation_rule: human-approval, sla_ref: Clerks - 1 h}
      - {tool_id: "sell-*", invocation_rule: confirm, confirm_when: arguments.n < 5}
      - {tool_id: sell-stock, invocation_rule: human-approval, sla_ref: Clerks - 1 h}
  - role_id: foreman
  - role_id: customs
"""


def test_a_person_does_not_stand_in_for_a_supervisor_or_one_supervisor_for_another(api, office):
    apply(SUPERVISED)
    worker, foreman, customs = (Bot(api, "supervised", r) for r in ("worker", "foreman", "customs"))
    assert ruling(worker.call("sell-stock", {"n": 9})) == ("deny", "not_confirmed")
    call = worker.call("ship-abroad")
    path, yes = f"/tool-calls/{call['id']}/confirmation", {"confirmed": True}
    assert (call["supervisor"], call["handoff"]) == ("customs", None)
    first = ok(customs.post(path, yes, key="k"))
    assert (first["verdict"], first["supervisor"], first["handoff"]) == ("pending", "foreman", None)
    assert ok(customs.post(path, yes, key="k")) == first
    assert (customs.lease(), len(foreman.lease())) == ([], 1)
    handoff = ok(foreman.post(path, yes))["handoff"]
    ok(vote(office.clerk, handoff))
    assert ok(worker.resume(handoff))["status"] == "accepted"
