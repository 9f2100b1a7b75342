"""Whatever agents and people do, in whatever order, the gate keeps its promises."""

import pytest

from tests.gate.walk import Walk


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_calls_gets_past_the_gate_or_is_stuck(api, seed):
    walk = Walk(api, seed)
    walk.go(300)
    assert {"gate_opened", "limit", "budget_concurrent", "after the end"} <= walk.seen.keys()
