"""Agents for permit-triage.yaml: they open handoffs, wait, and print the branch that they resume.

HANDRAIL_KEY=... python examples/permit_triage.py [--loop]
"""

import sys
import threading
import time
from random import Random
from typing import Any

import permit_cases
from connection import Refused, call, resume, say

MOST_WAITING = 60
PAUSE_SECONDS = 30


def carry_on(handoff: Any) -> None:
    who = handoff["role"]
    try:
        ended = resume(handoff["id"])
    except Refused as refusal:
        say(who, f"{handoff['title']}: {refusal}")
        return
    if leave := ended["resume"]:
        edited = ", ".join(ended["decision"]["edits"])
        changes = f", with a new {edited}" if edited else ""
        say(who, f"{ended['title']}: resuming on the branch {leave['branch']}{changes}")
        call("POST", f"/handoffs/{ended['id']}/result", {"ok": True})
    else:
        reason = f" ({ended['decision']['rationale']})" if ended["decision"] else ""
        say(who, f"{ended['title']}: {ended['status']}{reason}, so nothing resumes")


def ask(random: Random, case: permit_cases.Case | None = None) -> Any:
    handoff = call("POST", "/handoffs", permit_cases.make(random, case))
    say(handoff["role"], f"{handoff['title']}: waiting for {handoff['teams'][0]}")
    return handoff


def wait_aside(handoff: Any) -> None:
    threading.Thread(target=carry_on, args=[handoff], daemon=True).start()


def keep_asking(random: Random) -> None:
    # An agent that restarts picks up what it had asked before.
    for handoff in call("GET", "/handoffs", status="pending", limit=200)["items"]:
        wait_aside(handoff)
    while True:
        try:
            if not call("GET", "/handoffs", status="pending", kind="close-road")["items"]:
                wait_aside(ask(random, permit_cases.closure))
            elif threading.active_count() <= MOST_WAITING:
                wait_aside(ask(random))
        except Refused as refusal:  # A manager has paused it, say.
            say("permit-triage", f"refused: {refusal}")
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    if "--loop" in sys.argv:
        keep_asking(Random())
    else:
        carry_on(ask(Random()))
