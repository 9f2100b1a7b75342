"""Fills the demo's workspace from `examples/`, and names the agents to run in it."""

import sys
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction

from handoffs import clock
from handoffs.accounts.keys import authenticate, make_key
from handoffs.accounts.models import Agent, Key, Team, User
from handoffs.domain.callers import AgentCaller
from handoffs.models import Handoff, Notice
from roles_app import spec
from roles_app.actions.applying import apply_spec
from roles_app.pages.demo.people import ACCOUNTS
from roles_app.site.demo.history import EXAMPLES, History
from roles_app.site.demo.seats import add_seat_changes
from roles_app.site.processes.children import Child

PERMITS = EXAMPLES / "permit-triage.yaml"
BAGGAGE = EXAMPLES / "baggage-desk.yaml"
HISTORY = timedelta(weeks=5)


@transaction.atomic
def set_up() -> list[Child]:
    """What a visitor did in an earlier demo is kept."""
    keys = {path: add_workflow(path) for path in sorted(EXAMPLES.glob("*.yaml"))}
    add_people()
    if not Handoff.objects.exists():
        add_seat_changes(agent_of(keys[BAGGAGE]))
        history = History(agent_of(keys[PERMITS]))
        history.add(640, over=HISTORY)
        history.add(14, over=timedelta(hours=30), reviewed=False)
        history.add_waiting("drainage", hold="The water board's opinion on the outfall")
        history.add_waiting("waiver", organisation="the chess club", contact=ACCOUNTS[0].email)
        history.play()
        Notice.objects.filter(at__lt=clock.now() - timedelta(days=1)).delete()
    return [
        Child(
            path.stem,
            [sys.executable, str(script), "--loop"],
            {"HANDRAIL_URL": settings.BASE_URL, "HANDRAIL_KEY": key},
        )
        for path, key in keys.items()
        if (script := EXAMPLES / f"{path.stem.replace('-', '_')}.py").exists()
    ]


def add_workflow(path: Path) -> str:
    """Applies a spec, and gives a key that holds all of its agents' roles."""
    report = spec.load(path.read_bytes(), name=path.stem)
    workflow = apply_spec(report, actor="demo", end_pending=True).published.version.workflow_id
    assert report.spec
    roles = [role.id for role in report.spec.roles.values() if not role.human]
    name = f"{workflow}-agent"
    agent, _ = Agent.objects.update_or_create({"roles": roles}, name=name, workflow=workflow)
    Key.objects.filter(agent=agent, revoked_at=None).update(revoked_at=clock.now())
    return make_key(agent)


def agent_of(key: str) -> AgentCaller:
    agent = authenticate(key)
    assert isinstance(agent, AgentCaller)
    return agent


def add_people() -> None:
    """The engineers also staff every team that the permit office does not have."""
    others = Team.objects.exclude(slug__in=[team for each in ACCOUNTS for team in each.teams])
    for account in ACCOUNTS:
        rights = {"is_manager": account.is_manager, "is_admin": account.is_manager}
        user, _ = User.objects.get_or_create(
            {"name": account.name, "password": "!", **rights}, email=account.email
        )
        user.teams.add(*Team.objects.filter(slug__in=account.teams))
        if "engineers" in account.teams:
            user.teams.add(*others)
