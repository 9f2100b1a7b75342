"""A step's result: whether it may be recorded, and which handoffs it makes the run owe.

`used` are the acceptances that the step used up, and `past` is the run as it was before the step.
"""

from collections.abc import Sequence

from handoffs.domain import jsontext
from roles_app.gate import facts as fact
from roles_app.gate import locks
from roles_app.gate.facts import Facts
from roles_app.gate.history import Acceptance, History
from roles_app.gate.rulings import Ruling, deny, listed
from roles_app.spec import Spec, Step, Trigger


class Attempt:
    """One time that a step is taken, with the facts that its check was sent."""

    def __init__(
        self, spec: Spec, step: Step, facts: Facts, used: Sequence[Acceptance], past: History
    ) -> None:
        self.spec, self.step, self.facts, self.past = spec, step, facts, past
        self.binding = [a for a in used if not locks.is_mended(spec, step, a, facts, past)]
        picks = [a.condition for a in used if a.condition in step.branches]
        self.chosen = picks[0] if picks else None

    def judge_result(self, role: str, branch: str | None, facts: Facts) -> Ruling | None:
        """A denial unless it keeps to the role's branches, and to what people approved."""
        step = self.step
        if branch is not None and step.branches.get(branch) != role:
            own = listed(name for name, owner in step.branches.items() if owner == role)
            reason = f"The role '{role}' owns no branch '{branch}' at '{step.id}'. It owns: {own}."
            return deny("branch_not_owned", reason)
        if self.chosen and branch not in (None, self.chosen):
            reason = f"A person chose the branch '{self.chosen}'. Take that one."
            return deny("branch_not_approved", reason)
        for acceptance in self.binding:
            if names := list(fact.differences(acceptance, facts)):
                return locks.not_as_approved(acceptance, names)
        return None

    def owed(self, branch: str | None, facts: Facts) -> dict[str, str]:
        """The kinds that a result makes the run owe, each with the cause."""
        own = {trigger.kind: trigger for trigger in self.step.triggers}
        # A result can show that the step should have waited for a trigger that resumes it.
        resuming = {
            t.kind: t for t in locks.guards(self.spec, self.step) if fact.mentions(t, facts)
        }
        owed = {}
        for kind, trigger in (own | resuming).items():
            said = {**facts, "branch": branch} if branch and kind in own else facts
            signed = any(kind == acceptance.kind for acceptance in self.binding)
            if not signed and (cause := self._fires(trigger, said)):
                owed[kind] = cause
        return owed

    def sure_to_owe(self) -> list[str]:
        """The kinds that the check's own facts fire, whatever the result will add."""
        fired = [t.kind for t in self.step.triggers if fact.surely_fires(t, self.facts)]
        owed = self.owed(None, {}) if fired else {}
        return [kind for kind in fired if kind in owed]

    def _fires(self, trigger: Trigger, result: Facts) -> str | None:
        """Where the check and the result disagree, either one can fire the trigger."""
        carries_on = self.step.id in (*trigger.nodes, *trigger.branches)
        own = fact.merged(self.facts, result)
        before = (
            locks.inherited(self.spec, trigger, self.step, own, self.past) if carries_on else {}
        )
        approved = map(fact.approved_facts, self.binding) if carries_on else ()
        base = fact.merged(before, *approved)
        for facts in (fact.merged(base, self.facts, result), fact.merged(base, result, self.facts)):
            # An earlier step has answered for these very values.
            read = fact.values_read(trigger, facts)
            if before and read and jsontext.same(read, fact.values_read(trigger, before)):
                continue
            value, problem = fact.evaluate(trigger, facts)
            if value is not False:
                return locks.cause_of(trigger, problem)
        return None


def owed_by_attempt(spec: Spec, step: Step, facts: Facts, history: History) -> list[str]:
    """What a denied step's facts make the run owe: by its own triggers, and by those on a band.

    So an agent that has stated a low confidence cannot get through by stating a higher one.
    """
    if step.id in history.taken and history.taken[step.id].used_acceptance:
        return []  # it may only be repeating the attempt that was accepted
    resuming = (t for t in locks.guards(spec, step) if t in step.triggers or t.tests_bands)
    accepted = {acceptance.kind for acceptance in history.unused}
    stated = fact.merged(facts)
    return [t.kind for t in resuming if t.kind not in accepted and fact.evaluate(t, stated).value]
