"""What the agreement report is willing to say."""

import pytest

from handoffs.domain.kinds import Field, Outcome, Rules
from handoffs.domain.requests import Recommendation
from handoffs.domain.slas import Sla
from handoffs.reports.agreement import judge, wilson
from handoffs.reports.schemas import Agreement
from tests.cast import decide, opened


def row(band, unchanged, decisions, **more):
    low, high = wilson(unchanged, decisions)
    counts = {"unchanged": unchanged, "decisions": decisions, **more}
    names = {"workflow": "w", "kind": "k", "name": "K", "band": band}
    return Agreement(**names, **counts, unchanged_low=low, unchanged_high=high)


def kind(irreversible=False, **more):
    outcomes = (Outcome(id="approve", label="Approve", irreversible=irreversible),)
    sla = Sla(id="s", team="t", within=60)
    return Rules(id="k", role="r", name="K", sla=sla, outcomes=outcomes, **more)


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (81, 263), (29, 30), (500, 500)])
def test_the_intervals_ends_are_where_the_score_test_starts_to_reject(successes, trials):
    low, high = wilson(successes, trials)

    assert 0 <= low <= successes / trials <= high <= 1
    for share in (low, high):
        variance = trials * share * (1 - share)
        assert (successes - trials * share) ** 2 == pytest.approx(3.8415 * variance, 1e-4, 1e-9)


@pytest.mark.parametrize(
    ("seen", "rules", "verdict"),
    [
        (row("high", 19, 19), kind(), "too-few"),
        (row("high", 0, 19), kind(), "too-few"),
        (row("high", 72, 72), kind(), "unclear"),
        (row("high", 73, 73), kind(), "could-relax"),
        (row("high", 960, 1000), kind(), "unclear"),
        (row("high", 990, 1000), kind(), "could-relax"),
        (row("high", 990, 1000, failed=60), kind(), "keep"),
        (row("high", 990, 1000), kind(irreversible=True), "keep"),
        (row("high", 990, 1000), kind(approvals=2), "keep"),
        (row("high", 990, 1000), kind(answers=(Field(name="ledger"),)), "keep"),
        (row("high", 15, 20), kind(), "keep"),
        (row("high", 750, 1000), kind(), "overconfident"),
        (row("low", 100, 1000), kind(), "keep"),
    ],
)
def test_a_verdict_needs_evidence(seen, rules, verdict):
    assert judge(seen, [seen], [rules])[0] == verdict


def test_a_band_that_does_clearly_worse_than_a_less_confident_one_is_overconfident():
    high = row("high", 850, 1000)

    assert judge(high, [high, row("medium", 950, 1000)], [])[0] == "overconfident"
    assert judge(high, [high, row("medium", 19, 20)], [])[0] == "keep"
    assert judge(high, [high, row("unknown", 950, 1000)], [])[0] == "keep"


def test_real_decisions_reach_a_verdict_with_the_fields_that_were_edited(
    api, agent, clerk, manager
):
    advice = Recommendation(outcome="approve", confidence_band="high")
    for number in range(20):
        edits = {"amount": 1} if number % 2 else None
        decide(clerk, opened(agent, recommendation=advice), edits=edits)

    [found] = api(manager).get("/reports/sla").json()["agreement"]

    assert found["edited_fields"] == [{"field": "amount", "handoffs": 10}]
    assert found["verdict"] == "overconfident"
    assert "10 of these 20" in found["advice"]
