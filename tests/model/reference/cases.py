"""A declared handoff as `Office` keeps it, and which of its outcomes accept."""

from dataclasses import dataclass, field


def accepts(outcome):
    """Law 7. None if the spec must say."""
    refuses = outcome["id"].split("-")[0] in ("reject", "deny", "decline", "refuse", "no")
    if "accepts" in outcome:
        return outcome["accepts"]
    if "resume_branch" in outcome:
        return None if refuses else True
    return False if refuses else outcome["id"] in ("approve", "accept", "done") or None


@dataclass(eq=False)
class Case:
    kind: dict  # As the spec had it at the opening.
    run: str
    sent: dict
    shown: tuple  # What else a rejoin compares.
    answers_questions: bool
    has_fallback: bool
    values: dict  # With any edit.
    status: str = "pending"
    outcome: str = ""  # Decided, or proposed.
    origin: str = ""
    votes: list = field(default_factory=list)  # Each a stage's number and a person, in order.
    clocks: dict = field(default_factory=dict)  # By the stage's number.
    stage: int = 0
    holder: str | None = None
    held_to: int = 0
    questions: tuple = ()  # Who asked each that is open.
    final_at: int | None = None  # The end of an undo window.
    refusal: tuple = ()  # Who said no, and with what outcome.
    stopped: bool = False  # Somebody has withdrawn, held or asked.
    cut_short: bool = False  # It was cancelled in its undo window.
    used: bool = False  # The agent has resumed it since it ended.

    @property
    def stages(self):
        return self.kind.get("stages", [self.kind])

    @property
    def clock(self):
        return self.clocks[self.stage]

    @property
    def voters(self):
        return [person for _, person in self.votes]

    @property
    def is_waiting(self):
        return self.status == "pending" and self.final_at is None

    @property
    def is_unused(self):
        return self.status == "accepted" and not self.used

    @property
    def was_sent_back(self):
        return (self.status, self.outcome) == ("rejected", "needs-info")

    @property
    def counts_as_rejected(self):
        """So does one that was cancelled in its rejection's undo window."""
        return self.status != "pending" and self.refusal[1:] not in ((), ("needs-info",))

    def lacks_votes(self, stage):
        given = sum(number == stage for number, _ in self.votes)
        return given < self.stages[stage].get("approvals", 1)
