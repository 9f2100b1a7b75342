"""The rules that every handoff must obey, and the verdict on the whole run."""

import sys
from collections import Counter
from datetime import datetime, timedelta

from benchmarks.chaos.story_checks import story_faults, verb_of

ENDINGS = ("accepted", "rejected", "expired", "cancelled")
ANNOUNCED = (*ENDINGS, "escalated", "moved", "voided", "withdrawn", "question_asked")
# When each step of the short SLA's escalation is due, after the deadline.
STEPS = (timedelta(0), timedelta(seconds=2))


def judge(ledger, case, final, events):
    """`final` and `events` are the handoff and its timeline, as the server has them at the end."""
    ledger.findings += [f"{fault}: {case.key}" for fault in _faults(case, final, events)]
    if final is None:
        return
    id, verbs = case.ids[0], list(map(verb_of, events))
    for position, (verb, event) in enumerate(zip(verbs, events, strict=True)):
        if verb in ANNOUNCED:
            # A withdrawal cancels the news of its acceptance, unless that has gone already.
            is_stale = verb == "accepted" and "withdrawn" in verbs[position:]
            webhook = id, sys.intern(verb), event["data"].get("level")
            (ledger.optional if is_stale else ledger.owed)[webhook] += 1
    if case.repeats:
        ledger.optional[id, "accepted", None] += case.repeats


def undelivered(ledger):
    """What may yet come right by waiting."""
    lost = ledger.owed - Counter(ledger.webhooks.values())
    yield from (f"webhook not delivered: {each}" for each in lost)
    for id, messages in ledger.messages.items():
        if any(messages):
            yield f"Slack message still has buttons: {id}"


def violations(ledger):
    yield from ledger.findings
    if (stored := ledger.stored.total()) != len(ledger.cases):
        yield f"duplicated or lost: {len(ledger.cases)} requests made {stored} handoffs"
    for story in ledger.stories:
        yield from (f"{fault}: {story.key}" for fault in story_faults(story))
    yield from undelivered(ledger)
    extra = Counter(ledger.webhooks.values())
    extra -= ledger.owed
    extra -= ledger.optional
    yield from (f"webhook with no event, or under a second id: {each}" for each in extra)
    yield from (
        f"Slack message sent twice: {id}" for id, m in ledger.messages.items() if len(m) > 1
    )


def _faults(case, final, events):
    if final is None or case.ids != (final["id"],) or final["payload"] != case.payload:
        yield "acknowledged open lost"
        return
    verbs, outcomes = list(map(verb_of, events)), []
    for verb in verbs:
        if verb in ENDINGS:
            outcomes.append(verb)
        elif verb == "withdrawn" and outcomes == ["accepted"]:
            outcomes.clear()
    edits = final["decision"]["edits"] if final["decision"] else {}
    if len(case.endings) > 1 or outcomes != [final["status"]]:
        yield "not exactly one outcome"
        return
    if any((status, told or {}) != (final["status"], edits) for status, told in case.endings):
        yield "acknowledged outcome lost"

    resumes = 1 if final["status"] == "accepted" and not final["void"] else 0
    if len(case.permissions) != resumes or verbs.count("resumed") != resumes:
        yield "not exactly one resume of an acceptance"
    for given in case.permissions:
        if given.payload != case.payload | edits or (given.branch != "pay" and case.kind != "tool"):
            yield "resumed with something not approved"

    due_at, ended_at = (datetime.fromisoformat(final[name]) for name in ("due_at", "ended_at"))
    opened_at, (first, last) = datetime.fromisoformat(final["opened_at"]), case.opened_between
    if not first - 1 < opened_at.timestamp() < last + 1 or ended_at.timestamp() > case.ended_by + 1:
        yield "timed by a wrong clock"
    expected = [level for level, after in enumerate(STEPS, 1) if due_at + after <= ended_at]
    if [e["data"]["level"] for e in events if verb_of(e) == "escalated"] != expected:
        yield "escalation missed or repeated"
