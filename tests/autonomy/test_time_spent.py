"""The managers' page counts each vote's time, for the team that gave it."""

from datetime import timedelta

from handoffs import clock
from handoffs.actions.sweeping import sweep
from roles_app.queries import attention
from tests import cast
from tests.gate.helpers import Bot, ok, vote
from tests.harness import browser_of

SPEC = """
workflow: shop
agent_roles:
  - role_id: agent
    tool_authorities:
      - {tool_id: move, invocation_rule: human-approval, sla_ref: Desk - 1 h, undo_window: 60 s}
      - tool_id: refund
        invocation_rule: human-approval
        stages:
          - {id: desk, sla_ref: Desk - 1 h, approvals: 2}
          - {id: lead, sla_ref: Leads - 1 h}
"""


def decide(api, tool, *votes):
    """Each vote is a person's name, their team, and how many seconds after the call it came."""
    cast.apply(SPEC)
    bot, start = Bot(api, "shop", "agent"), clock.now() - timedelta(hours=1)
    bot.api = here = cast.Api(bot.agent)  # in this process, where the clock is ours
    bot.get, bot.post = here.get, here.post
    people = {name: cast.Api(cast.make_user(f"{name}@example.org", to)) for name, to, _ in votes}
    with clock.pretend(start):
        handoff = bot.call(tool, {"order": 1})["handoff"]
    for name, _, seconds in votes:
        with clock.pretend(start + timedelta(seconds=seconds)):
            ok(vote(people[name], handoff))
    sweep()
    return attention.time_spent(attention.recent_decisions())


def test_each_stage_has_its_own_time(api, manager):
    votes = ("ann", "desk", 40), ("bob", "desk", 100), ("cy", "leads", 101)
    found = decide(api, "refund", *votes)
    assert [(each.team, round(each.seconds), each.quick) for each in found] == [
        ("desk", 100, 0),
        ("leads", 1, 1),
    ]
    assert [(each.earlier_votes, each.unchanged) for each in found] == [(2, 0), (0, 1)]
    assert "Earlier votes" in browser_of(manager).get("/autonomy/").text


def test_an_undo_window_is_not_time_spent_reading(api):
    [spent] = decide(api, "move", ("ann", "desk", 1))
    assert (round(spent.seconds), spent.quick) == (1, 1)
