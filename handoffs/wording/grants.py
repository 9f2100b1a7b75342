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

    is_free = "*" in terms.any
    if is_free and not terms.at_most:
        return "Every value in the request can be anything."
    said = []
    if terms.any and not is_free:
        said.append(f"{_named(terms.any)} can be anything.")
    if terms.at_most:
        capped = _named(terms.at_most)
        said.append(f"{capped} can be no larger than {than}, and no further below 0.")
    rest = "can be anything" if is_free else "must be exactly the same"
    said.append(f"{'All else' if said else 'Everything'} {rest}.")
    return " ".join(said)


def _named(paths: tuple[str, ...]) -> str:
    """A path that starts with `*` is in every argument, so it has no name of its own."""
    names = []
    for path in paths:
        name = f"“{humanize(path.replace('.*', '').removeprefix('*.'))}”"
        if set(path) <= set("*."):
            name = "every value"
        elif path.startswith("*."):
            name = f"every {name}"
        names.append(name)
    said = " and ".join(names)
    return said[0].upper() + said[1:]
