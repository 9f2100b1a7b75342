"""Declared handoffs while time passes: who may decide, waiting, expiry and rejoining.

See docs/use/duties.md, docs/use/waiting.md, and "Handoffs" in docs/reference/spec.md. Each public
method of `Office` is an event.
"""

from dataclasses import replace

from tests.model.reference.cases import Case, accepts
from tests.model.reference.clocks import GRACE, Clock, is_open
from tests.model.reference.rules import find

MANAGER = "max"
MOST_REJECTIONS = 3
CLAIM = 30  # minutes


class Office:
    def __init__(self, spec, people):
        self.spec, self.people = spec, people  # Each person's set of teams.
        self.cases, self.away_until, self.now = {}, {}, 0

    def state(self):
        return {number: self._summary(case) for number, case in self.cases.items()}

    def _summary(self, case):
        if case.status != "pending":
            return [case.status, case.origin]
        if case.final_at is not None:
            return ["closing", case.final_at]
        return {
            "by": sorted(case.voters),
            "teams": sorted(self._teams(case)),
            "holder": case.holder,
            "due": case.clock.deadline(self.now),
            "breached": case.clock.breached,
            "question": bool(case.questions),
        }

    # Who may decide.

    def _today(self, kind):
        return find(self.spec["agent_roles"][0]["hitl_handoffs"], "handoff_id", kind)

    def _teams(self, case):
        return {self.spec["slas"][case.stages[case.stage]["sla_ref"]]["team"], *case.clock.teams}

    def _barred(self, case, stage, edit=None):
        kind, barred = self._today(case.kind["handoff_id"]), set()
        for written in kind, kind.get("stages", [kind])[stage]:
            not_by = written.get("not_by", {})
            for values in case.sent, edit or case.values:
                barred |= {values[name].split("@")[0].lower() for name in not_by.get("fields", [])}
            for other in self.cases.values():
                named = other.kind["handoff_id"] in not_by.get("deciders_of", [])
                if named and other.run == case.run and other.status not in ("expired", "cancelled"):
                    barred |= {*other.voters, *other.refusal[:1]}
        return barred

    def _may_decide(self, case, person):
        return self.people.get(person, set()) & self._teams(case) and person not in self._barred(
            case, case.stage
        )

    def _is_needed_later(self, case, person):
        """Nobody signs two stages, so the last who could sign the second may not sign the first."""
        if case.stage == len(case.stages) - 1 or not case.lacks_votes(case.stage + 1):
            return False
        following, slas = case.stage + 1, self.spec["slas"]
        sla = slas[case.stages[following]["sla_ref"]]
        teams = {sla["team"]}
        begins_now = following not in case.clocks  # A revision may bring an older clock.
        if begins_now and "outside_hours" in sla and not is_open(sla, self.now):
            teams.add(slas[sla["outside_hours"]]["team"])
        members = {name for name, own in self.people.items() if own & teams}
        return members - self._barred(case, following) - set(case.voters) == {person}

    def _may_sign(self, case, person):
        return person not in case.voters and not self._is_needed_later(case, person)

    def _may_work_on(self, case, person):
        is_free = self._holder(case) in (None, person)
        return case.is_waiting and self._may_decide(case, person) and is_free

    def _holder(self, case):
        """One who is now barred loses the claim."""
        return case.holder if self._may_decide(case, case.holder) else None

    def _may_manage(self, case, person):
        barred = any(person in self._barred(case, n) for n in range(len(case.stages)))
        return person == MANAGER and not barred

    def _give(self, case, person):
        can = person and self._may_decide(case, person) and self._may_sign(case, person)
        case.holder = person if can and self.away_until.get(person, 0) <= self.now else None
        self._keep(case)

    def _keep(self, case):
        case.held_to = max(case.clock.deadline(self.now), self.now + CLAIM)

    def _begin(self, case, stage):
        """A stage's turn comes."""
        if case.clocks:
            case.clock.stop_waiting()
        case.stage, written = stage, case.stages[stage]
        if stage not in case.clocks:
            case.clocks[stage] = Clock.start(
                self.spec["slas"], written["sla_ref"], self.now, case.sent
            )
        path = written.get("assign_to", case.kind.get("assign_to"))
        person = path and case.values[path].split("@")[0].lower()
        if case.clock.added and self.people.get(person, set()).isdisjoint(case.clock.added):
            person = None  # At night only one of the night team starts with it.
        self._give(case, person)

    def away(self, person, minutes, cover):
        if self.away_until.get(cover, 0) > self.now:
            return "refused"
        self.away_until[person] = self.now + minutes
        for case in self.cases.values():
            if case.is_waiting and case.holder == person:
                self._give(case, cover)
        return "ok"

    def back(self, person):
        self.away_until[person] = 0

    # The agent asks.

    def ask(self, number, kind, run, payload, shown, answers_questions, rejoin, revises):
        """The number of the handoff that it gets. It takes a minute, so no two are as old."""
        self.wait(1)
        same = {n: case for n, case in self._alike(kind, run).items() if case.sent == payload}
        for n, case in same.items():
            if rejoin and case.shown == shown[:2] and not case.used:
                return n
        refused = [c for c in same.values() if c.counts_as_rejected]
        if len(refused) >= MOST_REJECTIONS:
            return "refused"
        written = self._today(kind)
        has_fallback = "on_expiry" in written and revises is None
        case = Case(written, run, payload, shown[:2], answers_questions, has_fallback, payload)
        self.cases[number] = case
        if revises is not None and (old := self.cases[revises]).was_sent_back:
            sla = old.stages[old.stage]["sla_ref"]
            own = Clock.start(self.spec["slas"], sla, self.now, payload)  # For its own `due_from`.
            kept = replace(old.clock, due_by=own.due_by, late=own.late)
            case.clocks[old.stage] = replace(kept, grace=GRACE, breached=False, escalated=False)
            case.stage = old.stage
        self._begin(case, 0)
        self._ring(case)
        return number

    def _alike(self, kind, run):
        return {n: c for n, c in self.cases.items() if (c.kind["handoff_id"], c.run) == (kind, run)}

    def cancel(self, number):
        if (case := self.cases[number]).status == "pending":
            case.cut_short = case.final_at is not None  # It might have been undone.
            self._end(case, "cancelled")

    def resume(self, number):
        """The branch and the values that it may act on, or None."""
        case = self.cases[number]
        self._review(case)
        is_good, case.used = case.is_unused, case.status != "pending"
        if not is_good:
            return None
        chosen = find(case.kind["outcomes"], "id", case.outcome)
        return chosen.get("resume_branch", case.kind["resume_branch"]), case.values

    # People answer.

    def vote(self, number, person, outcome, edits):
        case = self.cases[number]
        self._review(case)
        values = case.values | edits
        if not self._may_work_on(case, person) or person in self._barred(case, case.stage, values):
            return "refused"
        if is_yes := accepts(find(case.kind["outcomes"], "id", outcome) or {"id": "no"}):
            if self._is_needed_later(case, person):
                return "refused"
            if (outcome, values) != (case.outcome, case.values):
                case.outcome, case.values, case.votes = outcome, values, []
            if person in case.voters:
                return "refused"
            case.votes.append((case.stage, person))
        else:
            case.refusal = person, outcome
        case.holder, case.has_fallback = None, False
        lacking = [n for n in range(len(case.stages)) if case.lacks_votes(n)]
        if is_yes and lacking:
            if lacking[0] != case.stage:
                self._begin(case, lacking[0])
                self._ring(case)
        elif "undo_window" in case.kind:
            case.final_at = self.now + case.kind["undo_window"]
        else:
            self._conclude(case)
        for other in self.cases.values():
            is_looked_at = other.run == case.run and self._bars_its_deciders(case)
            if is_looked_at or other.origin != "fallback":
                self._review(other)
        return "ok"

    def _bars_its_deciders(self, case):
        return any(
            case.kind["handoff_id"] in written.get("not_by", {}).get("deciders_of", [])
            for kind in self.spec["agent_roles"][0]["hitl_handoffs"]
            for written in (kind, *kind.get("stages", []))
        )

    def _conclude(self, case):
        if case.refusal:
            case.votes.append((case.stage, case.refusal[0]))
            case.outcome = case.refusal[1]
        self._end(case, "rejected" if case.refusal else "accepted", "person")

    def _end(self, case, status, origin=""):
        case.status, case.origin, case.final_at, case.holder = status, origin, None, None
        case.questions = ()
        case.clock.stop_waiting()

    def withdraw(self, number, person):
        case = self.cases[number]
        self._review(case)
        voters = case.refusal[:1] or case.voters
        if not (case.status == "pending" or case.is_unused) or person not in voters:
            return "refused"
        stage = case.stage
        if not case.refusal:
            stage = case.votes[voters.index(person)][0]
            if person == voters[0] and case.values != case.sent:
                case.values, case.votes = case.sent, []
            case.votes = [(n, name) for n, name in case.votes if n <= stage and name != person]
            stage = min(stage, case.stage)
        case.stopped, case.refusal, case.holder = True, (), self._holder(case)
        self._reopen(case, stage)
        return "ok"

    def _reopen(self, case, stage):
        if stage != case.stage:
            self._begin(case, stage)
        case.clocks = {n: clock for n, clock in case.clocks.items() if n <= stage}
        case.status, case.origin, case.final_at = "pending", "", None
        case.has_fallback, case.clock.grace = False, GRACE
        self._ring(case)

    def _review(self, case):
        """An unused acceptance is pending again if it has lost a vote, or its fallback."""
        if not (case.status == "pending" or case.is_unused):
            return
        case.holder = self._holder(case)
        good = [(n, person) for n, person in case.votes if person not in self._barred(case, n)]
        is_lost = case.origin == "fallback" and (not case.has_fallback or self._was_stopped(case))
        if good == case.votes and not is_lost:
            return
        case.votes = good
        stage = next(n for n in range(len(case.stages)) if case.lacks_votes(n))
        if case.is_unused:
            case.status, case.origin, case.clocks, case.has_fallback = "pending", "", {}, False
            self._begin(case, stage)
            self._ring(case)
            return
        case.final_at = case.final_at if case.refusal else None
        if stage != case.stage:  # The running deadline stays.
            sla = self.spec["slas"][case.stages[stage]["sla_ref"]]
            added = case.clock.added if "outside_hours" in sla else ()
            sla = case.clock.sla | {"escalate": [] if added else sla.get("escalate", [])}
            case.clocks = {stage: replace(case.clock, sla=sla, added=added, escalated=False)}
            case.stage, case.holder = stage, None
        self._ring(case)

    # People wait.

    def question(self, number, person):
        case = self.cases[number]
        if not (self._may_work_on(case, person) and case.answers_questions):
            return "refused"
        case.has_fallback, case.stopped = False, True
        case.questions, case.clock.asked = (*case.questions, person), True
        if self._may_sign(case, person):
            case.holder = person
            self._keep(case)
        return "ok"

    def answer(self, number):
        case = self.cases[number]
        asker, *case.questions = case.questions
        case.clock.asked &= bool(case.questions)
        if case.holder == asker:
            self._keep(case)

    def hold(self, number, person, minutes):
        case = self.cases[number]
        allowed = self._may_work_on(case, person) or self._may_manage(case, person)
        if not (allowed and case.is_waiting and case.clock.can_stand):
            return "refused"
        if case.clock.held_until > self.now:
            return "refused"
        case.clock.held_until, case.has_fallback, case.stopped = self.now + minutes, False, True
        case.holder = self._holder(case)
        return "ok"

    def end_hold(self, number):
        case = self.cases[number]
        if case.is_waiting and self._may_manage(case, MANAGER):
            case.clock.held_until, case.holder = 0, self._holder(case)

    def extend(self, number, person, minutes):
        case = self.cases[number]
        if not (case.is_waiting and self._may_manage(case, person)):
            return "refused"
        case.clock.extended += minutes
        case.holder = self._holder(case)
        return "ok"

    def wait(self, minutes):
        for _ in range(minutes):
            self.now += 1
            for case in self.cases.values():
                stands = case.clock.stands(self.now - 1)
                for clock in case.clocks.values():
                    clock.tick(self.now - 1, stands)
                if case.final_at == self.now:
                    self._conclude(case)
                if case.held_to <= self.now:
                    case.holder = None
                self._ring(case)

    def _ring(self, case):
        if case.is_waiting and case.clock.ring():
            if case.has_fallback and not self._was_stopped(case):
                case.outcome = case.kind["on_expiry"]
                self._end(case, "accepted", "fallback")
            else:
                self._end(case, "expired")

    def _was_stopped(self, case):
        """See "Asking again"."""

        def is_same_case(other):
            handlers = {each.sent["handler"].strip().lower() for each in (case, other)}
            hearings = {each.sent["hearing"] for each in (case, other)} - {None}
            return len(handlers) == 1 and len(hearings) <= 1

        return any(
            other.was_sent_back
            or "needs-info" in other.refusal
            or (is_same_case(other) and (other.refusal or other.cut_short))
            or (other.sent == case.sent and other.stopped and other.origin != "person")
            for other in self._alike(case.kind["handoff_id"], case.run).values()
        )

    def apply(self, spec):
        """A version that differs in its fallbacks and its `not_by`."""
        before, self.spec = self.spec["agent_roles"][0]["hitl_handoffs"], spec
        for case in self.cases.values():
            if case.origin == "fallback" and self._today(case.kind["handoff_id"]) in before:
                continue
            if "on_expiry" not in self._today(case.kind["handoff_id"]):
                case.has_fallback = False
            self._review(case)
