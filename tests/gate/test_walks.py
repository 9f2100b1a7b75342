"""Whatever agents and people do, in whatever order, the gate keeps its promises."""

import pytest

from tests.gate.walk import Walk

REACHED = {
    "steps": {"gate_opened", "gate_shut", "not_as_approved", "handoff_owed", "already_resumed"},
    "tools": {"limit", "ran", "confirmed", "approval_voided", "after the end"},
    "delegations": {"budget_concurrent", "return", "failure", "cancel", "leased"},
    "everything": {"needs_approval", "needs_confirmation", "deliverable"},
}


@pytest.mark.parametrize("theme", REACHED)
def test_no_sequence_of_calls_gets_past_the_gate_or_is_stuck(api, theme):
    walk = Walk(api, seed=1)
    walk.go(theme, 400)
    assert not REACHED[theme] - walk.seen.keys()
