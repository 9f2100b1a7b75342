"""The kinds that a spec implies: wherever the gate needs a person, it opens one of these."""

from typing import Any

from handoffs.domain.kinds import NEEDS_INFO, Field, Outcome, Rules, humanize
from handoffs.domain.slas import Sla
from roles_app.spec.compiler.autonomy import compile_grants
from roles_app.spec.notation import is_glob, squeeze
from roles_app.spec.schema.workflow import ToolAuthority

RESERVED_IDS = ("anomaly", "finding", "delegation")
ANY_TOOL = "tool:*"

_REJECT = Outcome(id="reject", label="Reject", accepts=False)
_DISMISS = Outcome(id="dismiss", label="Dismiss", accepts=False)


def _approval(branch: str, *, irreversible: bool = False) -> tuple[Outcome, ...]:
    approve = Outcome(id="approve", label="Approve", branch=branch, irreversible=irreversible)
    return approve, _REJECT, NEEDS_INFO


def tool_kind(role: str, node: ToolAuthority, *, irreversible: bool, **deciders: Any) -> Rules:
    id = f"tool:{node.tool_id}"
    plain = "Tool call" if node.tool_id == "*" else f"Tool call matching {node.tool_id}"
    return Rules(
        id=id,
        role=role,
        name=squeeze(node.name) or (plain if is_glob(node.tool_id) else humanize(node.tool_id)),
        **deciders,
        outcomes=_approval(id, irreversible=irreversible),
        title=squeeze(node.title),
        any_payload=True,
        editable=node.editable,
        shows=tuple(dict.fromkeys(node.shows)),
        undo_window=node.undo_window,
        acceptance_condition=node.scope_constraint,
        has_plan=node.autonomy is not None,
        grants=compile_grants(node.grants),
        hook="tool",
        direct=False,
    )


def confirmation_kind(role: str, sla: Sla) -> Rules:
    return Rules(
        id=ANY_TOOL,
        role=role,
        name="Confirm a tool call",
        sla=sla,
        outcomes=_approval(ANY_TOOL),
        any_payload=True,
        hook="tool",
        direct=False,
    )


def step_kind(step: str, name: str, description: str, sla: Sla, *, irreversible: bool) -> Rules:
    return Rules(
        id=f"step:{step}",
        role="",
        name=name,
        sla=sla,
        outcomes=(
            Outcome(id="done", label="Done", branch=step, irreversible=irreversible),
            Outcome(id="not-done", label="Not done", accepts=False),
            NEEDS_INFO,
        ),
        steps=(step,),
        any_payload=True,
        acceptance_condition=description,
        hook="step",
    )


def delegation_kind(role: str, sla: Sla) -> Rules:
    return Rules(
        id="delegation",
        role=role,
        name="Approve a delegation",
        sla=sla,
        outcomes=_approval("delegation"),
        title="Delegate {task} to {to}",
        fields=(Field(name="to", label="To role"), Field(name="task")),
        any_payload=True,
        hook="delegation",
        direct=False,
    )


def anomaly_kind(sla: Sla) -> Rules:
    review = Outcome(id="acknowledge", label="Take up for review", branch="anomaly")
    return Rules(
        id="anomaly",
        role="",
        name="Step outside the spec",
        sla=sla,
        outcomes=(review, _DISMISS, NEEDS_INFO),
        title="An agent tried the unknown step {step}",
        fields=(Field(name="step"),),
        any_payload=True,
        acceptance_condition=(
            "Decide whether this step belongs in the workflow. Whatever you choose, it stays "
            "denied until a new version of the spec has it."
        ),
        hook="anomaly",
        direct=False,
    )


def finding_kind(sla: Sla) -> Rules:
    return Rules(
        id="finding",
        role="",
        name="Finding from an agent",
        sla=sla,
        outcomes=(
            Outcome(id="acknowledge", label="Acknowledge", branch="finding"),
            _DISMISS,
            NEEDS_INFO,
        ),
        title="{title}",
        fields=(Field(name="title"),),
        any_payload=True,
        hook="finding",
        direct=False,
    )
