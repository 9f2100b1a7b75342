"""Alerts on conditions that last: raised while they hold, and resolved when they clear.

It uses raw SQL, because it counts every agent's pending handoffs every few seconds.
"""

from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import Max

from handoffs import clock, db
from handoffs.accounts.keys import active_people
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.timers import UNRESUMED, raise_unresumed
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Handoff, Kind
from handoffs.queries.documents import page_path
from handoffs.queries.handoffs import may_decide
from handoffs.queries.kinds import route_of, rules_of
from handoffs.queries.queue import all_groups

UNSTAFFED = "unstaffed"
TOO_FEW_ELIGIBLE = "too_few_eligible"
MOST_READ = 500
SURGE_WINDOW = timedelta(minutes=10)


def _nth_newest_pending(offset: str) -> str:
    return f"""(
        SELECT opened_at FROM handoffs_handoff WHERE agent_id = a.id AND status = '{PENDING}'
        ORDER BY id DESC OFFSET %({offset})s LIMIT 1)"""


# Raw, as part of the sweep. It reads a bounded number of rows for each agent.
_AGENTS = f"""
    SELECT a.id, a.name,
        (SELECT stalled FROM handoffs_handoff WHERE agent_id = a.id AND awaited
         ORDER BY ended_at LIMIT 1),
        {", ".join(map(_nth_newest_pending, ("some", "burst", "backlog")))}
    FROM accounts_agent a"""


def watch() -> None:
    _watch_staffing()
    _watch_barred()
    _watch_agents()


def _watch_agents() -> None:
    """Finds those that do not resume, and those that open far more than people can decide."""
    alerts = Alert.objects.filter(type__in=[UNRESUMED, Alert.SURGE], resolved_at=None)
    raised, holding = set(alerts.values_list("key", flat=True)), set()
    since = clock.now() - SURGE_WINDOW
    for id, name, stalled, some, burst_at, backlog in db.query(_AGENTS, _surge_sizes()):
        unresumed, surge = f"{UNRESUMED}:{id}", f"{Alert.SURGE}:{id}"
        if stalled:
            holding.add(unresumed)
            if unresumed not in raised:
                raise_unresumed(id, name)
        if surge in raised and some:
            holding.add(surge)
        elif backlog or (burst_at and burst_at > since):
            message = (
                f"The agent {name} has opened {settings.SURGE_HANDOFFS:,} or more handoffs that are"
                " still pending. In the queue they now come after other agents' work."
            )
            raise_alert(Alert.SURGE, about=str(id), message=message, link="/?view=all")
    if over := raised - holding:
        resolve_alerts(alerts.filter(key__in=over))


def _surge_sizes() -> dict[str, int]:
    """Each is an OFFSET, and so one less than the number of handoffs."""
    size = settings.SURGE_HANDOFFS
    return {"some": size // 4, "burst": size - 1, "backlog": 10 * size - 1}


def _watch_staffing() -> None:
    """Finds pending handoffs whose teams have fewer people than must approve."""
    waiting = {(s.workflow, s.kind, *s.teams) for s in all_groups([PENDING])}
    people = active_people().values() if waiting else ()

    def members(*teams: str) -> int:
        return sum(not person.teams.isdisjoint(teams) for person in people)

    quorums = dict(Kind.objects.values_list("version__workflow").annotate(Max("approvals")))
    short: dict[str, int] = {}
    for workflow, kind, team, *escalated_to in waiting:
        have = members(team, *escalated_to)
        needs = [] if have else [1]
        if have < quorums[workflow]:  # Only the handoffs can tell which stage they are at.
            own = Handoff.objects.filter(
                status=PENDING, workflow=workflow, kind=kind, team=team, escalated_to=escalated_to
            )
            some = own.only("definition", "route")[:MOST_READ]
            needs += [n for handoff in some if (n := rules_of(handoff).approvals) > have]
        if needs:
            short[team] = max(*needs, short.get(team, 0))
    for team, needed in sorted(short.items()):
        message = f"Handoffs are waiting for the team {team}, which has nobody to decide them."
        if members(team):
            message = f"Handoffs need {needed} approvals, and the team {team} has too few people."
        link = "/?" + urlencode({"view": "all", "team": team})
        raise_alert(UNSTAFFED, about=team, message=message, link=link)
    keys = [f"{UNSTAFFED}:{team}" for team in short]
    resolve_alerts(Alert.objects.filter(type=UNSTAFFED).exclude(key__in=keys))


def _watch_barred() -> None:
    """Finds pending handoffs that `not_by` has left with too few people. It names one a team."""
    some = list(Handoff.objects.filter(barred__isnull=False).order_by("team", "id")[:MOST_READ])
    people = active_people().values() if some else ()
    short: dict[str, Handoff] = {}
    for handoff in some:
        stage = route_of(handoff).current
        free = sum(
            may_decide(each, handoff) and each.email not in handoff.voters for each in people
        )
        if free < max(stage.stage.approvals - len(stage.by), 1):
            short.setdefault(handoff.team, handoff)
    for team, handoff in short.items():
        message = (
            f"A handoff of the team {team} has too few people who may decide it, because the spec"
            " bars some of them. Reassign it, or add someone to the team."
        )
        raise_alert(TOO_FEW_ELIGIBLE, about=team, message=message, link=page_path(handoff))
    keys = [f"{TOO_FEW_ELIGIBLE}:{team}" for team in short]
    resolve_alerts(Alert.objects.filter(type=TOO_FEW_ELIGIBLE).exclude(key__in=keys))
