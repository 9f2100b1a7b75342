"""An agent for baggage-desk.yaml: it earns spot checks, and loses them at a mistake.

HANDRAIL_KEY=... python examples/baggage_desk.py [--loop]
"""

import random

from rounds import Run, main

AGENT = "baggage-agent"


def work(run: Run) -> None:
    added = 0
    for _ in range(8):
        booking = f"BK-{random.randint(1000, 9999)}"
        added += run.tool(AGENT, "add_bags", booking=booking, bags=random.randint(2, 3)) is not None
    run.complete(AGENT, added=added)


if __name__ == "__main__":
    main("baggage", work)
