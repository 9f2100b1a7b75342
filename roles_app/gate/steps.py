"""The check of a step. The first of these that objects gives the answer:

1. Is it a step of the spec, and this role's?
2. Does the run owe a handoff, or a result, that comes before it?
3. Is it in its declared order?
4. Is it locked? See `locks`.

What its result makes the run owe is in `results`.
"""

from collections.abc import Iterable, Sequence

from handoffs.domain.payloads import suggestion
from roles_app.gate.history import Firing, History
from roles_app.gate.locks import guards, judge_lock
from roles_app.gate.requests import StepRequest
from roles_app.gate.rulings import ALLOW, Ruling, deny, listed
from roles_app.spec import Role, Spec, Step

INVENTED = "invented_step"
NOT_OWNER = "not_owner"
HUMAN_STEP = "human_step"


def judge_step(spec: Spec, role: Role, request: StepRequest, history: History) -> Ruling:
    step = spec.steps.get(request.step)
    if step is None:
        hint = suggestion(request.step, _own_steps(spec, role))
        reason = (
            f"'{request.step}' is not a step of this workflow, so do not take it. It has been "
            f"reported as an anomaly, and only a new version of the spec can allow it.{hint}"
        )
        return deny(INVENTED, reason)
    return _not_its_own(spec, role, step, history) or judge_turn(spec, step, request, history)


def judge_turn(spec: Spec, step: Step, request: StepRequest, history: History) -> Ruling:
    """Whether a step may be taken now, by its owner or by a person."""
    ruling = (
        _needs_run_id(spec, step, request)
        or _handoff_owed(spec, step, history.debts(spec), history)
        or _result_missing(spec, step, history)
        or _out_of_order(spec, step, history)
        or judge_lock(spec, step, request.facts, history)
    )
    if ruling.verdict == ALLOW:  # last, since a lock's denial records what the step's facts fired
        ruling = _handoff_owed(spec, step, history.unanswered, history) or ruling
    waiting = [id for id in history.unreported(spec) if id != step.id]
    if ruling.verdict == ALLOW and waiting:
        warning = f"The run cannot be completed until you report the result of {listed(waiting)}."
        return ruling.with_(warnings=(warning,))
    return ruling


def _not_its_own(spec: Spec, role: Role, step: Step, history: History) -> Ruling | None:
    if step.kind:
        reason = (
            f"'{step.id}' is a person's step, so do not take it. "
            f"Open a handoff of the kind '{step.kind.id}' with what you have prepared."
        )
        return deny(HUMAN_STEP, reason)
    if role.id in step.recorders:
        return None
    whose = f"belongs to the role '{step.owner}'" if step.owner else "belongs to no role"
    if step.ownership == "unowned" and step.resumed_by:
        kinds = [kind for kind in step.resumed_by if kind in role.handoffs]
        resumed = any(a.resumed and a.kind in kinds for a in history.unused)
        if resumed or (kinds and step.id in history.taken):  # the lock then says that it is used up
            return None
        whose = f"is open only to whoever resumed the handoff {listed(step.resumed_by)}"
    own = listed(_own_steps(spec, role))
    return deny(NOT_OWNER, f"The step '{step.id}' {whose}. Your steps: {own}.")


def _own_steps(spec: Spec, role: Role) -> list[str]:
    claimed = (spec.steps.get(id) for id in dict.fromkeys((*role.units, *role.branches)))
    return [step.id for step in claimed if step and role.id in step.recorders]


def _needs_run_id(spec: Spec, step: Step, request: StepRequest) -> Ruling | None:
    """In a fresh run nothing is owed, so leaving the run out would get past every trigger."""
    if request.run_id:
        return None
    raising = (other for other in spec.steps.values() if other.triggers)
    waits = any(_follows(spec, step.id, other.id) for other in raising)
    if waits or step.previous or step.gated or guards(spec, step):
        reason = f"The step '{step.id}' depends on what its run has done. Send the `run_id`."
        return deny("run_id_required", reason)
    return None


def _handoff_owed(
    spec: Spec, step: Step, debts: Iterable[Firing], history: History
) -> Ruling | None:
    for debt in debts:
        trigger = spec.triggers[debt.kind]
        if step.id in trigger.branches or _follows(spec, step.id, debt.step, trigger.branches):
            after = f"after '{debt.step}' " if debt.step in history.taken else ""
            reason = (
                f"The step '{step.id}' is shut: {after}this run owes the handoff "
                f"'{debt.kind}', which the role '{trigger.role}' opens. It must be accepted first."
            )
            return deny("handoff_owed", reason)
    return None


def _result_missing(spec: Spec, step: Step, history: History) -> Ruling | None:
    for id, triggers in history.unreported(spec).items():
        # With no declared order, only what a trigger guards or what cannot be undone has to wait.
        guarded = id != step.id and any(step.id in trigger.branches for trigger in triggers)
        waits = step.irreversible or spec.steps[id].next
        if guarded or (waits and _follows(spec, step.id, id)):
            reason = (
                f"The step '{step.id}' comes after '{id}', which has reported no result. "
                f"Report it to /steps/{history.taken[id].id}/result first."
            )
            return deny("result_missing", reason)
    return None


def _follows(spec: Spec, step: str, earlier: str, branches: Sequence[str] = ()) -> bool:
    """Where the spec gives no order, every other step comes after. A step may be done again."""
    if step == earlier:
        return False
    if earlier not in spec.steps or not spec.steps[earlier].next:
        return True
    return step in spec.steps_after(*(id for id in (earlier, *branches) if id in spec.steps))


def _out_of_order(spec: Spec, step: Step, history: History) -> Ruling | None:
    if not step.previous or any(id in history.taken for id in (step.id, *step.previous)):
        return None
    # A handoff may resume a step that is not next, once the step that it is about was taken.
    resuming = (spec.triggers[a.kind] for a in history.unused if a.kind in step.resumed_by)
    if any(history.taken.keys() & trigger.sources for trigger in resuming):
        return None
    if _begins_a_loop(spec, step):
        return None
    return deny("out_of_order", f"The step '{step.id}' comes after: {listed(step.previous)}.")


def _begins_a_loop(spec: Spec, step: Step) -> bool:
    """A loop that nothing leads into begins at the step that is listed first."""
    before, waiting = set(), list(step.previous)
    while waiting:
        if (id := waiting.pop()) not in before:
            before.add(id)
            waiting += spec.steps[id].previous
    first = next(id for id in spec.steps if id in before)
    return first == step.id and before <= spec.steps_after(step.id)
