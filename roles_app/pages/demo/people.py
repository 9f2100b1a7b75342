"""The demo's accounts. They stand for jobs, not for people."""

from typing import NamedTuple


class Account(NamedTuple):
    email: str
    name: str
    teams: tuple[str, ...] = ()
    job: str = ""  # those with one can be signed in as
    about: str = ""
    to_try: tuple[str, ...] = ()
    is_manager: bool = False


ACCOUNTS = (
    Account(
        "clerk@example.org",
        "Demo clerk",
        ("permit-clerks", "airline-clerks", "premium-desk"),
        "a clerk",
        "Approves letters, refunds and bookings.",
        (
            "Open the airline's cancellation. Ask its agent a question, approve, and undo that.",
            "Sign the airline's booking, then switch to the engineer for its second stage.",
            "Leave the road closure for a minute, and it escalates.",
            "Search for “chess”. That waiver names you, so you may not decide it.",
            "Approve five requests for bags, and their agent earns spot checks.",
        ),
    ),
    Account(
        "engineer@example.org",
        "Demo engineer",
        ("engineers",),
        "an engineer",
        "Reviews drainage plans, takes over escalations, and approves other agents' tool calls.",
        (
            "One drainage review is on hold. Open it, and see how its deadline was worked out.",
            "Download the case file of anything that you have decided.",
        ),
    ),
    Account(
        "manager@example.org",
        "Demo manager",
        (),
        "a manager",
        "Reads the dashboards, sees every workflow and run, and administers the site.",
        ("Pause an agent, and watch the terminal. Then clear its queue, or lift the pause.",),
        is_manager=True,
    ),
    Account("clerk2@example.org", "Second clerk", ("permit-clerks",)),
    Account("clerk3@example.org", "Third clerk", ("permit-clerks",)),
    Account("engineer2@example.org", "Second engineer", ("engineers",)),
)
