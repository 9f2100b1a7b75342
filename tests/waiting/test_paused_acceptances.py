"""To a paused agent an unused acceptance is pending, whichever call it makes."""

import pytest

from tests.gate.helpers import ok, problem, vote
from tests.waiting.permits import do


def pause(office):
    id = ok(office.manager.post("/pauses", {"workflow": "permits", "reason": "Looping"}), 201)["id"]
    return lambda: ok(office.manager.request("DELETE", f"/pauses/{id}"))


def test_its_timeline_has_the_acceptance_only_after_the_lift(office):
    id = office.accepted()
    lift = pause(office)

    def seen():
        return [event["type"] for event in ok(office.bot.get(f"/handoffs/{id}/events"))["items"]]

    assert seen() == ["handoff.opened"]
    assert office.events(id) == ["opened", "accepted"]
    lift()
    assert seen() == ["handoff.opened", "handoff.accepted"]


@pytest.mark.parametrize("kind", ["permit", "tower", "tool"])
def test_it_can_cancel_it_for_good(office, kind):
    used = office.accepted()
    ok(office.bot.resume(used))
    if kind == "tool":
        id = ok(office.bot.post("/tool-calls", {"tool": "refund", "arguments": {}}))["handoff"]
    else:
        id = office.open(kind)
    for voter in [office.clerk, office.engineer] if kind == "tower" else [office.clerk]:
        ok(vote(voter, id))
    lift = pause(office)
    assert problem(do(office.bot, used, "cancel")) == (409, "already_ended")
    assert ok(do(office.bot, id, "cancel"))["status"] == "cancelled"
    lift()
    ended = ok(office.bot.resume(id))
    assert (ended["status"], ended["decision"], ended["resume"]) == ("cancelled", None, None)
    assert ended["stages"][-1]["status"] == "cancelled"
    assert office.events(id)[-2:] == ["accepted", "cancelled"]
