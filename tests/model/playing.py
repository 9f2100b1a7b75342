"""Plays one generated history on a model and on the real gate."""

import json
from datetime import UTC, datetime, time, timedelta

from handoffs import clock
from tests.model.evaluator import explain

MINUTE = timedelta(minutes=1)
# Each history starts at a midnight after the last one's end, so that time never goes back.
_midnights = [datetime.combine(clock.now().date() + timedelta(days=1), time(), UTC)]


def instant(minute):
    return _midnights[-1] + minute * MINUTE


def minute_of(text):
    return text and (datetime.fromisoformat(text) - _midnights[-1]) / MINUTE


def choose(rng, *events):
    """Each event is a weight, a name and arguments. One with no weight is not possible now."""
    return rng.choices(events, [weight for weight, *_ in events])[0][1:]


def agree(model, site, draw, length, *, pace=timedelta(0), **about):
    """Both have a method for each event, and `state`. Returns each event's name and answer.

    `draw` gives the next event. The gate's clock stands at the model's `now`, and moves on by
    `pace` with each event.
    """
    past = []
    _midnights.append(_midnights[-1] + timedelta(days=10))
    for number in range(length):
        name, arguments = draw(number)
        wanted = plain([getattr(model, name)(**arguments), model.state()])
        with clock.pretend(instant(model.now) + number * pace):
            got = plain([getattr(site, name)(**arguments), site.state()])
        past.append((model.now, name, arguments, got[0]))
        assert got == wanted, "\n".join(
            [
                explain(**about),
                *(json.dumps(event, default=float) for event in past),
                explain(answer=site.last, gate=got, model=wanted),
            ]
        )
    return [(name, answer) for _, name, _, answer in past]


def plain(value):
    return json.loads(json.dumps(value, default=float))
