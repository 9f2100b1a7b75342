"""A handoff's stages in words: who has agreed, whose turn it is, and who comes next."""

from datetime import datetime
from typing import Any, NamedTuple

from handoffs.domain.callers import Person
from handoffs.domain.kinds import Rules, humanize
from handoffs.domain.stages import Route, Stage
from handoffs.domain.states import ACCEPTED, PENDING, SKIPPED, WAITING
from handoffs.models import Handoff
from handoffs.pages.desk.timeline import edited_labels
from handoffs.queries import desk
from handoffs.queries.documents import stage_documents
from handoffs.queries.kinds import route_of
from handoffs.wording.names import Names

_STATES = {
    ACCEPTED: ("Agreed", "ok"),
    PENDING: ("Now", "info"),
    WAITING: ("Later", ""),
    SKIPPED: ("Not reached", ""),
}


class Signature(NamedTuple):
    who: str
    at: datetime
    reason: str
    edited: str


class StageLine(NamedTuple):
    name: str
    teams: str
    state: str
    tone: str
    signatures: list[Signature]


def stage_name(stage: Stage, names: Names) -> str:
    """A rule without `stages` gives its stage no name, so that goes by its team's."""
    return stage.name or (names.team(stage.team) if stage.position is None else humanize(stage.id))


def stage_number(route: Route) -> str:
    """Blank where there is only one."""
    return f"Stage {route.position + 1} of {len(route.stages)}" if route.stages[1:] else ""


def _who_decides(stage: Stage, names: Names) -> str:
    teams = " or ".join(map(names.team, stage.teams))
    return f"{stage.approvals} people in {teams}" if stage.approvals > 1 else teams


def stage_lines(
    handoff: Handoff, rules: Rules, names: Names, payload: Any = None
) -> list[StageLine]:
    route = route_of(handoff)
    if not route.stages[1:]:
        return []
    votes, lines = desk.last_votes(handoff), []
    for progress, document in zip(route.stages, stage_documents(handoff), strict=True):
        signatures = [
            Signature(
                names.actor(vote.actor),
                vote.at,
                vote.data.get("rationale") or "",
                edited_labels(vote.data, rules, payload),
            )
            for email in document["by"]
            if (vote := votes.get(email))
        ]
        state, tone = _STATES.get(document["status"], (document["status"].capitalize(), "danger"))
        name, teams = stage_name(progress.stage, names), _who_decides(progress.stage, names)
        lines.append(StageLine(name, "" if teams == name else teams, state, tone, signatures))
    return lines


def tiers(rules: Rules, names: Names) -> list[tuple[str, Stage]]:
    """Who must agree under which values, where that depends on them."""
    if not any(stage.when for stage in rules.stages):
        return []
    return [(_who_decides(stage, names), stage) for stage in rules.stages]


def what_follows(before: Handoff, after: Handoff, voter: Person) -> str:
    """After a vote that did not end it."""
    others, needs = set(before.voters) - {voter.email}, _what_it_needs(before, after, Names(voter))
    if others and others.isdisjoint(after.voters):
        return f"The earlier votes do not count towards it. {needs}"
    return needs


def _what_it_needs(before: Handoff, after: Handoff, names: Names) -> str:
    route = route_of(after)
    stage, needed = route.current.stage, route.current.stage.approvals - len(route.current.by)
    if route.find(route_of(before).current.stage) != route.position:
        number = stage_number(route).lower()
        return f"It now goes to {_who_decides(stage, names)}{f' ({number})' if number else ''}."
    whom = f"{needed} more {'people' if needed > 1 else 'person'}"
    later = [names.team(p.stage.team) for p in route.stages[route.position + 1 :] if not p.agreed]
    return f"It needs {whom} to agree{''.join(f', then {team}' for team in later)}."
