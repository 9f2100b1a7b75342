"""Random specs and events for `reference/office.py`."""

from copy import deepcopy

from tests.model.generate import maybe, some
from tests.model.playing import choose
from tests.model.reference.cases import accepts
from tests.model.reference.office import MANAGER

PEOPLE = {
    **{name: {"clerks"} for name in ("ann", "bob", "cyd")},
    **{name: {"leads"} for name in ("dee", "eli")},
    "fay": {"night"},
    "gus": {"seniors"},
    "hal": {"clerks", "chiefs"},  # The only chief.
    MANAGER: set(),
}
IDS = ["approve", "accept", "done", "pay", "reject", "deny-it", "no", "rechazar", "noted"]
SAID = [{}, {"accepts": True}, {"accepts": False}, {"resume_branch": "other"}]


def outcomes(rng):
    """Two that accept and one that does not."""
    while True:
        drawn = [{"id": id} | rng.choice([{}, *SAID]) for id in rng.sample(IDS, 3)]
        if list(map(accepts, drawn)) == [True, True, False]:
            return drawn


def sla(rng, team):
    return (
        {"team": team, "within": rng.choice([20, 40, 90])}
        | maybe(rng, 0.7, max_hold=rng.choice([15, 60]))
        | maybe(rng, 0.8, expire_after=rng.choice([0, 30, 30, 60]))
    )


def day_sla(rng, team):
    written = sla(rng, team) | maybe(rng, 0.25, due_from="hearing")
    if written.get("expire_after") != 0:
        written |= maybe(rng, 0.6, escalate=[{"after": rng.choice([0, 10]), "to": "seniors"}])
    return written | maybe(rng, 0.7, calendar="office", **maybe(rng, 0.7, outside_hours="night"))


def not_by(rng, name):
    keys = [("fields", ["applicant"]), *[("deciders_of", ["check"])] * (name == "permit")]
    return maybe(rng, 0.6, not_by=dict(some(rng, keys, 1)))


def kind(rng, name, slas):
    written = {
        "handoff_id": name,
        "payload_to_human": [{"name": "applicant", "editable": True}, "handler", "hearing"],
        "outcomes": outcomes(rng),
        "resume_branch": "issue",
        **not_by(rng, name),
        **maybe(rng, 0.4, assign_to="handler"),
        **maybe(rng, 0.3, undo_window=10),
    }
    if name == "permit" and rng.random() < 0.5:
        teams = "clerks", rng.choice(["leads", "chiefs"])
        return written | {"stages": [{"id": t, "sla_ref": t, **not_by(rng, name)} for t in teams]}
    written["sla_ref"] = "clerks"
    if rng.random() < 0.25:
        return written | {"approvals": 2}
    if "expire_after" in slas["clerks"] and "due_from" not in slas["clerks"]:
        written["on_expiry"] = written["outcomes"][0]["id"]
    return written


def spec(rng):
    slas = {team: day_sla(rng, team) for team in ("clerks", "leads", "chiefs")}
    slas["night"] = sla(rng, "night")
    hours = [f"{hour:02}:00-{hour + 2:02}:00" for hour in range(0, 24, 3)]
    role = {
        "role_id": "worker",
        "owned_units": ["issue", "other"],
        "hitl_handoffs": [kind(rng, name, slas) for name in ("check", "permit")],
    }
    return {
        "calendars": {"office": {"time_zone": "UTC", "hours": {"mon-sun": hours}}},
        "slas": slas,
        "steps": [{"id": id, "irreversible": False} for id in role["owned_units"]],
        "agent_roles": [role],
    }


def next_version(rng, first):
    """The first version, but for one kind's `not_by` or its fallback."""
    new = deepcopy(first)
    written = rng.choice(new["agent_roles"][0]["hitl_handoffs"])
    written.pop(rng.choice(["on_expiry", "not_by"]), None)
    written |= not_by(rng, written["handoff_id"])
    return new


