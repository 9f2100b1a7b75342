"""Who may decide: `not_by`, `assign_to`, `outside_hours` and being away."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handoffs import clock
from handoffs.actions import deciding
from handoffs.actions.monitoring import watch
from handoffs.models import Alert, Handoff, Notice
from roles_app import spec
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, later, ok, problem, ruling, vote
from tests.gate.office import stages
from tests.harness import browser_of

PERMITS = """
workflow: permits
calendars:
  office: {time_zone: UTC, hours: {mon-fri: ["09:00-17:00"]}}
slas:
  day: {team: clerks, within: 8 h, calendar: office, outside_hours: night, escalate: [{to: leads}]}
  night: {team: duty, within: 30 min, escalate: [{to: chiefs}]}
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: waive, invocation_rule: human-approval, sla_ref: Clerks - 1 h,
         not_by: {fields: ["owners.*.email"]}}
      - {tool_id: "waive*", invocation_rule: human-approval, sla_ref: Chiefs - 1 h}
      - {tool_id: issue, invocation_rule: human-approval, sla_ref: Clerks - 1 h,
         not_by: {deciders_of: [check]}}
    hitl_handoffs:
      - handoff_id: check
        payload_to_human: [{name: applicant, editable: true}, {name: handler, optional: true}]
        resume_branch: survey
        sla_ref: Clerks - 1 h
        assign_to: handler
        not_by: {fields: [applicant.email]}
      - {handoff_id: sign, payload_to_human: [owner], resume_branch: issue, sla_ref: Clerks - 1 h,
         not_by: {deciders_of: [check]}}
      - handoff_id: fee
        payload_to_human: [owner, {name: amount, editable: true}]
        resume_branch: bill
        stages:
          - {id: clerk, sla_ref: Clerks - 1 h}
          - {id: chief, when: amount > 500, sla_ref: Chiefs - 1 h, not_by: {fields: [owner]}}
      - {handoff_id: leak, payload_to_human: [owner], resume_branch: dig, sla_ref: day,
         approvals: 2}
