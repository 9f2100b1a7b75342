"""Generated histories go through the real gate and the model, which must agree after each event."""

import json
from collections import Counter
from random import Random

import pytest

from tests.cast import make_user
from tests.model import generate, histories
from tests.model.evaluator import check, explain, seeds, valid
from tests.model.generate import PEOPLE
from tests.model.playing import plain
from tests.model.reference.world import World
from tests.model.site import Site

LENGTH = 60


@pytest.fixture
def play_approvals(api):
    people = {name: api(make_user(f"{name}@example.org", *PEOPLE[name])) for name in PEOPLE}
    reader = api(make_user("manager@example.org", is_manager=True))

    def play(seed):
        """Returns each event's name and answer."""
        rng = Random(seed)
        spec, _ = valid(lambda: generate.spec(rng))
        world, site, past = World(spec, PEOPLE), Site(api, spec, people, reader), []
        try:
            while len(past) < LENGTH:
                name, arguments = histories.draw(rng, world)
                if name == "apply" and not check(arguments["spec"]).ok:
                    continue
                model = getattr(world, name)(**arguments), world.state()
                gate = getattr(site, name)(**arguments), site.state()
                past.append((name, arguments, gate[0]))
                assert plain(gate) == plain(model), "\n".join(
                    [
                        explain(seed=seed, spec=spec),
                        *map(line, past),
                        explain(answer=site.last, gate=plain(gate), model=plain(model)),
                    ]
                )
        finally:
            site.close()
        return [(name, answer if type(answer) is str else bool(answer)) for name, _, answer in past]

    return play


def line(event):
    return json.dumps(event, default=float)


def test_the_gate_and_the_model_agree_after_each_event(play_approvals):
    seen = Counter()
    for seed in seeds(8):
        seen.update(play_approvals(seed))
    print(seen)
    assert {name for name, _ in seen} == {draw.__name__ for draw in histories.EVENTS}
    assert min(seen["resume", True], seen["pay", "allow"], seen["pay", "deny"]) > 0
