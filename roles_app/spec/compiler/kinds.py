"""The handoffs that a spec declares, as kinds and their triggers."""

import re
from collections.abc import Collection, Iterable

from handoffs.domain.kinds import NEEDS_INFO, Field, Outcome, Rules, humanize
from roles_app.spec.compiler.autonomy import compile_plan
from roles_app.spec.compiler.common import condition, unique
from roles_app.spec.compiler.json_schemas import standard
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.compiler.stages import compile_deciders
from roles_app.spec.findings import Findings
from roles_app.spec.model.workflow import Trigger
from roles_app.spec.notation import split_note, squeeze
from roles_app.spec.schema import handoffs as written
from roles_app.spec.schema.workflow import Role, Workflow

_ACCEPTANCES = ("approve", "accept", "done")
_REFUSAL = re.compile(r"(reject(ed)?|den(y|ied)|declined?|refused?|no)([-_.].*)?", re.IGNORECASE)
_NEGATION = re.compile(r"(don['’]?t|do not|not|never|cannot|can['’]t) ", re.IGNORECASE)


def compile_fields(nodes: Iterable[written.PayloadField]) -> tuple[Field, ...]:
    fields = []
    for node in nodes:
        name, note = split_note(node.name)
        fields.append(
            Field(
                name=name,
                label=squeeze(node.label),
                help=squeeze(node.help or node.description) or note,
                schema=standard(node.json_schema),
                optional=node.optional,
                editable=node.editable,
                display=node.display,
            )
        )
    return tuple(fields)


def branches_of(role: Role) -> dict[str, tuple[str, ...]]:
    nodes: dict[str, list[str]] = {}
    for branch in role.owned_branches:
        nodes.setdefault(branch.node_id, []).append(branch.condition_id)
    return {node: unique(conditions) for node, conditions in nodes.items()}


def compile_handoffs(doc: Workflow, book: SlaBook, found: Findings) -> list[tuple[Rules, Trigger]]:
    irreversible = {step.id for step in doc.steps if step.irreversible}
    judgment = {step.id for step in doc.steps if step.classification == "judgment"}
    compiled = []
    for role in doc.agent_roles:
        owned = branches_of(role)
        every = unique([name for names in owned.values() for name in names])
        stand_ins = {rule.handoff for rule in role.tool_authorities}
        for node in role.hitl_handoffs:
            outcomes = _outcomes(node, irreversible, stand_in=node.handoff_id in stand_ins)
            trigger = _trigger(role, node, outcomes, found)
            unclear = _unclear(node, outcomes)
            resumes = split_note(node.resume_branch or "")[0]
            rules = Rules(
                id=node.handoff_id,
                role=role.role_id,
                name=squeeze(node.name) or humanize(node.handoff_id),
                **compile_deciders(node.handoff_id, node, book, found),
                outcomes=outcomes,
                title=squeeze(node.title),
                steps=trigger.steps,
                fields=compile_fields(node.payload_to_human),
                acceptance_condition=node.acceptance_condition,
                shows=unique(node.shows),
                answers=compile_fields(node.answers),
                rationale_required=node.rationale == "required",
                conditions=() if node.outcomes else owned.get(resumes, every),
                condition_required=not node.outcomes and resumes in owned,
                judgment=not judgment.isdisjoint(trigger.steps),
                on_expiry=None if node.on_expiry in unclear else node.on_expiry,
                undo_window=node.undo_window,
                unclear_outcomes=unclear,
                has_plan=node.autonomy is not None,
                direct=not role.human,
            )
            compiled.append((rules, trigger))
    return compiled


def is_unstated(outcome: written.Outcome) -> bool:
    """Whether nothing says if it accepts. `check` refuses that; in a stored spec it accepts."""
    said = outcome.accepts is not None or outcome.resume_branch
    return not (said or outcome.id.lower() in _ACCEPTANCES or _REFUSAL.fullmatch(outcome.id))


def is_contradictory(outcome: written.Outcome) -> bool:
    """Its id or label refuses, yet it accepts. `check` refuses that; a stored spec keeps it."""
    label = squeeze(outcome.label)
    word = label if label.lower().startswith("no ") else label.partition(" ")[0]  # "No objection"
    negated = _NEGATION.match(label) or _NEGATION.match(re.sub("[-_.]", " ", outcome.id))
    refuses = _REFUSAL.fullmatch(outcome.id) or _REFUSAL.fullmatch(word) or negated
    accepts = outcome.resume_branch or outcome.id.lower() in _ACCEPTANCES
    return outcome.accepts is None and bool(accepts and refuses)


def _unclear(node: written.Handoff, outcomes: tuple[Outcome, ...]) -> tuple[str, ...]:
    """In `[approve, fraud]` both would resume the same step, and one of them surely means no."""
    branches = [outcome.branch for outcome in outcomes if outcome.accepts]
    pairs = zip(node.outcomes, outcomes, strict=False)
    return tuple(o.id for own, o in pairs if is_unstated(own) and branches.count(o.branch) > 1)


def _outcomes(
    node: written.Handoff, irreversible: Collection[str], *, stand_in: bool
) -> tuple[Outcome, ...]:
    # Where a handoff stands in for a tool, its answers are the result and it needs no branch.
    default = node.resume_branch or (node.handoff_id if stand_in else "")
    outcomes = []
    for outcome in node.outcomes or [written.Outcome(id=id) for id in ("approve", "reject")]:
        accepts = outcome.accepts
        if accepts is None:
            accepts = bool(outcome.resume_branch) or not _REFUSAL.fullmatch(outcome.id)
        branch = split_note(outcome.resume_branch or default)[0] if accepts else ""
        outcomes.append(
            Outcome(
                id=outcome.id,
                label=squeeze(outcome.label or outcome.name) or humanize(outcome.id),
                accepts=accepts,
                branch=branch or None,
                irreversible=branch in irreversible,
            )
        )
    return (*outcomes, NEEDS_INFO)


def _trigger(
    role: Role, node: written.Handoff, outcomes: tuple[Outcome, ...], found: Findings
) -> Trigger:
    when = condition(node, "trigger", found)
    always = when is not None and when.always
    gated = {o.branch for o in outcomes if o.branch and (always or o.irreversible)}
    # A step behind this gate does not set it off again: the run could never end.
    steps = node.step or [unit for unit in role.owned_units if unit not in gated]
    decided = () if node.step or always else (branch.node_id for branch in role.owned_branches)
    stand_in = None if node.resume_branch else node.handoff_id
    main, note = split_note(node.resume_branch or "")
    return Trigger(
        kind=node.handoff_id,
        role=role.role_id,
        steps=unique(steps),
        condition=when,
        mandatory=always or bool(gated),
        branches=unique([o.branch for o in outcomes if o.branch and o.branch != stand_in]),
        description=node.description,
        nodes=unique([id for id in decided if id not in gated and id not in role.owned_units]),
        autonomy=compile_plan(node.autonomy, found),
        branch_note=note,
        main_branch=main if any(o.branch == main for o in outcomes) else "",
    )
