"""A made-up past of seat changes, from which the managers' page proposes a spot-check plan."""

from datetime import timedelta
from random import Random

from handoffs import clock
from handoffs.accounts.keys import active_people
from handoffs.actions.deciding import decide_handoff
from handoffs.actions.resuming import resume_handoff
from handoffs.domain.callers import AgentCaller
from handoffs.domain.votes import Vote
from roles_app.actions.tool_calls import check_tool_call
from roles_app.gate.requests import ToolCall

CALLS, REJECTED = 160, 140
APART = timedelta(hours=3)


def add_seat_changes(agent: AgentCaller) -> None:
    random, start = Random(0), clock.now() - APART * (CALLS + 8)
    clerks = [each for each in active_people().values() if "airline-clerks" in each.teams]
    for number in range(CALLS):
        booking, seat = f"BK-{1000 + number}", f"{random.randint(5, 30)}{random.choice('ABCDEF')}"
        arguments = {"booking": booking, "seat": seat}
        with clock.pretend(at := start + APART * number):
            call = ToolCall(tool="change_seat", arguments=arguments, run_id=booking)
            handoff = check_tool_call(call, actor=agent).handoff_id
        assert handoff
        vote = Vote(outcome="approve")
        if number == REJECTED:
            vote = Vote(outcome="reject", rationale="A child cannot sit in an exit row.")
        with clock.pretend(at + timedelta(seconds=random.uniform(20, 120))):
            decide_handoff(handoff, vote, actor=random.choice(clerks))
            resume_handoff(handoff, actor=agent)
