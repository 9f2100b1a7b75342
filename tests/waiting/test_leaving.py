"""A vote at a stage that has been passed, once its voter has changed teams."""

from datetime import timedelta

import pytest

from handoffs import clock
from handoffs.accounts.models import Team
from tests.cast import apply
from tests.gate.helpers import later, ok, vote
from tests.waiting.permits import PERMIT, PERMITS

TOWER = PERMIT | {"fee": 900}


@pytest.mark.parametrize(
    ("left", "now_in", "stage"),
    [
        ("clerks", "engineers", "clerk"),
        ("engineers", "clerks", "engineer"),
        ("clerks", "chiefs", "clerk"),  # to whom it would have escalated, but never did
    ],
)
def test_another_stages_team_does_not_keep_a_leavers_vote_alive(left, now_in, stage, office):
    id = office.open("tower", TOWER)
    ok(vote(office.clerk, id))
    ok(vote(office.engineer, id))
    office.users[left.removesuffix("s")].teams.set(Team.objects.filter(slug=now_in))
    after = ok(vote(office.chief, id))
    assert (after["status"], after["stage"]) == ("pending", stage)


def test_a_vote_given_after_an_escalation_still_counts_at_later_stages(office):
    id = office.open("tower", TOWER)
    with later(hours=3, minutes=1):
        office.confirm(office.person("deputy", "chiefs"), id)
        ok(vote(office.engineer, id))
        assert ok(vote(office.chief, id))["status"] == "accepted"


def test_a_vote_given_by_night_cover_still_counts_at_later_stages(office):
    shut = "calendars:\n  shut: {time_zone: UTC, holidays: {dates: [%s]}}\nslas:\n"
    night = "  night: {team: engineers, within: 1 h}\n  clerks:\n    calendar: shut\n"
    today = clock.now().date()
    spec = PERMITS.replace("slas:\n", shut % f"{today} to {today + timedelta(1)}")
    apply(spec.replace("  clerks:\n", f"{night}    outside_hours: night\n"))
    id = office.open("tower", TOWER)
    ok(vote(office.person("owl", "engineers"), id))
    ok(vote(office.engineer, id))
    assert ok(vote(office.chief, id))["status"] == "accepted"


def test_a_later_stage_is_told_that_an_earlier_vote_does_not_count(office, client):
    id = office.open("tower")
    ok(vote(office.clerk, id))
    client.force_login(office.users["engineer"])
    assert "does not count" not in client.get(f"/handoffs/{id}/").text
    office.users["clerk"].teams.clear()
    assert "clerk@example.org can no longer decide it" in client.get(f"/handoffs/{id}/").text


def test_a_clerk_who_is_promoted_to_a_team_that_had_another_stage_no_longer_counts(office):
    apply(PERMITS.replace("to: chiefs", "to: engineers"))
    id = office.open("tower", TOWER)
    ok(vote(office.clerk, id))
    ok(vote(office.engineer, id))
    office.users["clerk"].teams.set(Team.objects.filter(slug="engineers"))
    after = ok(vote(office.chief, id))
    assert (after["status"], after["stage"]) == ("pending", "clerk")


def test_a_vote_given_after_an_escalation_still_counts_when_its_stage_is_asked_again(office):
    apply(PERMITS.replace("{id: clerk, ", "{id: clerk, approvals: 2, "))
    id = office.open("tower")
    with later(hours=3, minutes=1):
        office.confirm(office.chief, id)
        ok(vote(office.clerk, id))
        office.users["clerk"].teams.clear()
        assert ok(vote(office.engineer, id))["stage"] == "clerk"
        assert ok(vote(office.person("temp", "clerks"), id))["status"] == "accepted"


def test_the_timeline_says_why_a_stage_is_asked_again(office, client):
    id = office.open("tower")
    ok(vote(office.clerk, id))
    office.users["clerk"].teams.clear()
    ok(vote(office.engineer, id))
    client.force_login(office.users["engineer"])
    assert client.get(f"/handoffs/{id}/").text.count("because its voter has left") == 1
