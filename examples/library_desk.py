"""An agent for library-desk.yaml: one reader's visit, under policies, with behaviors and metrics.

HANDRAIL_KEY=... python examples/library_desk.py [--loop]
"""

import random
import sys
from datetime import UTC, datetime, timedelta
from typing import Any

from connection import call, say
from rounds import Run, ack, main

DESK = "desk-agent"


def work(run: Run) -> None:
    card = call("GET", f"/roles/{DESK}", context="chat", skills="catalog@2.0")
    say(DESK, f"its system prompt begins: {card['system_prompt'].splitlines()[0]}")
    for skill in card["missing_skills"]:
        say(DESK, f"missing skill {skill['name']}: {skill['reason']}")

    run.post(DESK, "/runs", task="Help a reader who wants books on beekeeping.")
    run.post(DESK, "/events", event="reader_arrived", context="chat", facts={"waited_seconds": 75})
    behave()
    use_tools(run)
    record_a_visit(datetime.now(UTC), run_id=run.id)
    run.tool(DESK, "waive-fine", card_number="0042", amount=18, reason="In hospital for a month")
    get_help(run)

    # Half an hour's notice is already too short, so the behavior fires at once.
    starts = datetime.now(UTC) + timedelta(minutes=20)
    run.post(DESK, "/events", event="book_club", at=starts.isoformat())
    run.post(DESK, "/events", event="reader_left", context="autonomous")
    behave()
    for reading in call("GET", "/metrics", role=DESK)["items"]:
        say(DESK, f"metric {reading['metric']}: {reading['value']}, {reading['status']}")
    run.complete(DESK, holds=2, ordered="The Urban Hive")


def behave() -> None:
    wanted = {"role": DESK, "types": ["behavior"], "limit": 100}
    for item in call("POST", "/inbox/lease", wanted)["items"]:
        for action in item["body"]["actions"]:
            what = action["message"] or action["workflow"] or action["tool"]
            say(DESK, f"behavior {item['body']['behavior']}: {what}")
        ack(item)


def use_tools(run: Run) -> None:
    for words in ("bees", "beekeeping", "hives"):  # the third draws a warning
        run.tool(DESK, "catalog-search", words=words)
    run.tool(DESK, "loan-history", card_number="0042", consent=False)
    run.tool(DESK, "loan-history", card_number="0042", consent=True)
    for title in ("A Year of Bees", "First Hive", "Honey at Home"):  # the third is one too many
        run.tool(DESK, "place-hold", title=title)
    run.tool(DESK, "waive-fine", card_number="0042", amount=2)


def get_help(run: Run) -> None:
    search = run.delegate(DESK, "researcher", "find-title", subject="Keeping bees on a roof")
    run.try_delegating(DESK, "researcher", "find-author")  # the budget is one at a time
    run.try_delegating(DESK, "buyer", "find-price")  # no rule gives the buyer this task
    run.take("researcher", "brief")
    failure = {"role": "researcher", "reason": "The regional catalog did not answer."}
    call("POST", f"/delegations/{search}/failure", failure)
    say("researcher", f"trying again, as attempt {run.take('researcher', 'brief')['attempt']}")
    run.deliver("researcher", search, title="The Urban Hive")

    order = run.delegate(DESK, "buyer", "order-book", title="The Urban Hive", price=24)
    run.take("buyer", "brief")
    run.deliver("buyer", order, arrives="In a week")


def record_a_visit(at: datetime, **scope: Any) -> None:
    def record(metric: str, value: float, **labels: str) -> None:
        body = {"metric": metric, "value": value, "labels": labels, "at": at.isoformat()}
        call("POST", "/metrics", body | scope)

    record("questions-answered", random.randint(2, 7), channel=random.choice(["chat", "email"]))
    record("open-questions", random.randint(0, 5))
    record("time-to-answer", round(random.lognormvariate(2.5, 0.6), 1))
    record("reader-rating", random.choice([3, 4, 4, 5, 5]))


def make_up_a_fortnight() -> None:
    """So that the role's charts have something to show."""
    if not call("GET", "/metrics", metric="questions-answered")["items"][0]["total"]:
        for hours in range(14 * 24, 0, -6):
            record_a_visit(datetime.now(UTC) - timedelta(hours=hours))


if __name__ == "__main__":
    if "--loop" in sys.argv:
        make_up_a_fortnight()
    main("visit", work)
