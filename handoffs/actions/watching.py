"""Alerts on conditions that last: raised while they hold, and resolved when they clear."""

from handoffs import db
from handoffs.accounts.keys import active_people
from handoffs.actions.alerts import raise_alert, resolve_alerts
from handoffs.actions.timers import UNRESUMED
from handoffs.domain.states import PENDING
from handoffs.models import Alert, Handoff
from handoffs.queries.kinds import rules_by_id

UNSTAFFED = "unstaffed"

_WAITING = f"""
    SELECT DISTINCT definition_id, team, escalated_to FROM handoffs_handoff
    WHERE status = '{PENDING}' AND team = ANY(%s::text[])"""
# One index probe for each team that has something pending.
_BUSY_TEAMS = f"""
    WITH RECURSIVE busy(team) AS (
        SELECT min(team) FROM handoffs_handoff WHERE status = '{PENDING}'
        UNION ALL
        SELECT (SELECT min(team) FROM handoffs_handoff h
                WHERE status = '{PENDING}' AND h.team > busy.team)
        FROM busy WHERE team IS NOT NULL)
    SELECT team FROM busy WHERE team IS NOT NULL"""
_LARGEST_QUORUM = "SELECT coalesce(max(approvals), 1) FROM handoffs_kind"


def watch() -> None:
    _watch_staffing()
    stalled = Handoff.objects.filter(awaited=True, stalled=True)
    for alert in Alert.objects.filter(type=UNRESUMED, resolved_at=None):
        if not stalled.filter(agent=int(alert.key.partition(":")[2])).exists():
            resolve_alerts(Alert.objects.filter(id=alert.id))


def _watch_staffing() -> None:
    """Finds pending handoffs whose teams have fewer people than must approve."""
    busy = [team for (team,) in db.query(_BUSY_TEAMS)]
    people = active_people().values() if busy else ()

    def members(*teams: str) -> int:
        return sum(not person.teams.isdisjoint(teams) for person in people)

    # Only a team that could fall short of some quorum has its backlog read.
    largest = db.query(_LARGEST_QUORUM)[0][0]
    small = [team for team in busy if members(team) < largest]
    short: dict[str, int] = {}
    for kind_id, team, escalated_to in db.query(_WAITING, [small]) if small else ():
        needed = rules_by_id(kind_id).approvals
        if members(team, *escalated_to) < needed:
            short[team] = max(needed, short.get(team, 0))
    for team, needed in sorted(short.items()):
        message = f"Handoffs are waiting for the team {team}, which has nobody to decide them."
        if members(team):
            message = f"Handoffs need {needed} approvals, and the team {team} has too few people."
        raise_alert(UNSTAFFED, about=team, message=message)
    keys = [f"{UNSTAFFED}:{team}" for team in short]
    resolve_alerts(Alert.objects.filter(type=UNSTAFFED).exclude(key__in=keys))
