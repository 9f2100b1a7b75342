"""Alerts on conditions that last: raised while they hold, and resolved when they clear."""

from urllib.parse import urlencode

from django.db.models import Max

from handoffs.accounts.keys import active_people
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.timers import UNRESUMED
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Handoff, Kind
from handoffs.queries.kinds import rules_of
from handoffs.queries.queue import all_groups

UNSTAFFED = "unstaffed"
MOST_READ = 500


def watch() -> None:
    _watch_staffing()
    stalled = Handoff.objects.filter(awaited=True, stalled=True)
    for alert in Alert.objects.filter(type=UNRESUMED, resolved_at=None):
        if not stalled.filter(agent=int(alert.key.partition(":")[2])).exists():
            resolve_alerts(Alert.objects.filter(id=alert.id))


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
