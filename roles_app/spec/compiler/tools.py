"""A role's tool rules, with its tier's tools folded in, strictest first."""

from collections.abc import Collection, Iterable, Mapping
from typing import get_args

from handoffs.domain.kinds import Rules
from roles_app.spec.compiler import reserved
from roles_app.spec.compiler.autonomy import compile_plan, compile_review
from roles_app.spec.compiler.common import condition
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.compiler.stages import compile_deciders
from roles_app.spec.findings import Findings
from roles_app.spec.model.tools import EDIT_TOOLS, TIER_TOOLS, Invocation, ToolRule
from roles_app.spec.notation import is_glob, squeeze
from roles_app.spec.schema import workflow as written


def granted(tools: Iterable[str]) -> tuple[ToolRule, ...]:
    return tuple(ToolRule(id=tool, invocation="auto", from_tier=True) for tool in tools)


def compile_tool_rules(
    role: written.Role,
    declared: Mapping[str, Rules],
    irreversible: Collection[str],
    book: SlaBook,
    found: Findings,
) -> tuple[ToolRule, ...]:
    rules = []
    for node in role.tool_authorities:
        asks, confirms = (node.invocation_rule == rule for rule in ("human-approval", "confirm"))
        kind = None
        if asks and node.handoff:
            kind = declared.get(node.handoff)
        elif asks and not role.human:
            match = ToolRule(id=node.tool_id, invocation="human-approval").matches
            among = irreversible if is_glob(node.tool_id) else (node.tool_id, *EDIT_TOOLS)
            final = any(match(tool) and tool in irreversible for tool in among)
            deciders = compile_deciders(f"tool:{node.tool_id}", node, book, found)
            kind = reserved.tool_kind(role.role_id, node, irreversible=final, **deciders)
        rules.append(
            ToolRule(
                id=node.tool_id,
                invocation=node.invocation_rule,
                name=squeeze(node.name),
                description=node.description,
                scope_constraint=node.scope_constraint,
                deny_when=condition(node, "deny_when", found),
                ask_when=condition(node, "ask_when", found) if asks else None,
                confirm_when=condition(node, "confirm_when", found) if confirms else None,
                confirmed_by=node.confirmed_by if confirms else None,
                timeout=node.timeout,
                kind=kind,
                runs=not (asks and node.handoff),
                autonomy=compile_plan(node.autonomy, found) if kind and kind.hook else None,
                review_sample=compile_review(role, node, book),
            )
        )
    rules += granted(TIER_TOOLS[role.tier] if role.tier else ())
    return tuple(sorted(rules, key=_laxity))


def _laxity(rule: ToolRule) -> tuple[object, ...]:
    """Between two rules of one type, the one that asks for more comes first, then the narrower."""
    return (
        get_args(Invocation).index(rule.invocation),
        rule.ask_when is not None,
        -(rule.kind.approvals if rule.kind else 0),
        rule.confirmed_by is None,
        rule.confirm_when is None,
        rule.from_tier,
        -len(rule.id) if is_glob(rule.id) else -float("inf"),
    )
