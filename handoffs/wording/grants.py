"""What a standing approval covers, in words."""

from handoffs.domain.grants import GrantTerms
from handoffs.domain.kinds import humanize
from handoffs.wording import times


def coverage(terms: GrantTerms, agent: str) -> str:
    """For the reviewer who may give it."""
    return (
        f"Up to {terms.max_uses:,} more such calls by {agent} in this run go ahead with nobody "
        f"asked, for {times.duration(terms.max_time)}. {leeway(terms, than='you approve here')}"
    )


def leeway(terms: GrantTerms, *, than: str = "was approved") -> str:
    """How a later call may differ."""

    def named(paths: tuple[str, ...]) -> str:
        return " and ".join(f"“{humanize(path.replace('.*', ''))}”" for path in paths)

    said = []
    if terms.any:
        said.append(f"{named(terms.any)} can be anything.")
    if terms.at_most:
        said.append(f"{named(terms.at_most)} can be no larger than {than}, and no further below 0.")
    said.append(f"{'All else' if said else 'Everything'} must be exactly the same.")
    return " ".join(said)
