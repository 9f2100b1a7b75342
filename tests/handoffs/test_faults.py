"""A short run of the fault test, and that its checker can fail."""

import copy
import subprocess

import pytest

from benchmarks.chaos.ledger import Case, Ledger, violations
from roles_app.site.processes import children


def test_nothing_is_lost_or_doubled_under_one_crash_of_every_kind():
    argv = children.python("benchmarks.chaos", "--handoffs=240", "--faults=12", "--crashes-only")
    done = subprocess.run(argv, env=children.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "240 handoffs" in done.stdout
    assert "crash PostgreSQL 1" in done.stdout


def event(verb, **data):
    return {"type": f"handoff.{verb}", "data": data}


SOUND = Ledger(
    cases=[
        Case(
            key="k",
            payload={"amount": 5},
            ids={"id"},
            endings=[("accepted", {"amount": 1})],
            leave={"a": {"branch": "pay", "payload": {"amount": 1}}},
            final={
                "id": "id",
                "payload": {"amount": 5},
                "status": "accepted",
                "decision": {"edits": {"amount": 1}},
                "opened_at": "2027-01-04T09:59:57Z",
                "due_at": "2027-01-04T10:00:00Z",
                "ended_at": "2027-01-04T10:00:01Z",
            },
            events=[event("escalated", level=1), event("accepted"), event("resumed")],
        )
    ],
    stored=1,
    webhooks={"m1": ("id", "handoff.escalated", 1), "m2": ("id", "handoff.accepted", None)},
)


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (lambda ledger, case: setattr(case, "final", None) or case.events.clear(), "open lost"),
        (lambda ledger, case: setattr(ledger, "stored", 2), "duplicated"),
        (lambda ledger, case: case.endings.append(("cancelled", {})), "one outcome"),
        (lambda ledger, case: case.final["decision"]["edits"].clear(), "outcome lost"),
        (lambda ledger, case: case.leave.update(b=case.leave["a"]), "one resume"),
        (lambda ledger, case: case.leave["a"]["payload"].update(amount=5), "not approved"),
        (lambda ledger, case: case.events.append(case.events[0]), "missed or repeated"),
        (lambda ledger, case: case.final.update(ended_at="2027-01-04T10:00:02Z"), "missed"),
        (lambda ledger, case: setattr(case, "ended_by", 0), "wrong clock"),
        (lambda ledger, case: ledger.webhooks.pop("m2"), "not delivered"),
        (lambda ledger, case: ledger.webhooks.update(m3=ledger.webhooks["m2"]), "second id"),
    ],
)
def test_the_checker_finds_each_broken_promise(damage, finding):
    ledger = copy.deepcopy(SOUND)
    assert list(violations(ledger)) == []
    damage(ledger, ledger.cases[0])
    assert finding in next(violations(ledger))
