"""Locked steps: which acceptances a step needs, and which it uses up.

Each time that a step is taken, every trigger that resumes it is evaluated again. It sees the facts
of the steps that led here, then the approved values, then the step's own facts. Unless it is false,
the step needs an unused acceptance of that handoff, for the same values.
"""

from collections.abc import Sequence
from typing import Any

from handoffs.domain import paths
from handoffs.domain.paths import MISSING, Path
from roles_app.gate import facts as fact
from roles_app.gate.facts import Facts
from roles_app.gate.history import Acceptance, History
from roles_app.gate.rulings import ALLOW, Ruling, deny, listed
from roles_app.gate.stages import condition_of
from roles_app.spec import Spec, Step, Trigger

GATE_SHUT = "gate_shut"
NOT_AS_APPROVED = "not_as_approved"


def guards(spec: Spec, step: Step) -> list[Trigger]:
    """The triggers that resume a step, and that a machine can evaluate."""
    resuming = (spec.triggers[kind] for kind in step.resumed_by)
    return [trigger for trigger in resuming if trigger.condition and trigger.condition.checked]


def inherited(
    spec: Spec, trigger: Trigger, step: Step, facts: Facts, history: History
) -> dict[str, Any]:
    """The facts on which the trigger was evaluated since the step was last taken.

    So one assessment covers one pass through the step, and a second pass must bring its own facts.
    So must a step whose `facts` name another case than the one that was assessed.
    """
    sources = (history.taken[id] for id in history.taken_since(trigger.sources, step.id))
    assessed = fact.merged(*(taken.facts for taken in sources if taken.finished))
    return {} if fact.is_other_case(fact.case_fields(spec, trigger), assessed, facts) else assessed


def is_mended(spec: Spec, step: Step, acceptance: Acceptance, facts: Facts, past: History) -> bool:
    """Whether a step that fired the trigger itself is done again, on facts that were put right.

    Those need not equal what the reviewer saw, because the trigger is evaluated on its new result.
    """
    trigger, last = spec.triggers.get(acceptance.kind), past.taken.get(step.id)
    if trigger is None or last is None or step.gated or acceptance.edited:
        return False
    redone = step.id in trigger.steps and trigger.kind in last.owes
    return redone and fact.evaluate(trigger, fact.merged(facts)).value is not True


def judge_lock(spec: Spec, step: Step, facts: Facts, history: History) -> Ruling:
    """Takes one acceptance at a time, since its approved values may fire another trigger."""
    unowned = step.ownership == "unowned"
    unused = [a for a in history.unused if not (a.by_fallback and step.gated)]
    used: list[Acceptance] = []
    known = fact.merged(facts)
    in_doubt: Ruling | None = None
    while True:
        left = [kind for kind in step.resumed_by if all(kind != a.kind for a in used)]
        due = {
            trigger.kind: cause
            for trigger in guards(spec, step)
            if trigger.kind in left and (cause := _cause(spec, step, trigger, known, history))
        }
        if due:
            offered = [a for a in unused if a.kind in due]
        elif any(a.resumed or not unowned for a in used):
            return in_doubt or _opened(step, used)
        else:
            # Even a step that needs none uses up an acceptance that fits it.
            offered = [a for a in unused if a.kind in left and (a.resumed or not unowned)]
        mended = [a for a in offered if is_mended(spec, step, a, facts, history)]
        fitting = [a for a in offered if a in mended or not _misfits(a, facts, known)]
        if not fitting:
            if due or step.gated or unowned:
                refusal = _refusal(step, due, offered, facts, known, history)
                return refusal.with_(tried=tuple(acceptance.id for acceptance in used))
            return Ruling(ALLOW, "allowed", f"Take the step '{step.id}'.")
        # A route that a person picked outranks an acceptance that leaves the choice open.
        used.append(min(fitting, key=lambda a: (not _picks(a, step), unowned and not a.resumed)))
        if used[-1] not in mended:
            known = fact.merged(fact.approved_facts(used[-1]), known)
            in_doubt = in_doubt or _left_in_doubt(spec, step, used, facts, history, due=bool(due))


def _left_in_doubt(
    spec: Spec, step: Step, used: Sequence[Acceptance], facts: Facts, history: History, *, due: bool
) -> Ruling | None:
    """An agent that assessed one value and had another approved must say which it will use.

    Where no acceptance is due, only which case it is can matter. A person acts on what they are
    sent, so their step must have each value that the reviewer could edit.
    """
    trigger = spec.triggers[used[-1].kind]
    assessed = inherited(spec, trigger, step, fact.merged(facts), history)
    fields = deciding_fields(spec, trigger) if due else fact.case_fields(spec, trigger)
    names = list(fact.changes_left_out(used[-1], fields, assessed, facts))
    if step.kind:
        approved = fact.named(_editable_fields(spec, trigger), fact.approved_facts(used[-1]))
        lacking = (".".join(p) for p in approved if not fact.values_at(fact.merged(facts), p))
        names = sorted({*names, *lacking})
    if names:
        return not_as_approved(used[-1], names).with_(tried=tuple(a.id for a in used))
    return None


def deciding_fields(spec: Spec, trigger: Trigger) -> list[Path]:
    """Those that say which case it is, whether people must agree, and which people."""
    read, routed_by = fact.paths_read(trigger), routing_fields(spec, trigger)
    return [*read, *fact.case_fields(spec, trigger), *routed_by]


