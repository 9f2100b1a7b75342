"""The keys `autonomy`, `grants` and `review_sample`."""

from handoffs.domain.grants import GrantTerms
from handoffs.domain.kinds import REVIEW, Outcome, Rules, humanize
from roles_app.spec.compiler.common import condition, unique
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.compiler.stages import every_exclusion
from roles_app.spec.findings import Findings
from roles_app.spec.model.autonomy import Plan, ReviewSample
from roles_app.spec.model.tools import globs_overlap
from roles_app.spec.notation import is_glob, squeeze
from roles_app.spec.schema.handoffs import Autonomy
from roles_app.spec.schema.workflow import Grants, Role, ToolAuthority


def compile_plan(node: Autonomy | None, found: Findings) -> Plan | None:
    if node is None:
        return None
    return Plan(when=condition(node, "when", found), after=node.after, sample=node.sample)


def compile_grants(node: Grants | None) -> GrantTerms | None:
    if node is None:
        return None
    free, capped = (
        unique([path.removeprefix("arguments.") for path in paths])
        for paths in (node.any, node.at_most)
    )
    return GrantTerms(any=free, at_most=capped, max_uses=node.max_uses, max_time=node.max_time)


def compile_review(role: Role, node: ToolAuthority, book: SlaBook) -> ReviewSample | None:
    """Whoever a rule for the same tool bars from approving a call may not review it either."""
    if node.review_sample is None:
        return None
    alike = (rule for rule in role.tool_authorities if globs_overlap(rule.tool_id, node.tool_id))
    name = squeeze(node.name) or ("Tool call" if is_glob(node.tool_id) else humanize(node.tool_id))
    kind = Rules(
        id=REVIEW + node.tool_id,
        role=role.role_id,
        name=f"Review after the fact: {name}",
        sla=book.resolve(node.review_sample),
        not_by=tuple(dict.fromkeys(each for rule in alike for each in every_exclusion(rule))),
        outcomes=(
            Outcome(id="right", label="It was right", branch="review"),
            Outcome(id="wrong", label="It was wrong", accepts=False),
        ),
        any_payload=True,
        acceptance_condition=(
            "This call has already been allowed, and no person saw it. Was it right? Your answer "
            "does not undo it. If it was wrong, the managers are alerted."
        ),
        hook="review",
        direct=False,
    )
    return ReviewSample(rate=node.review_sample.rate, kind=kind)
