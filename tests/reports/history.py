"""A seeded random history, made by the real actions. It spans the night when the clocks go back."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from handoffs import clock
from handoffs.actions import claims, resuming, withdrawing
from handoffs.actions.sweeping import sweep
from handoffs.actions.versions import set_site_hours
from handoffs.domain.calendars import Calendar
from handoffs.domain.errors import Conflict, Forbidden, NotFound
from handoffs.domain.hours import parse_week
from handoffs.domain.requests import Recommendation
from handoffs.reports import rollups
from tests import cast

ZONE = ZoneInfo("America/Chicago")
NOW = datetime(2026, 11, 19, 20, 20, tzinfo=UTC)

SPEC = """
workflow: {name}
calendars:
  office: {{time_zone: America/Chicago, hours: {{mon-fri: ["08:00-18:00"]}}}}
slas:
  quick:
    team: {first}
    within: 60 min
    warn_at: 40%
    escalate: [{{after: 10 min, to: leads}}, {{after: 2 h, to: controllers}}]
  slow: {{team: {second}, within: 6 h, calendar: office, expire_after: 10 h}}
agent_roles:
  - role_id: bot
    hitl_handoffs:
      - handoff_id: approve
        title: "Approve {{amount}} for {{note}}"
        payload_to_human: [{{name: amount, editable: true}}, {{name: note, editable: true}}]
        resume_branch: go
        sla_ref: quick
      - handoff_id: countersign-{name}
        payload_to_human: [{{name: amount, editable: true}}, {{name: note, editable: true}}]
        approvals: 2
        resume_branch: go
        sla_ref: slow
"""
TEAMS = {"refunds": ("finance", "audit"), "permits": ("planning", "finance")}


def set_zone(name):
    calendar = Calendar(name="site", time_zone=name, week=parse_week({"mon-fri": ["09:00-17:00"]}))
    set_site_hours(calendar, actor="test")


def make_history(seed, handoffs, now=NOW):
    """Some of it is in the rollups, some in the journal, and the last deadlines are unswept."""
    chance = random.Random(seed)
    set_zone(ZONE.key)
    agents = {}
    for name, (first, second) in TEAMS.items():
        cast.apply(SPEC.format(name=name, first=first, second=second))
        agents[name] = cast.make_agent("bot", name, ["bot"])
    staff = {
        team: [cast.make_user(f"{team}-{number}@example.org", team) for number in (1, 2)]
        for team in ("finance", "audit", "planning", "leads", "controllers")
    }
    manager = cast.make_user("manager@example.org", is_manager=True)

    for user in (manager, *staff["finance"]):
        cast.key_of(user)

    lives = []
    for _ in range(handoffs):
        age = chance.choice([0.05, 0.3, 8, 100, 100]) * chance.random()
        name = chance.choice(list(agents))
        lives.append([now - timedelta(days=age), _life(chance, agents[name], staff, manager)])
    while lives := [life for life in lives if life[0] <= now]:
        life = min(lives, key=lambda life: life[0])
        with clock.pretend(life[0]):
            wait = next(life[1], None)
            life[0] += timedelta(days=1000) if wait is None else timedelta(minutes=wait)
            if clock.now() < now - timedelta(minutes=40) and chance.random() < 0.04:
                sweep()
                rollups.refresh()
    return SimpleNamespace(agents=agents, staff=staff, manager=manager)


def _life(chance, agent, staff, manager):
    """Acts on one handoff, and yields the minutes until it next does."""
    kind = chance.choice(["approve", "approve", f"countersign-{agent.workflow}"])
    band = chance.choice(["high", "high", "medium", "low", None])
    advice = Recommendation(outcome="approve", confidence_band=band)
    payload = {"amount": chance.randrange(1000), "note": f"case {chance.randrange(10**4)}"}
    handoff = cast.opened(
        agent, kind, payload, recommendation=advice if chance.random() < 0.9 else None
    )
    id, bot = handoff.id, cast.caller(agent)

    for _ in range(chance.choice([0, 1, 2, 3, 4, 4, 4])):
        yield chance.lognormvariate(2.7, 1.4)
        handoff.refresh_from_db()
        person = chance.choice(staff[chance.choice(handoff.teams)])
        act = chance.choices(["claim", "move", "cancel", "decide"], [5, 2, 0.5, 9])[0]
        with suppress(Conflict, Forbidden, NotFound):
            if act == "claim":
                claims.claim_handoff(id, actor=cast.caller(person))
            elif act == "move":
                team = chance.choice(["finance", "audit", "planning"])
                claims.reassign_handoff(id, actor=cast.caller(manager), reason="Theirs", team=team)
            elif act == "cancel":
                resuming.cancel_handoff(id, actor=bot)
            else:
                outcome = chance.choice(["approve"] * 6 + ["reject", "needs-info"])
                edits = chance.choice([None] * 4 + [{"amount": -1}, {"amount": -1, "note": "x"}])
                edits = edits if outcome == "approve" else None
                cast.decide(person, handoff, outcome, rationale="Checked", edits=edits)
    yield chance.expovariate(1 / 3000)
    if handoff.opened_at.minute % 10 == 1:
        with suppress(Conflict):
            withdrawing.withdraw_vote(id, actor=cast.caller(manager), reason="A slip")
    with suppress(Conflict):
        resuming.resume_handoff(id, actor=bot)
        for _ in range(2):
            yield chance.expovariate(1 / 3000)
            resuming.report_result(id, actor=bot, ok=chance.random() < 0.6)
    if handoff.opened_at.minute % 5 == 0:
        with suppress(Conflict):
            withdrawing.correct_decision(id, actor=cast.caller(manager), reason="Wrong")
