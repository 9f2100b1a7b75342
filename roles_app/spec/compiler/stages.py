"""Who must agree to a kind: its `stages`, or else its own SLA and quorum."""

from typing import Any

from handoffs.domain.exclusions import Exclusion
from handoffs.domain.stages import Stage
from roles_app.spec.compiler.common import condition, unique
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.findings import Findings
from roles_app.spec.notation import squeeze
from roles_app.spec.schema.handoffs import Handoff, NotBy
from roles_app.spec.schema.workflow import ToolAuthority


def compile_deciders(
    kind: str, node: Handoff | ToolAuthority, book: SlaBook, found: Findings
) -> dict[str, Any]:
    """The fields of its rules that say who decides."""
    not_by = _exclusions(node.not_by, every_stage=True)
    if not node.stages:
        return {
            "sla": book.resolve(node),
            "approvals": node.approvals,
            "not_by": not_by,
            "assign_to": node.assign_to,
        }
    stages = []
    for position, stage in enumerate(node.stages):
        sla, when = book.resolve(stage), condition(stage, "when", found)
        also = [book.team(name, stage.line("also", row)) for row, name in enumerate(stage.also)]
        stages.append(
            Stage(
                id=stage.id,
                name=squeeze(stage.name),
                sla=sla,
                approvals=stage.approvals,
                also=unique([team for team in also if team != sla.team]),
                not_by=(*_exclusions(stage.not_by), *not_by),
                assign_to=stage.assign_to or node.assign_to,
                when="" if when is None or when.always else stage.when,
                otherwise=stage.otherwise,
                rule=kind,
                position=position,
            )
        )
    return {"sla": stages[0].sla, "approvals": stages[0].approvals, "stages": tuple(stages)}


def every_exclusion(node: ToolAuthority) -> tuple[Exclusion, ...]:
    """Those of the rule and of each of its stages."""
    parts = (node.not_by, *(stage.not_by for stage in node.stages or ()))
    return tuple(rule for part in parts for rule in _exclusions(part))


def _exclusions(node: NotBy | None, *, every_stage: bool = False) -> tuple[Exclusion, ...]:
    if node is None:
        return ()
    return (
        *(Exclusion(field=path, every_stage=every_stage) for path in node.fields),
        *(Exclusion(deciders_of=kind, every_stage=every_stage) for kind in node.deciders_of),
    )