def routing_fields(spec: Spec, trigger: Trigger) -> list[Path]:
    """Those that its handoff's stages read."""
    kind = spec.declared_kind(trigger.kind)
    routes = filter(None, map(condition_of, kind.stages if kind else ()))
    return [paths.split(name) for route in routes for name in route.names]


def _cause(spec: Spec, step: Step, trigger: Trigger, known: Facts, history: History) -> str | None:
    """Why the step needs the trigger's handoff on this pass, if it does."""
    if not (_on_route(spec, step, trigger, history) or fact.mentions(trigger, known)):
        return None
    facts = fact.merged(inherited(spec, trigger, step, known, history), known)
    value, problem = fact.evaluate(trigger, facts)
    if value is True:
        return cause_of(trigger)
    for id in (step.id, *trigger.sources):
        if id in history.taken and trigger.kind in history.taken[id].owes:
            return f"`{trigger.condition}` fired at '{id}'"
        if id in history.taken and id != step.id and history.lacks_result(id, trigger):
            return f"'{id}' has reported no result"
    if trigger.kind in history.fired_for_case:
        return f"`{trigger.condition}` fired when this case was last assessed"
    if value is False or _left_to_result(spec, step, trigger, facts, history):
        return None
    return f"{cause_of(trigger, problem)}. Send the facts that it reads with this step"


def cause_of(trigger: Trigger, problem: str = "") -> str:
    if problem:
        return f"`{trigger.condition}` cannot be evaluated: {problem}"
    always = trigger.condition is not None and trigger.condition.always
    return "it is always needed" if always else f"`{trigger.condition}`"


def _left_to_result(
    spec: Spec, step: Step, trigger: Trigger, facts: Facts, history: History
) -> bool:
    """A decision node, or a trigger's first step, finds the facts out. Its result is evaluated."""
    finds_them = step.id in (*trigger.steps[:1], *trigger.nodes)
    asked = any(acceptance.kind == trigger.kind for acceptance in history.unused)
    missing = any(value is MISSING for value in fact.values_read(trigger, facts))
    return finds_them and missing and not asked and not _reads_an_input(spec, trigger)


def _reads_an_input(spec: Spec, trigger: Trigger) -> bool:
    """A value that a reviewer may edit is one that the step acts on, and not one that it finds."""
    editable = _editable_fields(spec, trigger)
    return any(read[: len(own)] == own for read in fact.paths_read(trigger) for own in editable)


def _editable_fields(spec: Spec, trigger: Trigger) -> list[Path]:
    kind = spec.kind(trigger.role, trigger.kind)
    return [paths.split(field.name) for field in kind.fields if field.editable] if kind else []


def _on_route(spec: Spec, step: Step, trigger: Trigger, history: History) -> bool:
    """False where the trigger is about another way to this step than the one that the run took."""
    sources = [id for id in trigger.sources if id != step.id and id in spec.steps]
    visited = any(id in history.taken for id in sources)
    between = spec.steps_after(*sources, stop_at=step.id)
    if step.id not in between:
        # With no declared order, only a role with a trigger of its own here can skip another's.
        own = any(other.role in step.recorders for other in guards(spec, step))
        return visited or trigger.role in step.recorders or not own
    if history.taken_since(trigger.sources, step.id):
        return True
    arrivals = history.taken_since(step.previous, step.id)
    return visited and between.issuperset(arrivals)


def _picks(acceptance: Acceptance, step: Step) -> bool:
    return acceptance.condition in step.branches


def _misfits(acceptance: Acceptance, facts: Facts, known: Facts) -> list[str]:
    """`known` adds the values of other acceptances, since all must sign for the same act."""
    return [
        *fact.differences(acceptance, facts),
        *fact.differences(acceptance, known),
        *fact.edits_left_out(acceptance, facts),
    ]


def _opened(step: Step, used: Sequence[Acceptance]) -> Ruling:
    *others, main = sorted(used, key=lambda a: (_picks(a, step), a.id))
    reason = f"Take the step '{step.id}'."
    if _picks(main, step):
        reason += f" A person chose the branch '{main.condition}'."
    other_gates = [other.id for other in others] or None
    return Ruling(ALLOW, "gate_opened", reason, gate=main.id, other_gates=other_gates)


def _refusal(
    step: Step,
    due: dict[str, str],
    offered: Sequence[Acceptance],
    facts: Facts,
    known: Facts,
    history: History,
) -> Ruling:
    missing = {kind: why for kind, why in due.items() if all(kind != a.kind for a in offered)}
    if offered and not missing:
        return not_as_approved(offered[-1], _misfits(offered[-1], facts, known))
    needs = " ".join(f"Open the handoff '{kind}': {why}." for kind, why in missing.items())
    needs = needs or f"Open and resume one of: {listed(step.gates or step.resumed_by)}."
    reason = f"The step '{step.id}' is locked: each time, it needs an accepted handoff. {needs}"
    if step.id in history.taken and history.taken[step.id].used_acceptance:
        reason += " The earlier acceptance is used up."
    return deny(GATE_SHUT, reason)


def not_as_approved(acceptance: Acceptance, names: Sequence[str]) -> Ruling:
    reason = (
        f"These facts are not as they were approved in '{acceptance.kind}': {listed(names)}. "
        "Send the values that the resume gave you, every edited one included, or ask again."
    )
    return deny(NOT_AS_APPROVED, reason)
