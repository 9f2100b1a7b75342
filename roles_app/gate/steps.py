"""Steps: whose they are, their order, the handoffs that a run owes, and the gates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from handoffs.domain import jsontext, paths
from handoffs.domain.payloads import suggestion
from roles_app.gate.history import EndedHandoff, History
from roles_app.gate.requests import StepRequest
from roles_app.gate.rulings import ALLOW, Ruling, deny, listed
from roles_app.spec import Role, Spec, Step

INVENTED = "invented_step"


def judge_step(spec: Spec, role: Role, request: StepRequest, history: History) -> Ruling:
    step = spec.steps.get(request.step)
    if step is None:
        own = _own_steps(spec, role)
        hint = suggestion(request.step, own)
        reason = (
            f"'{request.step}' is not a step of this workflow, so do not take it. It has been "
            f"reported as an anomaly, and only a new version of the spec can allow it.{hint}"
        )
        return deny(INVENTED, reason)
    if step.kind:
        reason = (
            f"'{step.id}' is a person's step, so do not take it. "
            f"Open a handoff of the kind '{step.kind.id}' with what you have prepared."
        )
        return deny("human_step", reason)
    if role.id not in step.recorders and not _resumed(spec, step, role, history):
        whose = f"belongs to the role '{step.owner}'" if step.owner else "belongs to no role"
        if not step.owner and step.resumed_by:
            whose = f"is open only to whoever resumed the handoff {listed(step.resumed_by)}"
        own_steps = listed(_own_steps(spec, role))
        return deny("not_owner", f"The step '{step.id}' {whose}. Your steps: {own_steps}.")
    return judge_gates(spec, step, request.facts, history)


def _own_steps(spec: Spec, role: Role) -> list[str]:
    claimed = (spec.steps.get(id) for id in dict.fromkeys((*role.units, *role.branches)))
    return [step.id for step in claimed if step and role.id in step.recorders]


def _resumed(spec: Spec, step: Step, role: Role, history: History) -> bool:
    kinds = [kind for kind in step.resumed_by if spec.triggers[kind].role == role.id]
    return step.ownership == "unowned" and any(
        answer.resumed and answer.branch == step.id and answer.kind in kinds
        for answer in history.answers
    )


def judge_gates(spec: Spec, step: Step, facts: Mapping[str, Any], history: History) -> Ruling:
    """Whether a step may be taken now, by its owner or by a person."""
    ruling = _shut(spec, step, history) or _gate(spec, step, facts, history)
    waiting = [id for id in history.unreported(spec) if id != step.id]
    if ruling.verdict == ALLOW and waiting:
        warning = f"The run cannot be completed until you report the result of {listed(waiting)}."
        return ruling.with_(warnings=(warning,))
    return ruling


def _shut(spec: Spec, step: Step, history: History) -> Ruling | None:
    for debt in history.debts(spec):
        trigger = spec.triggers[debt.kind]
        if step.id in trigger.branches or _follows(spec, step.id, debt.step, trigger.branches):
            reason = (
                f"The step '{step.id}' is shut: after '{debt.step}' this run owes the handoff "
                f"'{debt.kind}', which the role '{trigger.role}' opens. It must be accepted first."
            )
            return deny("handoff_owed", reason)
    for id, triggers in history.unreported(spec).items():
        # With no declared order, only what a trigger guards or what cannot be undone has to wait.
        guarded = id != step.id and any(step.id in trigger.branches for trigger in triggers)
        waits = step.irreversible or spec.steps[id].next
        if guarded or (waits and _follows(spec, step.id, id, ())):
            reason = (
                f"The step '{step.id}' comes after '{id}', which has reported no result. "
                f"Report it to /steps/{history.taken[id].id}/result first."
            )
            return deny("result_missing", reason)
    if not _in_order(spec, step, history):
        return deny("out_of_order", f"The step '{step.id}' comes after: {listed(step.previous)}.")
    return None


def _follows(spec: Spec, step: str, earlier: str, branches: Sequence[str]) -> bool:
    """Where the spec gives no order, every other step comes after. A step may be done again."""
    if step == earlier:
        return False
    if earlier not in spec.steps or not spec.steps[earlier].next:
        return True
    return any(step in spec.steps_after(id) for id in (earlier, *branches) if id in spec.steps)


def _in_order(spec: Spec, step: Step, history: History) -> bool:
    if not step.previous or any(id in history.taken for id in step.previous):
        return True
    # A handoff may resume a step that is not next, once the step that it is about was taken.
    for answer in history.answers:
        trigger = spec.triggers.get(answer.kind)
        if trigger and answer.branch == step.id and history.taken.keys() & trigger.steps:
            return True
    # A loop that nothing leads into begins at the step that is listed first.
    before, waiting = set(), list(step.previous)
    while waiting:
        if (id := waiting.pop()) not in before:
            before.add(id)
            waiting += spec.steps[id].previous
    first = next(id for id in spec.steps if id in before)
    return first == step.id and before <= spec.steps_after(step.id)


def _gate(spec: Spec, step: Step, facts: Mapping[str, Any], history: History) -> Ruling:
    """A gate is mandatory, or stands because its trigger fired.

    Where several triggers fired, their handoffs sign for the same act, and it uses up one of each.
    """
    unowned = step.ownership == "unowned"
    # A step that is done again sets its trigger off afresh, so its facts may have been mended.
    rechecked = () if step.gated else [trigger.kind for trigger in step.triggers]
    unused = [
        answer
        for answer in history.answers
        if answer.branch == step.id and not answer.spent and not (answer.by_fallback and step.gated)
    ]

    def best(answers: Iterable[EndedHandoff]) -> EndedHandoff | None:
        fitting = (a for a in answers if a.kind in rechecked or not any(_differences(a, facts)))
        # A route that a person picked outranks an acceptance that leaves the choice open.
        return min(
            fitting,
            key=lambda a: (a.condition not in step.branches, unowned and not a.resumed),
            default=None,
        )

    standing = history.standing_before(spec, step)
    for kind in _still_firing(spec, step, facts, history):
        standing.setdefault(kind, True)
    signatures = {
        kind: ([a for a in unused if a.kind == kind], due) for kind, due in standing.items()
    }
    if missing := [kind for kind, (own, due) in signatures.items() if due and not own]:
        return _gate_shut(step, history, " and ".join(f"'{kind}'" for kind in missing))
    used = []
    for own, _ in signatures.values():
        if answer := best(own):
            used.append(answer)
        elif own:
            return _not_as_approved(own[-1], facts)
    if not any(answer.resumed or not unowned for answer in used):
        usable = [answer for answer in unused if answer.resumed or not unowned]
        if answer := best(usable):
            used = [other for other in used if other.kind != answer.kind] + [answer]
        elif not (step.gated or unowned):
            return Ruling(ALLOW, "allowed", f"Take the step '{step.id}'.")
        elif usable:
            return _not_as_approved(usable[-1], facts)
        else:
            return _gate_shut(step, history, listed(step.gates or step.resumed_by))
    *others, answer = sorted(used, key=lambda a: (a.condition in step.branches, a.opened_at))
    reason = f"Take the step '{step.id}'."
    if answer.condition in step.branches:
        reason += f" A person chose the branch '{answer.condition}'."
    other_gates = [other.id for other in others] or None
    return Ruling(ALLOW, "gate_opened", reason, gate=answer.id, other_gates=other_gates)


def _still_firing(
    spec: Spec, step: Step, facts: Mapping[str, Any], history: History
) -> Iterator[str]:
    """Kinds that fired on an earlier result, and that this step's own facts would set off.

    A later result that fired nothing may be about another case, which says nothing of this one.
    """
    for firing in history.firings:
        if firing.kind not in step.resumed_by or firing.step == step.id:
            continue
        trigger = spec.triggers[firing.kind]
        if (condition := trigger.condition) is None:
            continue
        read = {name.removeprefix("facts.").partition(".")[0] for name in condition.names}
        if read & facts.keys() and condition.evaluate(_values(facts, trigger.role)).value:
            yield firing.kind


def _values(facts: Mapping[str, Any], role: str) -> dict[str, Any]:
    return {**facts, "facts": facts, "role": role}


def _gate_shut(step: Step, history: History, kinds: str) -> Ruling:
    used = any(answer.branch == step.id and answer.spent for answer in history.answers)
    reason = (
        f"The step '{step.id}' is behind a gate: each time, it needs an accepted handoff "
        f"({kinds}) in this run that resumes it."
    )
    return deny("gate_shut", reason + (" The earlier acceptance is used up." if used else ""))


def _not_as_approved(answer: EndedHandoff, facts: Mapping[str, Any]) -> Ruling:
    reason = (
        f"These facts differ from what was approved in '{answer.kind}': "
        f"{listed(_differences(answer, facts))}. "
        "Use the values that the resume gave you, edits included, or ask again."
    )
    return deny("not_as_approved", reason)


def _differences(answer: EndedHandoff, facts: Mapping[str, Any]) -> Iterator[str]:
    for path, approved in answer.values.items():
        name = ".".join(path)
        for fact in (paths.get(facts, path), facts.get(name, paths.MISSING)):
            if fact is not paths.MISSING and not jsontext.same(fact, approved):
                yield name


def judge_branch(step: Step, role: str, branch: str | None, chosen: str | None) -> Ruling | None:
    """A denial unless the result names a branch of the role's, and the one that a person chose."""
    if branch is not None and step.branches.get(branch) != role:
        own = listed(name for name, owner in step.branches.items() if owner == role)
        reason = f"The role '{role}' owns no branch '{branch}' at '{step.id}'. It owns: {own}."
        return deny("branch_not_owned", reason)
    if chosen in step.branches and branch not in (None, chosen):
        return deny("branch_not_approved", f"A person chose the branch '{chosen}'. Take that one.")
    return None


def fired(step: Step, role: str, facts: Mapping[str, Any], branch: str | None) -> dict[str, str]:
    """The kinds that a result makes the run owe, each with the cause."""
    values = _values(facts, role) | ({"branch": branch} if branch else {})
    owed = {}
    for trigger in step.triggers:
        if (condition := trigger.condition) is None:
            continue
        value, problem = condition.evaluate(values)
        if value is None:
            owed[trigger.kind] = f"`{condition}` cannot be evaluated: {problem}"
        elif value:
            owed[trigger.kind] = "it is always needed" if condition.always else f"`{condition}`"
    return owed
