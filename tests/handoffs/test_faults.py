"""A short run of the fault test, and that its checker can fail."""

import copy
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.chaos import sabotage
from benchmarks.chaos.checks import judge, violations
from benchmarks.chaos.ledger import Call, Case, Ledger, Permission, Story
from benchmarks.chaos.story_checks import story_faults
from roles_app import spec
from roles_app.site.processes import children


def test_nothing_is_lost_or_doubled_under_one_crash_of_every_kind():
    argv = children.python("benchmarks.chaos", "--handoffs=240", "--faults=14", "--crashes-only")
    done = subprocess.run(argv, env=children.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[0]) >= 240
    for part in ("crash PostgreSQL 1", "kill slack 1", *(f" {life} " for life in STORIES)):
        assert part in done.stdout


def event(verb, **data):
    return {"type": f"handoff.{verb}", "data": data}


def permission(at, by="one"):
    return Permission("pay", {"amount": 1}, [f"{by}@example.org"], at, at + 1)


class Plain:
    """The records of one sound handoff."""

    def __init__(self):
        self.case = Case("k", "approve", {"amount": 5}, ("id",))
        self.case.endings, self.case.permissions = (("accepted", {"amount": 1}),), (permission(0),)
        self.final = {
            "id": "id",
            "payload": {"amount": 5},
            "status": "accepted",
            "void": None,
            "decision": {"edits": {"amount": 1}},
            "opened_at": "2027-01-04T09:59:57Z",
            "due_at": "2027-01-04T10:00:00Z",
            "ended_at": "2027-01-04T10:00:01Z",
        }
        self.events = [event("escalated", level=1), event("accepted"), event("resumed")]
        self.webhooks = {"m1": ("id", "escalated", 1), "m2": ("id", "accepted", None)}
        self.stored, self.messages = Counter(accepted=1), {"id": [[]]}

    def violations(self):
        seen = {name: getattr(self, name) for name in ("stored", "webhooks", "messages")}
        ledger = Ledger([self.case], **seen)
        judge(ledger, self.case, self.final, self.events)
        return list(violations(ledger))


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (lambda run: setattr(run, "final", None), "open lost"),
        (lambda run: run.stored.update(["pending"]), "duplicated"),
        (lambda run: setattr(run.case, "endings", run.case.endings * 2), "one outcome"),
        (lambda run: run.events.append(event("accepted")), "one outcome"),
        (lambda run: run.final["decision"]["edits"].clear(), "outcome lost"),
        (lambda run: setattr(run.case, "permissions", run.case.permissions * 2), "one resume"),
        (lambda run: run.final.update(void={"code": "spec_changed"}), "one resume"),
        (lambda run: run.case.permissions[0].payload.update(amount=5), "not approved"),
        (lambda run: run.events.append(run.events[0]), "missed or repeated"),
        (lambda run: run.final.update(ended_at="2027-01-04T10:00:02Z"), "missed"),
        (lambda run: setattr(run.case, "ended_by", 0), "wrong clock"),
        (lambda run: run.webhooks.pop("m2"), "not delivered"),
        (lambda run: run.webhooks.update(m3=run.webhooks["m2"]), "second id"),
        (lambda run: run.messages["id"].append([]), "sent twice"),
        (lambda run: run.messages["id"][0].append("Approve"), "still has buttons"),
    ],
)
def test_the_checker_finds_each_broken_promise(damage, finding):
    run = Plain()
    assert run.violations() == []
    damage(run)
    assert finding in run.violations()[0]


def call(at, verb, request=None, who="one", **answer):
    return Call(verb, who, request or {}, 200, answer, at, at + 1)


def vote(at, who="one", outcome="approve"):
    return call(at, "decision", {"outcome": outcome}, who)


def check(at, verdict, amount=0):
    return call(at, "tool-calls", {"arguments": {"amount": amount}}, verdict=verdict)


def story(calls, *permissions, events=(), **final):
    case = Case("k", "slow", {}, ("id",), permissions=permissions)
    return Story("", "k", calls, case, list(events), {"void": None, **final})


