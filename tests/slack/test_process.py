"""The real Slack process."""

import time

from handoffs.delivery.notices.dispatch import dispatch
from handoffs.delivery.slack import setup
from tests.cast import apply, make_agent, make_user, opened
from tests.harness import Stack, eventually
from tests.harness.faults import FakeClock
from tests.slack.office import CUSTOMER, SPEC
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN


def test_it_works_on_the_database_s_time_where_its_machine_s_clock_is_fast(slack, tmp_path):
    apply(SPEC)
    ann = slack.add_user(make_user("ann@example.org", "clerks").email)
    setup.connect(BOT_TOKEN, APP_TOKEN, actor="test")
    setup.set_opt_in("clerks", True, actor="test")
    agent = make_agent("office-bot", "office", ["agent"])
    handoff = opened(agent, "refund", {"customer": CUSTOMER, "amount": 420})
    dispatch()
    fast = FakeClock(tmp_path / "clock")
    fast.step_to(24 * 3600)  # by which the handoff would have expired
    with Stack(["slack"], fast.env | slack.env):
        eventually(lambda: slack.sockets and ann.messages, timeout=120)
        ann.click(ann.last, "Approve")
    handoff.refresh_from_db()
    assert handoff.status == "accepted"
    assert handoff.ended_at.timestamp() < time.time() + 1
