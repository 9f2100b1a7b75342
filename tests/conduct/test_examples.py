import pytest

from handoffs.models import Alert, Handoff, Run
from roles_app import spec
from roles_app.models import Entry
from tests.cast import make_user
from tests.conduct.examples import EXAMPLES, Example
from tests.gate.helpers import ok, vote
from tests.harness import eventually
from tests.records import recorded

# Each example's refusals in order, the handoffs that reach people, and words that it must print.
STORIES = {
    "grant-awards": (
        "blocked handoff_owed invented_step not_owner handoff_owed not_as_approved gate_shut"
        " human_step",
        "check-accounts anomaly anomaly award-grant tool:email-applicant step:sign-agreement",
        ["Sign agreement: accepted"],
    ),
    "library-desk": (
        "policy limit budget_concurrent no_rule",
        "tool:waive-fine delegation",
        [
            "missing skill catalog",
            "behavior greet-the-reader",
            "behavior apologize-for-the-wait",
            "behavior prepare-questions",
            "Combine your searches.",
            "as attempt 2",
            "metric reader-rating",
        ],
    ),
    "patch-crew": (
        "unlisted tier blocked tier deny_when",
        "tool:Bash finding",
        ["Permitted: Explore.", "finding from code-auditor"],
    ),
    "museum-exhibit": (
        "work_open no_edge not_completion_owner",
        "approve-display",
        ["brief.weeks", "deliverable.certainty", "sent back: The label states the date"],
    ),
}


@pytest.mark.parametrize("name", STORIES)
def test_an_example_runs_from_start_to_finish_with_its_refusals(web, api, name):
    refusals, kinds, words = STORIES[name]
    assert not spec.load((EXAMPLES / f"{name}.yaml").read_bytes(), name=name).findings
    output = Example(name, web, api).play()
    refused = Entry.objects.filter(verdict="deny").exclude(code="contract").order_by("id")
    assert [entry.code for entry in refused] == refusals.split()
    assert [handoff.kind for handoff in Handoff.objects.order_by("id")] == kinds.split()
    assert [each for each in words if each not in output] == []
    assert Run.objects.get().completed_at
    assert Alert.objects.count() == (2 if name == "patch-crew" else 0)


def test_the_airlines_booking_is_signed_by_two_teams_in_turn(web, api):
    example = Example("airline-desk", web, api)
    lead = api(make_user("lead@example.org", "airline-leads"))
    with example.started() as process:
        eventually(lambda: len(example.queue()) == 2, timeout=60)
        booking, cancellation = sorted(example.queue(), key=lambda handoff: handoff["kind"])
        ok(api(example.agent).post(f"/handoffs/{cancellation['id']}/cancel"))
        for desk in (example.desk, lead):
            signed = ok(vote(desk, booking["id"]))
        assert process.wait(60) == 0
    assert [stage["team"] for stage in signed["stages"]] == ["premium-desk", "airline-leads"]
    assert [entry.code for entry in Entry.objects.filter(verdict="deny")] == ["unevaluable"]
    assert Run.objects.get().completed_at


def test_the_baggage_agent_earns_spot_checks_and_loses_them(web, api):
    example = Example("baggage-desk", web, api)

    def plan():
        return ok(example.desk.get("/autonomy"))["items"][0]

    example.play()
    assert plan()["state"] == "sampling"
    no = {"tool:add_bags": {"outcome": "reject", "rationale": "Wrong booking"}}
    eventually(lambda: "rejected" in example.play(no), timeout=120)
    assert (plan()["state"], plan()["restart_cause"]) == ("reviewing", "rejected")


def test_the_paymaster_pays_the_amount_that_a_person_edited(web, api):
    Example("grant-awards", web, api).play({"award-grant": {"edits": {"amount": 700}}})
    [paid] = recorded(subject="pay-grant", verdict="allow")
    assert '"amount":700' in paid.request


def test_a_rejection_stops_an_example_before_its_gate(web, api):
    no = {"outcome": "reject", "rationale": "Too dim"}
    assert "stops here" in Example("museum-exhibit", web, api).play({"approve-display": no})
    assert not recorded(subject="print-label")


def test_a_loop_that_restarts_leaves_one_handoff_waiting(web, api):
    example = Example("patch-crew", web, api)
    for count in (1, 2):
        with example.started("--loop"):
            eventually(lambda count=count: Handoff.objects.count() == count, timeout=60)
    assert len(example.queue()) == 1