"""
ANN, BOB, STRANGER = "ann@example.org", "bob@example.org", "someone@example.com"
BARRED = (403, "not_eligible")
SATURDAY, MONDAY = datetime(2027, 1, 9, 12, tzinfo=UTC), datetime(2027, 1, 11, 9, tzinfo=UTC)


class Permits:
    def __init__(self, api):
        apply(PERMITS)
        self.bot = Bot(api, "permits", "agent")
        self.users = {
            "ann": make_user(ANN, "clerks", "chiefs"),
            "bob": make_user(BOB, "clerks"),
            "cy": make_user("cy@example.org", "chiefs"),
            "owl": make_user("owl@example.org", "duty"),
            "manager": make_user("manager@example.org", is_manager=True),
        }
        vars(self).update({name: api(user) for name, user in self.users.items()})

    def check(self, email=STRANGER, **more):
        return self.bot.ask("check", {"applicant": {"email": email}, **more})

    def read(self, id):
        return ok(self.manager.get(f"/handoffs/{id}"))


@pytest.fixture
def office(api):
    return Permits(api)


def queue(person):
    return [item["id"] for item in ok(person.get("/queue"))["items"]]


def test_an_applicant_is_barred_at_every_route_to_a_vote(office):
    for spelling in (" ANN@Example.org\n", "Ann <mailto:ann@example.org>", [STRANGER, ANN]):
        id = office.check(spelling)
        assert problem(vote(office.ann, id)) == BARRED
    assert problem(vote(office.ann, id, "reject")) == BARRED
    assert problem(office.ann.post(f"/handoffs/{id}/claim")) == BARRED
    ok(office.manager.post(f"/handoffs/{id}/reassign", {"person": ANN, "reason": "Hers"}), 422)
    assert queue(office.ann) == []

    browser, path = browser_of(office.users["ann"]), f"/handoffs/{id}/"
    page, digest = browser.get(path).text, office.read(id)["digest"]
    assert "because it names you" in page
    assert 'name="outcome"' not in page
    assert browser.post(path, {"outcome": "approve", "digest": digest}).status_code == 403
    browser.post(f"/handoffs/bulk/?pick={id}", {"outcome": "approve", f"digest:{id}": digest})
    other = office.check()
    assert browser.post("/handoffs/next/").url == f"/handoffs/{other}/"
    assert ok(vote(office.bob, id))["decision"]["by"] == [BOB]


@pytest.mark.parametrize("applicant", [{}, {"email": None}, {"email": "Ann"}, {"email": 7}, ANN])
def test_a_payload_that_does_not_say_who_is_barred_is_refused(office, applicant):
    answer = office.bot.send("/handoffs", kind="check", payload={"applicant": applicant})
    assert [error["field"] for error in ok(answer, 422)["errors"]] == ["payload.applicant.email"]
    assert not Handoff.objects.exists()


def test_no_edit_gets_round_it(office):
    own, others = office.check(ANN), office.check()
    assert problem(vote(office.ann, own, edits={"applicant.email": STRANGER})) == BARRED
    assert problem(vote(office.ann, others, edits={"applicant.email": ANN.upper()})) == BARRED
    ok(vote(office.ann, others, edits={"applicant": {"name": "Nobody"}}), 422)
    assert {office.read(id)["status"] for id in (own, others)} == {"pending"}


def test_someone_barred_from_a_stage_cannot_edit_it_away_and_is_not_needed_for_it(office):
    office.users["cy"].teams.clear()
    id = office.bot.ask("fee", {"owner": ANN, "amount": 900})
    handoff = ok(vote(office.ann, id, edits={"amount": 100}))
    assert stages(handoff) == [("clerks", "accepted", ["ann"]), ("chiefs", "pending", [])]


def test_a_tool_rule_bars_from_the_stages_of_other_rules_too(office):
    id = office.bot.call("waive", {"owners": [{"email": STRANGER}, {"email": ANN}]})["handoff"]
    ok(vote(office.bob, id))
    assert problem(vote(office.ann, id)) == BARRED
    assert ok(vote(office.cy, id))["status"] == "accepted"
    ok(office.bot.send("/tool-calls", tool="waive", arguments={"owners": [{}]}), 422)


@pytest.mark.parametrize("outcome", ["approve", "reject"])
def test_whoever_decided_the_check_is_barred_in_that_run_only(office, outcome):
    waiting = office.bot.ask("sign", {"owner": STRANGER})
    ok(vote(office.ann, office.check(), outcome))
    elsewhere = office.bot.ask("sign", {"owner": STRANGER}, run_id="other")
    for id in (waiting, office.bot.call("issue")["handoff"]):
        assert problem(vote(office.ann, id)) == BARRED
    assert queue(office.ann) == [elsewhere]


def test_deciders_of_needs_a_named_run(office):
    answer = office.bot.post("/handoffs", {"kind": "sign", "payload": {"owner": STRANGER}})
    assert ok(answer, 422)["errors"][0]["field"] == "run_id"
    check = ok(office.bot.post("/tool-calls", {"tool": "issue"}))
    assert ruling(check) == ("deny", "run_id_required")


@pytest.mark.parametrize("reviewed_at_once", [True, False])
def test_deciding_in_the_other_order_reopens_the_unused_approval(
    office, monkeypatch, reviewed_at_once
):
    if not reviewed_at_once:
        monkeypatch.setattr(deciding, "review_unused", lambda **_: None)
    ok(vote(office.ann, signed := office.bot.ask("sign", {"owner": STRANGER})))
    ok(vote(office.ann, office.check()))
    assert stages(ok(office.bot.resume(signed), 202)) == [("clerks", "pending", [])]
    ok(vote(office.bob, signed))
    ok(office.bot.resume(signed))


def test_a_new_version_bars_a_voter_and_ends_what_cannot_say_who_is_barred(office):
    own, others, unknown = (office.bot.ask("sign", {"owner": e}) for e in (ANN, STRANGER, "Ann"))
    for id in (own, others):
        ok(vote(office.ann, id))
    stricter = PERMITS.replace(
        "{deciders_of: [check]}}\n      - handoff_id", "{fields: [owner]}}\n      - handoff_id"
    )
    apply(stricter, end_pending=True)
    statuses = [office.read(id)["status"] for id in (own, others, unknown)]
    assert statuses == ["pending", "accepted", "cancelled"]
    assert problem(vote(office.ann, own)) == BARRED
    apply(PERMITS)
    assert ok(vote(office.ann, own))["status"] == "accepted"


def test_deciding_a_check_from_before_the_rule_reopens_what_they_signed(office):
    apply(PERMITS.replace("{deciders_of: [check]}", "{fields: [owner]}"))
    check = office.check()
    apply(PERMITS)
    signed = office.bot.ask("sign", {"owner": STRANGER})
    ok(vote(office.ann, signed))
    ok(vote(office.ann, check))
    assert office.read(signed)["status"] == "pending"


def test_the_managers_are_told_while_too_few_people_are_left(office):
    def alerts():
        watch()
        return Alert.objects.filter(type="too_few_eligible", resolved_at=None).count()

    id = office.check(ANN)
    assert alerts() == 0
    office.users["bob"].teams.clear()
    assert alerts() == 1
    ok(office.manager.post(f"/handoffs/{id}/reassign", {"team": "chiefs", "reason": "Hers"}))
    assert alerts() == 0


def test_it_starts_with_its_handler_only_if_they_may_decide_it(office):
    id = office.check(handler="Bob@Example.org")
    assert office.read(id)["claimed_by"] == BOB
    assert list(Notice.objects.values_list("person", "teams")) == [(BOB, [])]
    assert problem(vote(office.ann, id)) == (409, "claimed")
    for more in ({"handler": ANN}, {"handler": "cy@example.org"}, {"handler": 3}, {}):
        assert office.read(office.check(ANN, **more))["claimed_by"] is None


def test_being_away_passes_on_only_what_the_cover_may_decide(office):
    plain, hers = office.check(handler=BOB), office.check(ANN, handler=BOB)
    until = clock.now() + timedelta(days=2)
    for wrong in ({"until": clock.now()}, {"cover": BOB}, {"cover": STRANGER}):
        ok(office.bob.post("/me/away", {"until": until, **wrong}), 422)
    ok(office.bob.post("/me/away", {"until": until, "cover": ANN}))
    assert [office.read(id)["claimed_by"] for id in (plain, hers)] == [ANN, None]
    assert office.read(office.check(handler=BOB))["claimed_by"] is None
    ok(office.manager.post(f"/handoffs/{hers}/reassign", {"person": BOB, "reason": "His"}), 422)
    page = browser_of(office.users["manager"]).get(f"/handoffs/{plain}/").text
    assert "as cover" in page
    assert f"person:{BOB}" not in page
    with later(days=3):
        assert office.read(office.check(handler=BOB))["claimed_by"] == BOB
    assert office.ann.request("DELETE", f"/people/{BOB}/away").status_code == 403
    assert ok(office.manager.request("DELETE", f"/people/{BOB}/away"))["until"] is None
    assert office.read(office.check(handler=BOB))["claimed_by"] == BOB


def test_outside_hours_the_night_team_is_added_and_its_clock_counts(office):
    with clock.pretend(MONDAY):
        by_day = office.read(office.bot.ask("leak", {"owner": STRANGER}))
    assert (by_day["teams"], by_day["due_at"][:16]) == (["clerks"], "2027-01-11T17:00")
    with clock.pretend(SATURDAY):
        id = office.bot.ask("leak", {"owner": STRANGER})
        handoff = ok(vote(office.owl, id))
    assert (handoff["teams"], handoff["due_at"][:16]) == (["clerks", "duty"], "2027-01-09T12:30")
    assert Notice.objects.get(handoff=id).teams == ["clerks", "duty"]
    assert handoff["status"] == "pending"
    with clock.pretend(SATURDAY + timedelta(hours=1)):
        assert ok(vote(office.cy, id))["decision"]["by"] == ["owl@example.org", "cy@example.org"]


@pytest.mark.parametrize(
    ("opened_at", "handler", "holder"),
    [(MONDAY, ANN, ANN), (SATURDAY, ANN, None), (SATURDAY, "owl@example.org", "owl@example.org")],
)
def test_at_night_it_starts_only_with_one_of_the_night_team(office, opened_at, handler, holder):
    apply(PERMITS.replace("Clerks - 1 h\n        assign_to", "day\n        assign_to"))
    with clock.pretend(opened_at):
        id = office.bot.ask("check", {"applicant": {"email": STRANGER}, "handler": handler})
        assert office.read(id)["claimed_by"] == holder
        assert vote(office.owl, id).is_success == (opened_at == SATURDAY)


def test_a_deadline_in_the_payload_still_counts_at_night(office):
    apply(PERMITS.replace("calendar: office,", "calendar: office, due_from: owner,"))
    with clock.pretend(SATURDAY):
        id = office.bot.ask("leak", {"owner": "2027-01-09T12:10:00Z"})
    assert office.read(id)["due_at"][:16] == "2027-01-09T12:10"


def test_a_new_version_that_drops_the_night_team_takes_the_handoff_from_it(office):
    with clock.pretend(SATURDAY):
        id = office.bot.ask("leak", {"owner": STRANGER})
        apply(PERMITS.replace(" outside_hours: night,", ""))
        assert vote(office.owl, id).status_code == 404
    assert office.read(id)["due_at"][:16] == "2027-01-09T12:30"


@pytest.mark.parametrize(
    ("right", "wrong", "code"),
    [
        ("[applicant.email]", "[aplicant.email]", "unknown-field"),
        ("owners.*.email", "arguments.owner", "unknown-field"),
        ("assign_to: handler", "assign_to: handlr", "unknown-field"),
        ("[check]", "[chek]", "unknown-handoff"),
        ("{fields: [owner]}", "{}", "bad-value"),
        ("issue, invocation_rule: human-approval", "issue, invocation_rule: auto", "unused-key"),
        ("outside_hours: night", "outside_hours: nihgt", "unknown-sla"),
        ("calendar: office", "calendar: always", "unused-key"),
    ],
)
def test_a_rule_that_would_do_nothing_is_an_error(right, wrong, code):
    report = spec.load(PERMITS.replace(right, wrong, 1).encode(), name="permits")
    assert {error.code for error in report.errors} == {code}


def test_the_manuals_example_is_sound():
    page = (Path(__file__).parents[2] / "docs/use/duties.md").read_text()
    example = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0]
    assert spec.load(example.encode(), name="permits").findings == ()
