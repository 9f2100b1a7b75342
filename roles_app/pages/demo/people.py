"""The demo's accounts. They stand for jobs, not for people."""

from typing import NamedTuple


class Account(NamedTuple):
    email: str
    name: str
    teams: tuple[str, ...] = ()
    job: str = ""  # those with one can be signed in as
    about: str = ""
    is_manager: bool = False


ACCOUNTS = (
    Account(
        "clerk@example.org",
        "Demo clerk",
        ("permit-clerks", "airline-clerks", "premium-desk"),
        "a clerk",
        "Approves letters and refunds. Leave the road closure for a minute, and it escalates."
        " The airline booking has two stages: sign it, then switch to the engineer."
        " Approve five requests for bags, and their agent earns spot checks.",
    ),
    Account(
        "engineer@example.org",
        "Demo engineer",
        ("engineers",),
        "an engineer",
        "Reviews drainage plans, takes over escalations, and approves other agents' tool calls.",
    ),
    Account(
        "manager@example.org",
        "Demo manager",
        (),
        "a manager",
        "Reads the dashboards, sees every workflow and run, and administers the site.",
        is_manager=True,
    ),
    Account("clerk2@example.org", "Second clerk", ("permit-clerks",)),
    Account("clerk3@example.org", "Third clerk", ("permit-clerks",)),
    Account("engineer2@example.org", "Second engineer", ("engineers",)),
)