STORIES = {
    "stages": story([vote(0), vote(2, "chair"), vote(4, "treasurer")], permission(4)),
    "withdrawal": story([vote(0), call(2, "withdraw"), vote(4, "two")], permission(6, "two")),
    "undo": story(
        [vote(0), call(4, "withdraw", code="already_used")._replace(status=409)], permission(2)
    ),
    "question": story(
        [
            call(0, "questions", id="q"),
            call(2, "resume", question={"id": "q"}),
            call(4, "answer", {"text": "Because."}),
        ],
        events=[event("question_answered", text="Because.")],
    ),
    "hold": story(
        [call(0, "hold"), call(2, "read", held_until="later"), call(10, "end hold")],
        events=[event("held"), event("hold_ended")],
        opened_at="2027-01-04T10:00:00Z",
        due_at="2027-01-04T12:00:10Z",
    ),
    "pause": story(
        [call(0, "pauses"), check(2, "deny"), call(6, "lift"), check(8, "allow")], permission(6)
    ),
    "version": story([vote(0), call(2, "specs")], void={"code": "spec_changed"}),
    "grant": story(
        [
            check(0, "pending"),
            *(check(2, verdict) for verdict in ("allow", "allow", "allow", "pending")),
            call(4, "revoke"),
            check(6, "pending"),
        ]
    ),
    "cap": story([check(0, "allow", 60), check(0, "allow", 40), check(0, "pending", 1)]),
    "spot_checks": story([vote(0), vote(2), vote(4), check(6, "allow")]),
    "slack": story([], events=[event("accepted", via="slack")]),
}


def change(position, **fields):
    def damage(story):
        story.calls[position] = story.calls[position]._replace(**fields)

    return damage


def used(*permissions):
    return lambda story: setattr(story.case, "permissions", permissions)


def faults_after(life, damage):
    story = copy.deepcopy(STORIES[life])
    story.life = life
    assert list(story_faults(story)) == []
    damage(story)
    return list(story_faults(story))


ALLOWED, ASKED, NO_VOTE = {"verdict": "allow"}, {"verdict": "pending"}, {"code": "no_vote"}


@pytest.mark.parametrize(
    ("life", "damage", "finding"),
    [
        ("stages", used(permission(2)), "before every stage agreed"),
        ("stages", change(0, status=403), "before every stage agreed"),
        ("stages", change(2, who="chair"), "before every stage agreed"),
        ("stages", used(), "vote lost"),
        ("withdrawal", used(permission(6)), "after it was withdrawn"),
        ("withdrawal", change(1, status=409, answer=NO_VOTE), "refused"),
        ("undo", change(1, status=200), "after it was withdrawn"),
        ("undo", used(permission(0)), "in its undo window"),
        ("question", change(1, answer={}), "question lost"),
        ("question", lambda story: story.calls.append(story.calls[1]), "twice"),
        ("question", lambda story: story.events.clear(), "answer lost"),
        ("hold", change(1, answer={}), "hold lost"),
        ("hold", lambda story: story.final.update(due_at="2027-01-04T12:00:00Z"), "wrong time"),
        ("pause", used(permission(2)), "while it was paused"),
        ("pause", change(1, answer=ALLOWED), "while it was paused"),
        ("pause", used(), "still stopped"),
        ("version", used(permission(4)), "after a new version"),
        ("version", lambda story: story.final.update(void=None), "not ended"),
        ("grant", change(4, answer=ALLOWED), "grant passed"),
        ("grant", change(6, answer=ALLOWED), "after it was revoked"),
        ("grant", change(1, answer=ASKED), "grant lost"),
        ("cap", change(2, answer=ALLOWED), "cap passed"),
        ("cap", lambda story: story.calls.clear(), "nothing allowed"),
        ("cap", lambda story: setattr(story, "case", None), "no person"),
        ("spot_checks", lambda story: story.calls.pop(0), "before spot checks were earned"),
        ("spot_checks", change(2, request={"outcome": "reject"}), "before spot checks were earned"),
        ("slack", lambda story: story.events[0]["data"].clear(), "not decided by its click"),
    ],
)
def test_the_checker_finds_each_broken_rule_of_a_feature(life, damage, finding):
    [found] = faults_after(life, damage)
    assert finding in found


@pytest.mark.parametrize(
    ("life", "crash"),
    [
        ("stages", change(0, status=403, attempts=2)),
        ("withdrawal", change(1, status=409, answer=NO_VOTE, attempts=2)),
        ("pause", used(permission(0)._replace(answered=5))),
    ],
)
def test_a_call_whose_answer_was_lost_may_have_happened(life, crash):
    assert faults_after(life, crash) == []


def test_each_sabotage_of_the_spec_changes_it_and_leaves_it_valid():
    text = Path(sabotage.__file__).with_name("spec.yaml").read_text()
    for kind in sabotage.EDITS:
        damaged = sabotage.damaged_spec([kind], text)
        assert damaged != text
        assert not spec.load(damaged.encode(), name="chaos").errors
