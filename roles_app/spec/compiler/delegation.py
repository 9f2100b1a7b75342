"""Whom a role may give work to: its tier's rights, its edges and its delegation rules."""

from collections.abc import Iterable, Mapping

from roles_app.spec.compiler import reserved
from roles_app.spec.compiler.common import condition, named, unique
from roles_app.spec.compiler.kinds import compile_fields
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.findings import Findings
from roles_app.spec.model.conduct import Budget, Delegation, DelegationRule, Edge, RetryPolicy
from roles_app.spec.model.tools import BUILT_IN_TOOLS, DEFAULT_TIMEOUT, TIER_CEILINGS
from roles_app.spec.notation import squeeze
from roles_app.spec.schema import conduct
from roles_app.spec.schema.workflow import Role

Agents = Mapping[str, None]  # the roles that can take work, in order


def compile_edges(role: Role) -> dict[str, Edge]:
    return {
        node.to: Edge(
            to=node.to,
            name=squeeze(node.name),
            description=node.description,
            brief=compile_fields(node.brief),
            deliverable=compile_fields(node.deliverable),
        )
        for node in role.edges or ()
    }


def compile_spawns(role: Role, agents: Agents) -> tuple[str, ...]:
    """An orchestrator may spawn anyone, until it declares where its work goes."""
    by_tier: Iterable[str] = TIER_CEILINGS.get(role.tier, ())
    if role.tier == "orchestrator":
        routed = role.has("edges") or (role.delegation and role.delegation.rules)
        by_tier = BUILT_IN_TOOLS if routed else agents
    return _permitted(role, [*(edge.to for edge in role.edges or ()), *by_tier], agents)


def _permitted(role: Role, targets: Iterable[str], agents: Agents) -> tuple[str, ...]:
    if role.human or (role.delegation and not role.delegation.enabled):
        return ()
    ceiling = TIER_CEILINGS.get(role.tier, agents)
    return unique([to for to in targets if to in agents and to in ceiling])


def compile_delegation(role: Role, agents: Agents, book: SlaBook, found: Findings) -> Delegation:
    if (node := role.delegation) is None:
        return Delegation()
    kind = reserved.delegation_kind(role.role_id, book.resolve(node))
    rules = [
        DelegationRule(
            **named(rule.id, rule),
            task_patterns=rule.task_patterns,
            target_roles=_permitted(role, rule.target_roles, agents),
            autonomous=rule.autonomous,
            priority=rule.priority,
            condition=condition(rule, "condition", found),
            timeout=rule.timeout or node.default_timeout,
            kind=None if rule.autonomous else kind,
        )
        for rule in node.rules
    ]
    budget = node.budget or conduct.Budget()
    retry = node.retry_policy or conduct.RetryPolicy()
    longest = max(retry.initial_delay, float(DEFAULT_TIMEOUT))
    return Delegation(
        enabled=node.enabled,
        rules=tuple(sorted(rules, key=lambda rule: -rule.priority)) if node.enabled else (),
        budget=Budget(**budget.model_dump(exclude={"name", "description"})),
        default_timeout=node.default_timeout,
        retry_policy=RetryPolicy(
            max_retries=retry.max_retries,
            initial_delay=retry.initial_delay,
            max_delay=longest if retry.max_delay is None else retry.max_delay,
            multiplier=retry.multiplier,
        ),
    )
