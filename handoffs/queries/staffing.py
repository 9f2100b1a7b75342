"""Nobody signs two stages, so a vote must not use up someone whom another stage needs."""

from msgspec.structs import replace

from handoffs.accounts.keys import active_people
from handoffs.domain.callers import Person
from handoffs.domain.stages import Route, Stage
from handoffs.models import Handoff
from handoffs.queries.eligibility import barred_from


def stage_left_short(handoff: Handoff, route: Route, person: Person) -> Stage | None:
    """`route` has the person's vote on it."""
    others = [p for p in route.stages if not p.agreed and person.email not in p.by]
    wanting = [p.stage for p in others if not person.teams.isdisjoint(p.stage.teams)]
    if not wanting or person.email not in route.signers:
        return None
    rest, barred = replace(route, stages=tuple(others)), barred_from(handoff, route)
    free = {e: p.teams for e, p in active_people().items() if e not in route.signers}
    with_them = rest.seats_filled(free | {person.email: person.teams}, barred)
    return wanting[-1] if rest.seats_filled(free, barred) < with_them else None
