from concurrent.futures import ThreadPoolExecutor
from copy import copy
from types import SimpleNamespace

from tests import cast
from tests.autonomy.airline import ASKS, GRANTED, bags, earn, standing
from tests.gate.helpers import ok, ruling, vote


def test_counts_are_exact_across_processes_and_parallel_calls(make_stack, bot, desk):
    stack, bots = make_stack(["web", "web2"]), [copy(bot), copy(bot)]
    for each, name in zip(bots, ("web", "web2"), strict=True):
        each.post = cast.Api(bot.agent, SimpleNamespace(url=stack.url_of(name))).post

    def at_once(call, times):
        with ThreadPoolExecutor(6) as pool:
            return list(pool.map(lambda n: call(bots[n % 2], n), range(times)))

    def planned(bot, n):
        check = bags(bot, run_id=f"r{n}")
        if check["handoff"]:
            ok(vote(desk, check["handoff"]))
        return check["code"]

    earn(bot, desk)
    earned, now = at_once(planned, 80).count("earned"), standing(bot)
    assert (now["unreviewed"], now["reviewed"], now["streak"]) == (earned, 83 - earned, 83 - earned)

    ok(vote(desk, bot.call("save", {"size": 9})["handoff"], grant=True))
    saves = at_once(lambda bot, n: ruling(bot.call("save", {"size": 9, "content": n})), 12)
    assert (saves.count(GRANTED), saves.count(ASKS)) == (5, 7)

    gift = {"amount": 99, "user_id": "ann"}
    gifts = at_once(lambda bot, n: bot.call("certificate", gift, run_id=f"r{n}")["verdict"], 12)
    assert gifts.count("allow") == 3
