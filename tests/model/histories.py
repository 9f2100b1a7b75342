"""Random events. Each function here draws the arguments of the `World` method of its name.

It looks at the model to choose something that is likely to matter, and returns None if nothing is.
"""

from itertools import count

from tests.model import generate
from tests.model.generate import HONEST, PEOPLE
from tests.model.reference import rules

EVENTS = {}
RUNS = ["run-1"] * 5 + ["run-2"]
_numbers = count(1)


def event(weight):
    def register(draw):
        EVENTS[draw] = weight
        return draw

    return register


def draw(rng, world):
    """The next event's name and arguments."""
    while True:
        [chosen] = rng.choices(list(EVENTS), list(EVENTS.values()))
        if (arguments := chosen(rng, world)) is not None:
            return chosen.__name__, arguments


def pick(rng, world, likely, possible=lambda request: request.stages):
    """The number of a request: mostly a likely one, and now and then any that is possible."""
    numbers = [n for n, request in world.requests.items() if possible(request)]
    if rng.random() < 0.85:
        numbers = [n for n in numbers if likely(world.requests[n])]
    return rng.choice(numbers[-3:]) if numbers else None


def amount(rng):
    return {"amount": rng.choice(HONEST["amount"])}


def numbered(number):
    return None if number is None else {"number": number}


@event(10)
def call(rng, world):
    for _ in range(4):
        sent = generate.call(rng, sloppiness=0.03)
        if rules.tool_call(world.spec, "worker", sent).verdict == "pending":
            break
    confirmed = rng.random() < 0.9
    return {"number": next(_numbers), "role": "worker", "call": sent, "confirmed": confirmed}


@event(6)
def ask(rng, world):
    run = rng.choice(RUNS)
    kinds = [h["handoff_id"] for h in rules.role_of(world.spec, "worker")["hitl_handoffs"]]
    facts = world.runs[run].facts if run in world.runs else {}
    payload = facts if facts and rng.random() < 0.8 else amount(rng)
    kind = rng.choice(kinds)
    return {
        "number": next(_numbers),
        "role": "worker",
        "run": run,
        "kind": kind,
        "payload": payload,
    }


@event(3)
def delegate(rng, world):
    task = rng.choice(generate.TASKS)
    sent = {"role": "lead", "run": rng.choice(RUNS), "to": "worker", "task": task}
    return {"number": next(_numbers), **sent, "facts": rng.choice([amount(rng), amount(rng), {}])}


@event(45)
def vote(rng, world):
    if (number := pick(rng, world, lambda request: request.status == "pending")) is None:
        return None
    request, people = world.requests[number], list(PEOPLE)
    if request.stage and rng.random() < 0.9:
        people = [p for p in people if request.stage.teams & PEOPLE[p]]
    approve = rng.random() < 0.96
    edits = amount(rng) if approve and not request.to and rng.random() < 0.3 else {}
    return {"number": number, "person": rng.choice(people), "approve": approve, "edits": edits}


@event(6)
def resume(rng, world):
    return numbered(
        pick(
            rng,
            world,
            lambda r: r.status == "accepted",
            lambda r: r.status != "allowed" and not r.to,
        )
    )


@event(7)
def withdraw(rng, world):
    if (number := pick(rng, world, lambda r: r.live and (r.history or r.closing))) is None:
        return None
    request = world.requests[number]
    return {
        "number": number,
        "person": rng.choice([*request.history, *request.closing[1:]] or list(PEOPLE)),
    }


@event(10)
def wait(rng, world):
    return (
        {} if any(request.live and request.closing for request in world.requests.values()) else None
    )


@event(3)
def correct(rng, world):
    def was_resumed(request):
        return request.kind and request.status == "accepted" and request.resumed

    return numbered(pick(rng, world, was_resumed, was_resumed))


@event(3)
def assess(rng, world):
    facts = amount(rng) if rng.random() < 0.9 else {}
    return {"role": "worker", "run": rng.choice(RUNS), "facts": facts}


@event(7)
def pay(rng, world):
    run = rng.choice(RUNS)
    approved = [r.values for r in world.requests.values() if r.kind and r.status == "accepted"]
    return {
        "role": "worker",
        "run": run,
        "facts": rng.choice([*approved[-2:] * 2, amount(rng), {}]),
    }


@event(1)
def cancel(rng, world):
    return numbered(pick(rng, world, lambda r: r.live, lambda r: r.stages and not r.to))


@event(2)
def finish(rng, world):
    number = pick(rng, world, lambda r: r.work == "open", lambda r: r.work == "open")
    return number and {"number": number, "how": rng.choice(["cancel", "deliverable"])}


@event(1)
def complete(rng, world):
    run = rng.choice(RUNS)
    return {"run": run} if any(r.run == run for r in world.requests.values()) else None


@event(1)
def revoke(rng, world):
    return {"role": "worker"}


@event(1)
def erase(rng, world):
    return numbered(pick(rng, world, lambda r: r.unused, lambda r: r.stages and not r.to))


@event(2)
def pause(rng, world):
    return None if world.paused else {"role": "worker"}


@event(20)
def lift(rng, world):
    return {"clear": rng.random() < 0.3} if world.paused else None


@event(1)
def restore(rng, world):
    return {}


@event(5)
def apply(rng, world):
    return {"spec": generate.next_version(rng, world.spec), "end_pending": rng.random() < 0.7}
