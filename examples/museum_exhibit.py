"""Agents for museum-exhibit.yaml: briefs go out, one deliverable goes back, one role ends the run.

HANDRAIL_KEY=... python examples/museum_exhibit.py [--loop]
"""

import random

from connection import call, say
from rounds import Run, main, overstep

LEAD, WRITER = "coordinator", "label-writer"
OBJECTS = [("silk fan", 1780), ("harbor chart", 1845), ("embroidered sampler", 1812)]


def work(run: Run) -> None:
    thing, year = random.choice(OBJECTS)
    run.post(LEAD, "/runs", task=f"Get the {thing} ready for twelve weeks on display.")
    history = run.delegate(LEAD, "historian", "date-the-object", object=thing)
    overstep(
        LEAD,
        "a brief without its weeks",
        lambda: run.try_delegating(LEAD, "conservator", "set-limits", object=thing),
    )
    care = run.delegate(LEAD, "conservator", "set-limits", object=thing, weeks=12)
    overstep(LEAD, "ending the run early", lambda: run.complete(LEAD))

    run.take("historian", "brief")
    run.tool("historian", "search-archive", words=thing)
    run.try_delegating("historian", WRITER, "write-the-label")  # no edge between specialists
    overstep(
        "historian",
        "a deliverable without its certainty",
        lambda: run.deliver("historian", history, made=year),
    )
    run.deliver("historian", history, made=year, certainty="likely")
    run.take("conservator", "brief")
    run.tool("conservator", "read-condition-report", object=thing)
    run.deliver("conservator", care, max_lux=50)

    label = get_a_label(run, thing, deliverable(history)["made"])
    overstep(WRITER, "a specialist ending the run", lambda: run.complete(WRITER))
    run.step(LEAD, "assemble-display")
    display = run.ask(
        LEAD,
        "approve-display",
        {"object": thing, "label": label, "max_lux": deliverable(care)["max_lux"]},
        recommendation={"outcome": "approve", "confidence_band": "medium"},
        sources=[
            {"name": "Historian's dating", "confidence_band": "medium", "ref": history},
            {"name": "Conservator's limits", "confidence_band": "high", "ref": care},
        ],
    )
    run.step(LEAD, "print-label", label=display["label"])
    run.complete(LEAD, **display)


def deliverable(work: str) -> dict:
    return call("GET", f"/delegations/{work}", wait=60)["deliverable"]


def get_a_label(run: Run, thing: str, year: int) -> str:
    """The coordinator passes on what follows from the historian's work, and checks the result."""
    must_say = f"The date {year} is likely, and not documented."
    words = run.delegate(LEAD, WRITER, "write-the-label", object=thing, must_say=must_say)
    run.take(WRITER, "brief")
    run.deliver(WRITER, words, label=f"This {thing} was made in {year}.")
    if "probably" not in deliverable(words)["label"]:
        reason = "The label states the date as a fact."
        call("POST", f"/delegations/{words}/return", {"role": LEAD, "reason": reason})
        say(WRITER, f"sent back: {run.take(WRITER, 'brief')['correction']}")
        run.deliver(WRITER, words, label=f"This {thing} was probably made around {year}.")
    return deliverable(words)["label"]


if __name__ == "__main__":
    main("exhibit", work)
