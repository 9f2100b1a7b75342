"""What applying a spec would do."""

import difflib
from collections import Counter
from typing import NamedTuple

from handoffs.accounts import queries
from handoffs.accounts.models import Agent
from handoffs.models import Version, Workflow
from roles_app.actions.applying import empty_teams
from roles_app.actions.open_work import Effects, at_stake, effects_of, settled_spec
from roles_app.queries.replay import Replay, replay
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec, changes

# difflib's time grows with the square of the lines that differ, at worst.
_MOST_COMPARED = 4000
_MOST_NEW = 500
_CONTEXT = 3


class Row(NamedTuple):
    change: str  # added, removed, same, or gap for lines left out
    old: int | None = None
    new: int | None = None
    text: str = ""


class Review(NamedTuple):
    current: Version | None
    changes: list[str]
    diff: list[Row] | None
    replay: Replay | None
    new_teams: list[str]
    empty_teams: list[str]
    stranded: list[tuple[Agent, list[str]]]  # agents, with the roles that they would lose
    effects: Effects


def review(spec: Spec, source: str) -> Review:
    workflow = Workflow.objects.filter(name=spec.workflow).first()
    current = workflow.current if workflow else None
    new_teams = sorted(spec.teams.keys() - queries.team_names().keys())
    agents = Agent.objects.filter(workflow=spec.workflow, is_active=True).order_by("name")
    return Review(
        current,
        changes(spec_of(current.id) if current else None, spec),
        diff(current.source, source) if current else None,
        replay(spec) if current and spec_of(current.id).digest != spec.digest else None,
        new_teams,
        empty_teams(spec),
        [(agent, lost) for agent in agents if (lost := lost_roles(agent, spec))],
        effects_of(spec, at_stake(spec, settled_spec(spec.workflow))),
    )


def lost_roles(agent: Agent, spec: Spec) -> list[str]:
    return [role for role in agent.roles if role not in spec.roles or spec.roles[role].human]


def diff(old_text: str, new_text: str) -> list[Row] | None:
    """None where too much differs to compare quickly."""
    old, new = old_text.splitlines(), new_text.splitlines()
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    start, end = max(0, head - _CONTEXT), max(0, tail - _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if (
        max(len(old), len(new)) > _MOST_COMPARED
        or (Counter(new) - Counter(old)).total() > _MOST_NEW
    ):
        return None
    rows: list[Row] = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        rows += [Row("gap")] if rows else []
        for tag, old_from, old_to, new_from, new_to in group:
            were, are = range(old_from, old_to), range(new_from, new_to)
            if tag == "equal":
                pairs = zip(were, are, strict=True)
                rows += [Row("same", start + i + 1, start + j + 1, old[i]) for i, j in pairs]
            else:
                rows += [Row("removed", start + i + 1, None, old[i]) for i in were]
                rows += [Row("added", None, start + j + 1, new[j]) for j in are]
    return rows


def _alike(old: list[str], new: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
