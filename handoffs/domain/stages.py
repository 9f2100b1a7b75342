"""Stages: who must agree to a handoff, in what order, and how far they have got.

Every handoff has at least one. A rule that declares no `stages` asks for a single stage, made of
its own SLA and quorum. These structs are stored as JSON, so a new field needs a default.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from handoffs.domain.errors import FieldError
from handoffs.domain.exclusions import Exclusion, unknown_people
from handoffs.domain.slas import Sla


class Stage(msgspec.Struct, frozen=True, kw_only=True):
    """One team's agreement, as a rule asks for it."""

    id: str
    name: str = ""
    sla: Sla
    approvals: int = 1
    also: tuple[str, ...] = ()  # other teams that may decide it
    not_by: tuple[Exclusion, ...] = ()
    assign_to: str = ""  # the path of an email in the payload
    when: str = ""  # a condition, which the evaluator reads
    otherwise: bool = False
    rule: str = ""  # the id of the kind, tool rule or policy that asks for it
    from_policy: bool = False
    position: int | None = None  # in that rule's `stages`; None if it declares none
    joins_declared: bool = False  # it is merged with one from another rule's `stages`

    @property
    def team(self) -> str:
        return self.sla.team

    @property
    def teams(self) -> tuple[str, ...]:
        return self.team, *self.also

    @property
    def key(self) -> tuple[str, str]:
        return self.rule, self.id

    @property
    def order(self) -> tuple[bool, str, int]:
        return self.from_policy, self.rule, self.position or 0

    def merged(self, other: "Stage") -> "Stage":
        """The stricter of two stages of one team, in each respect."""
        shorter, longer = sorted((self, other), key=lambda stage: stage.sla.within)
        return replace(
            self,
            sla=shorter.sla.narrowed(longer.sla, longer.also),
            not_by=tuple(dict.fromkeys([*self.not_by, *other.not_by])),
            assign_to=self.assign_to or other.assign_to,
            approvals=max(self.approvals, other.approvals),
            also=tuple(team for team in self.also if team in other.also),
        )


def union(stages: Iterable[Stage]) -> tuple[Stage, ...]:
    """What several rules ask for together. The order in which they are given does not matter.

    Stages of one team from different rules merge. A rule that asks one team twice still gets two.
    """
    found: dict[tuple[str, int], Stage] = {}
    asked = Counter[tuple[str, str]]()
    for stage in sorted(stages, key=lambda stage: stage.order):
        asked[stage.rule, stage.team] += 1
        key = stage.team, asked[stage.rule, stage.team]
        if key not in found:
            found[key] = stage
            continue
        found[key] = found[key].merged(stage)
        if found[key].position is None and stage.position is not None:
            found[key] = replace(found[key], joins_declared=True)
    return tuple(found.values())


class Progress(msgspec.Struct, frozen=True):
    """A stage of one handoff, with the votes for its standing proposal."""

    stage: Stage
    by: tuple[str, ...] = ()
    agreed: bool = False  # only a vote sets this, so a new spec never accepts anything
    kept: bool = False  # an edit left no rule asking for it, and did not remove it
    cover: tuple[str, ...] = ()  # its voters' teams that had it for a time, as by escalation

    @property
    def needs_fresh_vote(self) -> bool:
        """A new spec has left it with enough votes. Any of its people may now confirm."""
        return not self.agreed and len(self.by) >= self.stage.approvals


