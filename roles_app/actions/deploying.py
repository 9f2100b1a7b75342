"""Applying a spec, or trying it, with one account of the result for the command and the API."""

from math import inf
from typing import Any

from handoffs.accounts.queries import team_names
from handoffs.models import Workflow
from roles_app.actions.applying import apply_spec, empty_teams
from roles_app.actions.open_work import Effects, at_stake, effects_of, settled_spec
from roles_app.queries.replay import replay
from roles_app.queries.specs import spec_of
from roles_app.spec import Report, Spec, changes

MOST_IDS = 100


def deploy(
    report: Report, spec: Spec, *, actor: object, end_pending: bool, patience: float = inf
) -> dict[str, Any]:
    (version, previous, new_teams), effects = apply_spec(
        report, actor=actor, end_pending=end_pending, patience=patience
    )
    before = spec_of(previous.id) if previous else None
    return _account(report, spec, before, effects) | {
        "applied": previous != version,
        "version": version.number,
        "new_teams": new_teams,
        "replay": None,
    }


def dry_run(report: Report, spec: Spec) -> dict[str, Any]:
    """It changes nothing. It names no run and no value, because it may go to a build's log."""
    workflow = Workflow.objects.filter(name=spec.workflow).first()
    current = workflow.current if workflow else None
    found, effects = replay(spec), effects_of(spec, at_stake(spec, settled_spec(spec.workflow)))
    shown = ("type", "role", "name", "before", "after", "count", "loosens")
    return _account(report, spec, spec_of(current.id) if current else None, effects) | {
        "applied": False,
        "version": current.number if current else None,
        "new_teams": sorted(spec.teams.keys() - team_names().keys()),
        "replay": {
            "replayed": found.replayed,
            "changed": found.changed,
            "changes": [{key: getattr(each, key) for key in shown} for each in found.changes],
        },
    }


def _account(report: Report, spec: Spec, before: Spec | None, effects: Effects) -> dict[str, Any]:
    return {
        "workflow": spec.workflow,
        "findings": report.findings,
        "changes": changes(before, spec),
        "handoffs": {
            what: {"count": len(ids), "ids": ids[:MOST_IDS]}
            for what, ids in effects._asdict().items()
        },
        "empty_teams": empty_teams(spec),
    }
