"""An earlier stage gives the last vote, as it does after a later stage's edit."""

from tests.cast import apply
from tests.gate.helpers import later, ok, vote
from tests.waiting.permits import PERMITS, do, withdraw


def back_with_the_clerks(office):
    apply(PERMITS.replace("        stages:\n", "        undo_window: 30 s\n        stages:\n"))
    id = office.open("tower")
    ok(vote(office.clerk, id))
    assert ok(vote(office.engineer, id, edits={"fee": 450}))["stage"] == "clerk"
    return id


def test_in_its_undo_window_it_is_still_at_that_stage(office):
    after = office.confirm(office.clerk, back_with_the_clerks(office))
    assert after["stage"] == "clerk"
    assert [stage["status"] for stage in after["stages"]] == ["pending", "accepted"]


def test_an_undo_leaves_it_with_the_team_to_which_it_was_reassigned(office):
    id = back_with_the_clerks(office)
    ok(do(office.manager, id, "reassign", team="chiefs", reason="Short of clerks"))
    office.confirm(office.chief, id)
    assert ok(withdraw(office.chief, id))["teams"] == ["chiefs"]
    assert office.confirm(office.chief, id)["final_at"]


def test_a_later_stage_that_withdraws_gets_its_own_clock_back(office):
    id = office.open("tower")
    due_at = ok(vote(office.clerk, id))["due_at"]
    office.users["clerk"].teams.clear()
    with later(minutes=30):
        assert ok(vote(office.engineer, id))["stage"] == "clerk"
        ok(do(office.manager, id, "extend", by="3 h", reason="Short of clerks"))
        assert ok(vote(office.second, id))["status"] == "accepted"
        after = ok(withdraw(office.engineer, id))
    assert (after["stage"], after["due_at"]) == ("engineer", due_at)
