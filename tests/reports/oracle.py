"""The figures, worked out in Python from raw rows and events, with none of the report's code."""

import json
import math
from collections import Counter
from datetime import datetime, timedelta

import pytest

from handoffs.models import Event, Handoff
from handoffs.queries.kinds import calendar_of

AGES = [("under-1h", 1), ("1h-4h", 4), ("4h-1d", 24), ("1d-3d", 72), ("3d-7d", 168)]


def facts(now):
    """(figure, handoff, instant or None for the present, team, detail)."""
    events = {}
    for event in Event.objects.exclude(handoff=None).order_by("id"):
        events.setdefault(event.handoff_id, []).append(event)
    for handoff in Handoff.objects.all():
        for figure, at, detail, *team in _facts(handoff, events[handoff.id], now):
            yield figure, handoff, at, team[0] if team else handoff.team, detail


def _facts(h, events, now):
    def of(verb):
        return [event for event in events if event.type == f"handoff.{verb}"]

    def team_at(instant):
        moves = [event for event in of("reassigned") if event.at < instant]
        return (moves[-1] if moves else of("opened")[0]).data["team"]

    def worked(until):
        return calendar_of(h).between(h.opened_at, until)

    decision = json.loads(h.decision) if h.status in ("accepted", "rejected") else None
    yield "opened", h.opened_at, None
    if h.due_at <= (h.ended_at or now):
        yield "breached", h.due_at, None, team_at(h.due_at)
    elif decision:
        yield "met", h.ended_at, None
    for verb in ("withdrawn", "corrected"):
        if of(verb):
            yield verb, of(verb)[-1].at, None
    if of("claimed"):
        yield "time_to_claim", h.opened_at, worked(of("claimed")[0].at)
    if steps := of("escalated"):
        first = datetime.fromisoformat(steps[0].data["scheduled_at"])
        yield "escalated", first, steps[-1].data["to"]
    if h.status in ("expired", "cancelled"):
        yield h.status, h.ended_at, None
    if h.status == "pending":
        hours = (now - h.opened_at) / timedelta(hours=1)
        age = next((name for name, limit in AGES if hours < limit), "over-7d")
        yield "pending", None, age
        if h.warn_at <= now:
            yield ("at_risk" if now < h.due_at else "overdue"), None, age
        if h.claimed_by and h.claimed_until > now:
            yield "holding", None, h.claimed_by
    if not decision:
        return
    yield "decided", h.ended_at, None
    yield "time_to_decide", h.ended_at, worked(h.ended_at)
    for voter in decision["by"]:
        yield "voted", h.ended_at, voter
    if h.status == "accepted" and not of("resumed"):
        yield "unresumed", None, None
    if of("result") and not of("result")[-1].data["ok"]:
        yield "failed", h.ended_at, None
    advice = json.loads(h.content.evidence)["recommendation"]
    if advice and h.outcome != "needs-info":
        key = (h.workflow, h.kind, advice.get("confidence_band", "unknown"))
        if h.outcome != advice["outcome"]:
            yield "overruled", h.ended_at, key
        else:
            yield ("edited" if decision["edits"] else "unchanged"), h.ended_at, key
            for field in decision["edits"]:
                yield "field", h.ended_at, (*key, field)


def narrowed(facts, start, end, teams=None, workflow=None, kind=None, team=None):
    return [
        (figure, h, at, its_team, detail)
        for figure, h, at, its_team, detail in facts
        if (at is None or start <= at < end)
        and (teams is None or its_team in teams)
        and workflow in (None, h.workflow)
        and kind in (None, h.kind)
        and team in (None, its_team)
    ]


def details(facts, figure):
    return Counter(fact[4] for fact in facts if fact[0] == figure)


def flow(facts):
    count = Counter(fact[0] for fact in facts)
    judged = count["met"] + count["breached"]
    names = ("opened", "decided", "met", "breached", "escalated")
    attainment = pytest.approx(count["met"] / judged) if judged else None
    return {name: count[name] for name in names} | {"attainment": attainment}


def totals(facts):
    count = Counter(fact[0] for fact in facts)
    names = ("pending", "at_risk", "overdue", "unresumed", "failed", "expired", "cancelled")
    figures = flow(facts) | {
        name: count[name] for name in (*names, "fallback", "withdrawn", "corrected")
    }
    for name in ("time_to_claim", "time_to_decide", "time_held"):
        values = sorted(details(facts, name).elements())
        figures[name] = {"count": len(values), "p50": near(values, 50), "p90": near(values, 90)}
    return figures


def near(values, percent):
    """The nearest rank, give or take the documented bound."""
    if not values:
        return None
    exact = values[math.ceil(len(values) * percent / 100) - 1]
    return pytest.approx(exact, abs=1 + 0.02 * exact)