class Route(msgspec.Struct, frozen=True, kw_only=True):
    """A handoff's stages, and where it departs from the rules of its kind."""

    stages: tuple[Progress, ...]
    sla: Sla  # what the running deadlines count by
    on_expiry: str | None = None
    editable: tuple[str, ...] | None = None  # what all of several rules allow
    began_closed: bool = False  # its current stage began outside its working hours
    undo_window: int | None = None  # the longest of several rules
    agreed_last: tuple[str, str] | None = None  # its key, unless that stage is last in order
    bypassed: tuple[str, ...] = ()  # the teams whose stage was edited away by a team in its `also`

    @classmethod
    def of(cls, stages: Sequence[Stage], **fields: Any) -> "Route":
        return cls(stages=tuple(map(Progress, stages)), sla=stages[0].sla, **fields)

    @property
    def agreed(self) -> bool:
        return all(progress.agreed for progress in self.stages)

    @property
    def position(self) -> int:
        """Of the stage that it waits for, or once all have agreed, of the one that did so last."""
        waiting = (n for n, progress in enumerate(self.stages) if not progress.agreed)
        last = (n for n, p in enumerate(self.stages) if p.stage.key == self.agreed_last)
        return next(waiting, next(last, len(self.stages) - 1))

    @property
    def current(self) -> Progress:
        return self.stages[self.position]

    @property
    def night(self) -> Sla | None:
        """The `outside_hours` SLA, where that counts for the current stage."""
        return self.current.stage.sla.outside_hours if self.began_closed else None

    @property
    def other_teams(self) -> list[str]:
        """Those who may decide the current stage from its start, besides its own team."""
        stage = self.current.stage
        night = [self.night.team] if self.night and self.night.team not in stage.teams else []
        return [*stage.also, *night]

    def exclusions(self, stage: Stage) -> list[Exclusion]:
        shared = (rule for p in self.stages for rule in p.stage.not_by if rule.every_stage)
        return [*stage.not_by, *shared]

    def unknown_people(self, payload: dict[str, Any]) -> list[FieldError]:
        """An owed handoff's rules read a call's facts too, so the gate checks those."""
        rules = (rule for p in self.stages for rule in p.stage.not_by if not rule.owed)
        return unknown_people(rules, payload)

    def without(self, barred: Mapping[tuple[str, str], Collection[str]]) -> "Route":
        """Without the votes of those who are barred, who are listed by each stage's key."""
        stages = []
        for progress in self.stages:
            by = tuple(e for e in progress.by if e not in barred.get(progress.stage.key, ()))
            agreed = progress.agreed and (by == progress.by or len(by) >= progress.stage.approvals)
            stages.append(replace(progress, by=by, agreed=agreed))
        return replace(self, stages=tuple(stages))

    @property
    def signers(self) -> list[str]:
        return [email for progress in self.stages for email in progress.by]

    @property
    def is_staged(self) -> bool:
        """False where a single team was asked, by rules that declare no `stages`."""
        first = self.stages[0].stage
        return len(self.stages) > 1 or first.position is not None or first.joins_declared

    @property
    def ids(self) -> list[str]:
        """Two rules may use one id, which then has its rule's before it."""
        stages = [progress.stage for progress in self.stages]
        ids = [stage.id for stage in stages]
        return [s.id if ids.count(s.id) == 1 else f"{s.rule}/{s.id}" for s in stages]

    @property
    def people(self) -> list[object]:
        """Equal for two routes that wait for the same people and have the same votes."""
        stages = [
            (p.stage.teams, p.stage.sla.escalates_to, p.stage.approvals, p.by, p.agreed)
            for p in self.stages
        ]
        return [*stages, self.night and (self.night.team, self.night.escalates_to)]

    def find(self, stage: Stage) -> int | None:
        """The position of the stage that continues `stage`."""
        return _pairs([stage], [progress.stage for progress in self.stages]).get(0)

    def signed(self, position: int, by: Sequence[str], teams: Iterable[str] = ()) -> "Route":
        """`teams` are those by which the latest of them may decide it."""
        progress = self.stages[position]
        cover = tuple(sorted({*progress.cover, *teams} - {*progress.stage.teams}))
        agreed = len(by) >= progress.stage.approvals
        signed = replace(progress, by=tuple(by), agreed=agreed, cover=cover)
        return replace(self, stages=(*self.stages[:position], signed, *self.stages[position + 1 :]))

    def unsigned(self) -> "Route":
        """For a new proposal, to which every stage must agree."""
        return replace(self, stages=tuple(Progress(p.stage, kept=p.kept) for p in self.stages))

    def keeping(self, removed: Sequence[Stage]) -> "Route":
        """With stages that an edit should not have removed. `under` puts them in order."""
        return replace(self, stages=(*self.stages, *(Progress(s, kept=True) for s in removed)))

    def edited(self, required: Sequence[Stage], may_decide: Callable[[Stage], bool]) -> "Route":
        """For a proposal with other values. Only a stage's own people can remove or relax it."""
        stages = [progress.stage for progress in self.stages]
        protected = [stage for stage in stages if not may_decide(stage)]
        found = _with_kept(required, protected, _pairs(protected, required))
        return replace(self, stages=tuple(found or [Progress(self.current.stage, kept=True)]))

    def bypassing(self, before: "Route", teams: Collection[str]) -> "Route":
        """Notes the stages of other teams that an editor in these teams has removed."""
        gone = {p.stage.team for p in before.stages if self.find(p.stage) is None}
        return replace(self, bypassed=tuple(sorted({*self.bypassed, *gone.difference(teams)})))

    def under(self, required: Sequence[Stage], declared: Sequence[Stage]) -> "Route":
        """As today's spec has it. A vote survives where its stage and team are unchanged.

        `declared` is every stage that the rules could ask for, whatever the values.
        """
        today = {stage.key: stage for stage in declared}
        asked = {stage.key: position for position, stage in enumerate(required)}
        is_last = not required and len(self.stages) == 1  # one stage always remains

        def refreshed(old: Stage) -> Stage:
            new = today.get(old.key, old)
            return new.merged(old) if new.team == old.team else new

        def successor(old: Stage) -> Stage | None:
            """If it or its rule has been renamed, the most that its team can be asked for."""
            if old.key in today or is_last:
                return refreshed(old)
            of_team = [stage for stage in declared if stage.team == old.team]
            return max(of_team, key=lambda s: (s.approvals, s.key in asked), default=None)

        successors = filter(None, (successor(p.stage) for p in self.stages if p.kept))
        kept = list({stage.key: stage for stage in successors}.values())
        same = {n: asked[stage.key] for n, stage in enumerate(kept) if stage.key in asked}
        found = _with_kept(required, kept, same)
        found = found or [Progress(refreshed(self.current.stage), kept=True)]
        pairs = _pairs([p.stage for p in found], [p.stage for p in self.stages])
        for now, before in pairs.items():
            old = self.stages[before]
            agreed = old.agreed and len(old.by) >= found[now].stage.approvals
            found[now] = replace(found[now], by=old.by, agreed=agreed, cover=old.cover)
        if not self.agreed and all(progress.agreed for progress in found):
            found[-1] = replace(found[-1], agreed=False)
        return replace(self, stages=tuple(found))

    def seats_filled(
        self,
        people: Mapping[str, Collection[str]],
        barred: Mapping[tuple[str, str], Collection[str]],
    ) -> int:
        """How many of the votes still needed these people, with their teams, could give."""
        seats = [
            [
                email
                for email, teams in people.items()
                if not set(p.stage.teams).isdisjoint(teams)
                and email not in barred.get(p.stage.key, ())
            ]
            for p in self.stages
            for _ in range(p.stage.approvals - len(p.by))
        ]
        seated: dict[str, int] = {}

        def fill(seat: int, tried: set[str]) -> bool:
            """Bipartite matching: someone already seated moves, if another can take their seat."""
            for email in sorted(seats[seat], key=seated.__contains__):
                if email not in tried:
                    tried.add(email)
                    if email not in seated or fill(seated[email], tried):
                        seated[email] = seat
                        return True
            return False

        return sum(fill(seat, set()) for seat in range(len(seats)))


def _with_kept(
    required: Sequence[Stage], kept: Sequence[Stage], pairs: Mapping[int, int]
) -> list[Progress]:
    """`pairs` gives the required stage, if any, that each kept one is the same as."""
    found = list(map(Progress, required))
    for number, stage in enumerate(kept):
        if number not in pairs:
            found.append(Progress(stage, kept=True))
            continue
        asked = required[pairs[number]]
        stricter = replace(asked.merged(stage), sla=asked.sla.narrowed(stage.sla, stage.also))
        found[pairs[number]] = Progress(stricter, kept=stricter != asked)
    return sorted(found, key=lambda progress: progress.stage.order)


def _pairs(these: Sequence[Stage], those: Sequence[Stage]) -> dict[int, int]:
    """Which of `those` is the same stage as each of `these`, by position.

    It has the same team and id. A rule without `stages` gives its stage no name to compare.
    """
    pairs: dict[int, int] = {}
    for exactly in (True, False):
        for this, one in enumerate(these):
            for that, other in enumerate(those):
                same = one.id == other.id if exactly else None in (one.position, other.position)
                free = this not in pairs and that not in pairs.values()
                if same and one.team == other.team and free:
                    pairs[this] = that
    return pairs
