"""Reviewers who sign in turn, ask, wait and change their minds."""

import asyncio
import time

from benchmarks.chaos.lives.life import AGENT
from benchmarks.chaos.story_checks import UNDO_SECONDS, was_withdrawn


async def stages(life):
    """A clerk, then two of the board. The last one may refuse, or never come."""
    case = await life.open("staged")
    waiting = asyncio.create_task(life.resume(case))
    for who in ("one", "chair"):
        await life.decide(who, case)
        await life.think()
    if outcome := life.random.choice(["approve", "approve", "reject", None]):
        await life.decide("treasurer", case, outcome)
    await life.cancel(case)
    await waiting


async def withdrawal(life):
    """It races the resume. If it wins, a colleague may approve other values."""
    case = await life.open("slow")
    await life.decide("one", case)
    await life.think()

    async def resume():
        await life.think(life.random.choice([0.02, 2]))
        await life.try_resume(case, "a")

    await asyncio.gather(_withdraw(life, case), resume())
    if not case.permissions:
        if life.random.random() < 0.5:
            await life.decide("two", case, edits={"amount": 2})
        await life.finish(case)
    case.ended_by = time.time()


async def undo(life):
    """The agent is waiting, and the undo comes in the window or just too late."""
    case = await life.open("undoable")
    waiting = asyncio.create_task(life.resume(case))
    await life.decide("one", case)
    await life.think(1.3 * UNDO_SECONDS)
    await _withdraw(life, case)
    await asyncio.wait([waiting], timeout=UNDO_SECONDS + 1)
    await life.cancel(case)
    await waiting


async def _withdraw(life, case):
    call = await life.act("one", case, "withdraw", {"reason": "Wrong one."}, expect=(200, 409))
    if was_withdrawn(call):
        case.endings = ()


async def question(life):
    case = await life.open("slow", answers_questions=True)
    await life.act("one", case, "questions", {"text": "Why?"}, key=life.key, expect=(200, 201))
    await life.think()
    while asked := (await life.try_resume(case, "a")).answer.get("question"):
        answer = {"text": f"Because of {asked['id']}."}
        if (await life.act(AGENT, case, f"questions/{asked['id']}/answer", answer)).status != 200:
            break
    await life.decide("one", case)
    await life.finish(case)


async def hold(life):
    case = await life.open("slow")
    await life.act("one", case, "hold", {"reason": "The bank is asked."}, expect=(200, 409))
    await asyncio.sleep(life.random.uniform(2, 4))
    await life.read("two", case)
    await life.act("one", case, "hold", method="DELETE", verb="end hold")
    await life.decide("one", case)
    await life.finish(case)
