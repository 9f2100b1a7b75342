"""What a stage keeps after a withdrawal, and what a pause or an undo window holds back."""

from datetime import timedelta

from handoffs import clock
from handoffs.actions.sweeping import sweep
from tests.gate.helpers import ok, vote
from tests.waiting.permits import HOUR, PERMIT, do, row, withdraw


def test_an_escalation_stays_though_the_deadline_was_moved_after_it(office):
    id = office.open("tower")
    with clock.pretend(clock.now() + 3.5 * HOUR):
        assert office.read(id)["teams"] == ["clerks", "chiefs"]
        ok(do(office.manager, id, "extend", by="5 h", reason="Short of staff"))
        assert ok(vote(office.chief, id))["stage"] == "engineer"
        back = ok(withdraw(office.chief, id))
        assert (back["teams"], back["escalation_level"]) == (["clerks", "chiefs"], 1)
        assert office.totals()["escalated"] == 1
        assert ok(vote(office.chief, id))["stage"] == "engineer"


def test_a_paused_agent_reads_an_unused_acceptance_as_pending_in_its_run(office):
    office.accepted("memo", run_id="case-1")

    def status(reader):
        return [record["status"] for record in ok(reader.get("/runs/case-1"))["records"]]

    pause = office.manager.post("/pauses", {"workflow": "permits", "reason": "Looping"}).json()
    assert status(office.bot.api) == ["pending"]
    assert status(office.manager) == ["accepted"]
    ok(office.manager.request("DELETE", f"/pauses/{pause['id']}"))
    assert status(office.bot.api) == ["accepted"]


def test_a_send_back_in_its_undo_window_stops_the_fallback_of_its_kind(office, settings):
    settings.DOWNTIME_SECONDS = 10**7  # or the fallback waits, as after an outage
    first, other = (office.open("quick", PERMIT | {"fee": fee}, run_id="plot-7") for fee in (1, 2))
    with clock.pretend(row(other).expires_at - timedelta(seconds=10)):
        ok(vote(office.clerk, first, "needs-info", rationale="Which plot?"))
    with clock.pretend(row(other).expires_at):
        sweep()
    assert [row(id).status for id in (first, other)] == ["pending", "expired"]