def email(rng):
    name = rng.choice([*PEOPLE, "ann", "bob", "zoe"])
    return f"{rng.choice([name, name, name.upper()])}@example.org"


def request(rng, office, number):
    """Often one that was made before, as an agent that tries again would."""
    hearing = rng.choice([None, office.now + rng.choice([11, 31, 71])])
    sent = {
        "kind": rng.choice(["check", "permit"]),
        "run": rng.choice(["r1", "r1", "r2", "r3"]),
        "payload": {"applicant": email(rng), "handler": email(rng), "hearing": hearing},
        "revises": None,
    }
    if office.cases and rng.random() < 0.45:
        old = office.cases[n := rng.choice(list(office.cases)[-3:])]
        sent |= {"kind": old.kind["handoff_id"], "run": old.run}
        sent |= maybe(
            rng, 0.8 * ((old.sent["hearing"] or 10**6) > office.now + 1), payload=old.sent
        )
        sent |= maybe(rng, 0.6 * (old.status == "rejected"), revises=n)
    # A ticket in the context, an attachment's content, and the conversation.
    shown = rng.choice([1, 1, 1, 2]), rng.choice([*[None] * 5, "a", "b"]), number
    return sent | {
        "number": number,
        "shown": shown,
        "answers_questions": rng.random() < 0.85,
        "rejoin": sent["revises"] is None and rng.random() < 0.5,
    }


def draw(rng, office, first, number):
    live = [n for n, c in office.cases.items() if c.status == "pending" or c.is_unused]
    everyone = list(PEOPLE)
    cover = rng.choice([None, "ann", "bob", "dee"])
    events = [(20 if len(live) < 3 else 3, "ask", request(rng, office, number))]
    if not live:
        return events[0][1:]
    case = office.cases[n := rng.choice(live if rng.random() < 0.93 else list(office.cases))]
    teams = {case.stages[case.stage]["sla_ref"], *case.clock.teams}
    likely = [name for name in PEOPLE if PEOPLE[name] & teams]
    likely += ["hal"] * 4 * (case.stages[-1]["sla_ref"] == "chiefs" and case.stage == 0)
    person = rng.choice(rng.choice([everyone, likely, likely, *[[case.holder or likely[0]]] * 2]))
    one, minutes = {"number": n}, {"minutes": rng.choice([5, 10, 25, 45, 70])}
    own, managers = one | {"person": person}, one | {"person": rng.choice([person, *[MANAGER] * 3])}
    yes, other, no = (each["id"] for each in case.kind["outcomes"])
    vote = {"outcome": rng.choice([*[yes] * 7, no, "needs-info"]), "edits": {}}
    if vote["outcome"] == yes and "stages" not in case.kind:  # `World` has edits across stages.
        vote |= maybe(rng, 0.15, outcome=other) | maybe(rng, 0.15, edits={"applicant": email(rng)})
    if case.votes and case.kind["handoff_id"] == "check":
        # The docs do not say whether an approval still stands, for `deciders_of`, once overruled.
        vote = vote if vote["outcome"] in (yes, other) else {"outcome": yes, "edits": {}}
    waiting = 1 if case.is_waiting else 0.1
    events += [
        (18, "wait", minutes),
        (25 * waiting, "vote", own | vote),
        (5 * waiting * (len(case.questions) < 5), "question", own),
        (8 * bool(case.questions and case.is_waiting), "answer", one),
        (6 * waiting, "hold", rng.choice([own, own, managers]) | minutes),
        (6 * (case.clock.held_until > office.now), "end_hold", one),
        (4 * waiting, "extend", managers | minutes),
        (8 * bool(case.votes), "withdraw", one | {"person": rng.choice(case.voters or likely)}),
        (15 if case.status == "accepted" else 1, "resume", one),
        (1.5, "cancel", one),
        (4 * (cover != person), "away", {"person": person, "cover": cover} | minutes),
        (1, "back", {"person": rng.choice([*office.away_until, person])}),
        (2, "apply", {"spec": next_version(rng, first)}),
    ]
    return choose(rng, *events)
