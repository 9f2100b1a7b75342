"""One request's stages and votes. See "Stages" in docs/reference/spec.md."""

from dataclasses import dataclass, field, replace

from tests.model.reference.rules import Needs


@dataclass(eq=False)
class Request:
    """A tool call, a declared handoff or a delegation."""

    role: str
    run: str
    values: dict  # As they stand, with any edits.
    judge: object  # Gives the `Needs` of (spec, values, whether a limit is reached).
    kind: str = ""  # Of a declared handoff.
    call: dict = None  # Of a tool call, as it was sent.
    to: str = ""  # The role that a delegation is for.
    status: str = "pending"  # Or accepted, rejected, ended (cancelled or void), or allowed.
    opening: Needs = None  # What it needed when it was made.
    version: dict = None  # The spec at that time.
    stages: list = field(default_factory=list)
    kept: list = field(default_factory=list)  # The stages that an editor could not remove.
    votes: dict = field(default_factory=dict)  # People, by team.
    people: dict = field(default_factory=dict)  # Each voter's teams.
    agreed: set = field(default_factory=set)  # Teams.
    counted: dict = field(default_factory=dict)  # Its place in line under each of its limits.
    given_back: bool = False  # It ended with no approval, so no limit counts it.
    past_limit: set = field(default_factory=set)  # The policies whose limits sent it to a person.
    parents: list = field(default_factory=list)  # The delegations that it may be part of.
    work: str = ""  # For a delegation that started: open, cancel or deliverable.
    history: tuple = ()  # Who has voted since its values last changed, in order.
    undo_window: bool = False
    closing: tuple = ()  # In that window: the status that it will get, and the last voter.
    corrected: bool = False
    resumed: bool = False
    spent: bool = False  # It can unlock no step.
    relied_on: bool = False  # A call has run on it. It keeps its resume.
    undercut: bool = False  # An acceptance that this call took has been taken back.
    outlived: bool = False  # The work that asked for it has ended.
    erased: bool = False
    uses: list = field(default_factory=list)  # The acceptances that a call used up for its tool.
    held: dict = field(default_factory=dict)  # The values that held a call, by kind of handoff.
    diverted: bool = False  # Accepted with an outcome that has a branch of its own.
    step = ""

    def __post_init__(self):
        self.sent = self.values

    @property
    def unused(self):
        return self.status == "accepted" and not self.resumed and not self.erased

    @property
    def live(self):
        return self.status == "pending" or (self.unused and not self.relied_on)

    @property
    def is_accepted(self):
        return self.status == "accepted" and not self.corrected

    @property
    def was_rejected(self):
        return "rejected" in (self.status, *self.closing[:1]) or self.corrected

    @property
    def stage(self):
        return next((stage for stage in self.stages if stage.team not in self.agreed), None)

    def by(self, stage):
        return self.votes.get(stage.team, [])

    @property
    def editor(self):
        return self.history[0] if self.values != self.sent else None

    def without(self, person):
        """With neither this vote nor those of later stages that followed it."""
        latest = len(self.history) - self.history[::-1].index(person)
        own = next(n for n, stage in enumerate(self.stages) if person in self.by(stage))
        votes, agreed = dict(self.votes), set(self.agreed)
        for n, stage in enumerate(self.stages):
            gone = {person, *(self.history[latest:] if n > own else ())}
            if gone & set(self.by(stage)):
                votes[stage.team] = [name for name in self.by(stage) if name not in gone]
                agreed.discard(stage.team)
        return copy(self, votes=votes, agreed=agreed)

    def edited(self, values, required, teams):
        """A new proposal. `teams` are the editor's."""
        kept = [stage for stage in self.stages if not stage.teams & teams]
        return replace_stages(self, values, required, kept or ([] if required else [self.stage]))

    def signed(self, person, people):
        """With this vote on the earliest stage that it fits. None if the vote is refused."""
        waiting = [stage for stage in self.stages if stage.team not in self.agreed]
        own = next((stage for stage in waiting if stage.teams & people[person]), None)
        if own is None:
            return self
        signers = {name for names in self.votes.values() for name in names}
        fresh = person in self.by(own) and len(self.by(own)) >= own.approvals
        if person in signers and not fresh:
            return None
        seats = [s for s in waiting if s != own for _ in range(s.approvals - len(self.by(s)))]
        free = [teams for name, teams in people.items() if name not in {person, *signers}]
        if filled(seats, free) < filled(seats, [*free, people[person]]):
            return None
        by = sorted({person, *(name for name in self.by(own) if own.teams & people[name])})
        agreed = self.agreed | ({own.team} if len(by) >= own.approvals else set())
        return copy(self, votes=self.votes | {own.team: by}, agreed=agreed, people=people)

    def under(self, needs):
        """With the stages that a new version asks for, and the votes that survive."""
        kept = []
        for old in self.kept:
            same = [s for s in needs.declared if (s.order[:2], s.id) == (old.order[:2], old.id)]
            kept += [new.merged(old) if new.team == old.team else new for new in same]
            renamed = [s for s in needs.declared if s.team == old.team]
            if renamed and not same and (needs.stages or self.stages[1:]):
                kept.append(max(renamed, key=lambda s: (s.approvals, s in needs.stages)))
        new = replace_stages(self, self.values, needs.stages, kept)
        if not new.stages:
            new.stages = new.kept = [self.stage]
        for stage in new.stages:
            if any(stage.continues(old) for old in self.stages):
                new.votes[stage.team] = self.by(stage)
                if stage.team in self.agreed and len(self.by(stage)) >= stage.approvals:
                    new.agreed.add(stage.team)
        if self.stage and not new.stage:  # A new version never accepts anything.
            new.agreed.remove(new.stages[-1].team)
        for stage in new.stages:  # Its `also` may have lost a voter's team.
            new.votes[stage.team] = [n for n in new.by(stage) if stage.teams & self.people[n]]
            if len(new.by(stage)) < stage.approvals:
                new.agreed.discard(stage.team)
        return new


def copy(request, **changes):
    new = replace(request, **changes)
    new.sent = request.sent
    return new


def replace_stages(request, values, required, kept):
    stages = {stage.team: stage for stage in required}
    for stage in kept:
        stages[stage.team] = stages[stage.team].merged(stage) if stage.team in stages else stage
    ordered = sorted(stages.values(), key=lambda stage: stage.order)
    kept = [stage for stage in ordered if stage not in required]
    return copy(request, values=values, stages=ordered, kept=kept, votes={}, agreed=set())


def filled(seats, people):
    """The most seats that these people, each a set of teams, can fill with one seat each."""
    if not seats:
        return 0
    taking = (
        1 + filled(seats[1:], people[:n] + people[n + 1 :])
        for n, teams in enumerate(people)
        if seats[0].teams & teams
    )
    return max([filled(seats[1:], people), *taking])
