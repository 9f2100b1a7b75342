"""The rules of each life that is not a plain one.

A call took effect at some moment between its first attempt and its answer. So one call is after
another only if it was first sent after the other was answered.
"""

from datetime import datetime

# As in spec.yaml.
STAGES = (({"one", "two"}, 1), ({"chair", "treasurer"}, 2))
LONG_SLA_SECONDS, UNDO_SECONDS = 7200, 2
MAX_USES, MAX_SUM, STREAK = 3, 100, 3


def verb_of(event):
    return event["type"].removeprefix("handoff.")


def was_withdrawn(call):
    """`no_vote` is what the repeat of a withdrawal gets."""
    return call.status == 200 or (call.attempts > 1 and call.answer.get("code") == "no_vote")


def story_faults(story):
    if story.case is None:
        yield "no person was asked"
    if story.final or story.life in ("cap", "spot_checks"):
        yield from _CHECKS[story.life](story)


def _events(story, verb):
    return [event for event in story.events if verb_of(event) == verb]


def _allowed(story):
    return [call for call in story.named("tool-calls") if call.answer.get("verdict") == "allow"]


def _agreed(votes):
    return all(len(team & {vote.who for vote in votes}) >= needed for team, needed in STAGES)


def _stages(story):
    votes = [call for call in story.named("decision") if call.request["outcome"] == "approve"]
    for given in story.case.permissions:
        if not _agreed([v for v in votes if v.may_have_happened and v.sent < given.answered]):
            yield "resumed before every stage agreed"
    if _agreed(votes) and not story.case.permissions:
        yield "a stage's vote lost"


def _withdrawal(story):
    [call] = story.named("withdraw")
    is_used = any(given.by == [f"{call.who}@example.org"] for given in story.case.permissions)
    if was_withdrawn(call) and is_used:
        yield "used after it was withdrawn"
    if not (was_withdrawn(call) or is_used):
        yield "withdrawal of an unused approval refused"


def _undo(story):
    yield from _withdrawal(story)
    [vote] = story.named("decision")
    if any(given.answered < vote.sent + UNDO_SECONDS - 0.5 for given in story.case.permissions):
        yield "used in its undo window"


def _question(story):
    [asked] = story.named("questions")
    shown = [
        call.answer["question"] for call in story.named("resume") if call.answer.get("question")
    ]
    ids = [question["id"] for question in shown]
    if asked.answer.get("id") not in ids:
        yield "question lost"
    if len(ids) > 1:
        yield "question asked or shown twice"
    kept = [event["data"].get("text") for event in _events(story, "question_answered")]
    if kept != [call.request["text"] for call in story.named("answer")]:
        yield "answer lost or doubled"


def _hold(story):
    [held], [read], [ended] = map(story.named, ("hold", "read", "end hold"))
    due_at, opened_at = (datetime.fromisoformat(story.final[n]) for n in ("due_at", "opened_at"))
    stopped = (due_at - opened_at).total_seconds() - LONG_SLA_SECONDS
    is_recorded = len(_events(story, "held")) == len(_events(story, "hold_ended")) == 1
    if not (read.answer.get("held_until") and is_recorded):
        yield "hold lost"
    elif not ended.sent - held.answered - 1 < stopped < ended.answered - held.sent + 1:
        yield "hold stopped the clock for the wrong time"


def _pause(story):
    [paused], [lifted] = story.named("pauses"), story.named("lift")
    uses = [*story.case.permissions, *_allowed(story)]
    if any(paused.answered <= use.sent and use.answered <= lifted.sent for use in uses):
        yield "used while it was paused"
    elif not (story.case.permissions and _allowed(story)):
        yield "still stopped after its pause was lifted"


def _version(story):
    [applied] = story.named("specs")
    if any(given.sent >= applied.answered for given in story.case.permissions):
        yield "used after a new version voided it"
    elif (story.final["void"] or {}).get("code") != "spec_changed":
        yield "not ended by the version that forbids it"


def _grant(story):
    [revoked], allowed = story.named("revoke"), _allowed(story)
    covered = [call for call in story.named("tool-calls")[1:] if call.answered <= revoked.sent]
    if any(call.sent >= revoked.answered for call in allowed):
        yield "grant used after it was revoked"
    elif len(allowed) > MAX_USES:
        yield "grant passed"
    elif len(allowed) < min(len(covered), MAX_USES):
        yield "grant lost, or one call counted twice"


def _cap(story):
    total = sum(call.request["arguments"]["amount"] for call in _allowed(story))
    if total > MAX_SUM:
        yield "cap passed"
    elif not total:
        yield "nothing allowed under the cap"


def _spot_checks(story):
    """Its calls are made one at a time."""
    streak = 0
    for call in story.calls:
        if call.verb == "decision":
            streak = streak + 1 if call.request["outcome"] == "approve" else 0
        elif call.answer.get("verdict") == "allow" and streak < STREAK:
            yield "unreviewed before spot checks were earned"


def _slack(story):
    if [event["data"].get("via") for event in _events(story, "accepted")] != ["slack"]:
        yield "not decided by its click in Slack"


_CHECKS = {
    "stages": _stages,
    "withdrawal": _withdrawal,
    "undo": _undo,
    "question": _question,
    "hold": _hold,
    "pause": _pause,
    "version": _version,
    "grant": _grant,
    "cap": _cap,
    "spot_checks": _spot_checks,
    "slack": _slack,
}
