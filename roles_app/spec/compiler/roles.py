"""Roles, declared and built in."""

from collections.abc import Iterator, Mapping

import msgspec

from handoffs.domain.kinds import Rules
from roles_app.spec.compiler import delegation, reserved
from roles_app.spec.compiler.behaviors import compile_behaviors
from roles_app.spec.compiler.common import named, unique
from roles_app.spec.compiler.kinds import branches_of
from roles_app.spec.compiler.policies import compile_policies
from roles_app.spec.compiler.slas import SlaBook
from roles_app.spec.compiler.tools import compile_tool_rules, granted
from roles_app.spec.findings import Findings
from roles_app.spec.model.conduct import Metric, Target
from roles_app.spec.model.roles import Card, Example, Role
from roles_app.spec.model.tools import BUILT_IN_TOOLS
from roles_app.spec.model.workflow import Trigger
from roles_app.spec.schema import conduct
from roles_app.spec.schema import workflow as written

_BUILT_IN = {"Explore": "Searches and reads.", "Bash": "Runs shell commands."}


def compile_roles(
    doc: written.Workflow,
    declared: Mapping[str, Rules],
    triggers: Mapping[str, Trigger],
    book: SlaBook,
    found: Findings,
) -> dict[str, Role]:
    built_in = {role.id: role for role in _built_in_roles(doc)}
    agents = dict.fromkeys([*(r.role_id for r in doc.agent_roles if not r.human), *built_in])
    irreversible = {tool.id for tool in doc.tools if tool.effect == "irreversible"}
    zone = book.default.time_zone if book.default and book.default.name else None
    roles = {}
    for node in doc.agent_roles:
        id = node.role_id
        own = {h.handoff_id: declared[h.handoff_id] for h in node.hitl_handoffs}
        tool_rules = compile_tool_rules(node, own, irreversible, book, found)
        policies = compile_policies(node.policies, found)
        confirmation = None
        steps = {*node.owned_units, *branches_of(node)}
        by_debt = any(rule.waits_for_debts for rule in tool_rules) and any(
            trigger.holds(id, steps) for trigger in triggers.values()
        )
        if (by_debt or any(policy.mode == "confirm" for policy in policies)) and not node.human:
            # A rule for `*` already has this kind's id, and covers every tool too.
            shared = (r.kind for r in tool_rules if r.kind and r.kind.id == reserved.ANY_TOOL)
            confirmation = next(shared, None) or reserved.confirmation_kind(id, book.oversight)
        roles[id] = Role(
            **named(id, node),
            attribution=node.accountability_attribution,
            tier=node.tier,
            card=_card(node),
            examples=tuple(_examples(node)),
            units=unique(node.owned_units),
            branches=branches_of(node),
            handoffs=tuple(own),
            tool_rules=tool_rules,
            read_only_sources=unique(node.read_only_sources),
            write_targets=unique(node.write_targets),
            policies=policies,
            confirmation_kind=confirmation,
            behaviors=compile_behaviors(node.behaviors, zone, found),
            metrics={metric.id: _metric(metric) for metric in node.metrics},
            owns=unique(node.owns),
            reads=unique(node.reads),
            edges=delegation.compile_edges(node),
            spawns=delegation.compile_spawns(node, agents),
            delegation=delegation.compile_delegation(node, agents, book, found),
        )
    return roles | built_in


def _built_in_roles(doc: written.Workflow) -> Iterator[Role]:
    """They exist where a tier is used or work goes to them, unless the spec declares its own."""
    wanted: set[str] = set()
    for role in doc.agent_roles:
        wanted.update(BUILT_IN_TOOLS if role.tier else ())
        wanted.update(edge.to for edge in role.edges or ())
        for rule in role.delegation.rules if role.delegation else ():
            wanted.update(rule.target_roles)
    wanted -= {role.role_id for role in doc.agent_roles}
    for id, tools in BUILT_IN_TOOLS.items():
        if id in wanted:
            yield Role(
                id=id, name=id, description=_BUILT_IN[id], built_in=True, tool_rules=granted(tools)
            )


def _card(node: written.Role) -> Card:
    values = node.model_dump(include=set(Card.__struct_fields__), exclude_none=True)
    for key in ("responsibilities", "artifacts"):
        for item, source in zip(values[key], getattr(node, key), strict=True):
            item.update(named(source.id, source))
    values["prohibited_actions"] = [action.text for action in node.prohibited_actions]
    return msgspec.convert(values, Card)


def _examples(node: written.Role) -> Iterator[Example]:
    for action in node.prohibited_actions:
        for each in action.examples:
            if name := each.tool or each.step or each.to:
                yield Example(name=name, prohibition=action.text, call=each.call())


def _metric(node: conduct.Metric) -> Metric:
    target = node.target.model_dump(exclude={"name", "description"}) if node.target else None
    return Metric(
        **named(node.id, node),
        type=node.type,
        unit=node.unit,
        labels=unique(node.labels),
        buckets=tuple(sorted(set(node.buckets))),
        target=Target(**target) if target else None,
    )
