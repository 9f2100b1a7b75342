"""What people's decisions say about an agent's recommendations, and how sure that is."""

import math
from collections.abc import Sequence
from typing import get_args

from handoffs.domain.kinds import Rules
from handoffs.domain.states import Band
from handoffs.reports.schemas import Agreement, Verdict

BANDS: tuple[str, ...] = get_args(Band)  # the most confident first
FEWEST = 20
RELAX_ABOVE = 0.95
HIGH_MEANS = 0.8

_Z = 1.959964  # for a 95% interval


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest for few trials and for shares near 0 or 1."""
    middle = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    scale = trials + _Z**2
    return max((middle - spread) / scale, 0.0), min((middle + spread) / scale, 1.0)


def judge(
    row: Agreement, others: Sequence[Agreement], rules: Sequence[Rules]
) -> tuple[Verdict, str]:
    """`others` are the same kind's bands. `rules` are the kind's in the current spec."""
    if row.decisions < FEWEST:
        return "too-few", f"It takes {FEWEST} decisions to say anything."
    changed = f"{row.decisions - row.unchanged:,} of these {row.decisions:,}"
    if row.band == BANDS[0] and row.unchanged_high < HIGH_MEANS:
        return "overconfident", f"The agent said high, yet people changed or overruled {changed}."
    for other in others:
        is_less_sure = other.band in BANDS[1:-1] and BANDS.index(other.band) > BANDS.index(row.band)
        if is_less_sure and other.decisions >= FEWEST and other.unchanged_low > row.unchanged_high:
            return "overconfident", (
                f"People agree less often when the agent says {row.band}"
                f" than when it says {other.band}."
            )
    if row.unchanged < RELAX_ABOVE * row.decisions:
        return "keep", f"People changed or overruled {changed}."
    if row.unchanged_low < RELAX_ABOVE:
        return "unclear", "People nearly always agreed, but with so few cases that could be luck."
    # An agreed action that then failed is no evidence for less review.
    if wilson(max(row.unchanged - row.failed, 0), row.decisions)[0] < RELAX_ABOVE:
        return "keep", "People nearly always agree, but approved actions went on to fail."
    if wilson(max(row.unchanged - row.failed - row.corrected, 0), row.decisions)[0] < RELAX_ABOVE:
        return "keep", "People nearly always agree, but later marked decisions as wrong."
    if any(outcome.irreversible for kind in rules for outcome in kind.outcomes):
        return "keep", "People nearly always agree, but the step cannot be undone."
    if any(kind.answers or kind.stages or kind.approvals > 1 for kind in rules):
        return "keep", "People nearly always agree, but the gate needs their answers or a quorum."
    most = math.ceil(100 * (1 - row.unchanged_low))
    return "could-relax", (
        f"People would probably change no more than {most} in 100 of these."
        " Check a sample first: agreeing is not the same as being right."
    )
