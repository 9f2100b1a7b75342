"""Which stored count each limit uses, so that a new version of a spec keeps what was used.

A count is named after a policy and a rule. A rule with no id is named by its position, which the
next version may change. So `apply` pairs each limit with the one that it continues, and
`Spec.counters` holds the result.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from handoffs.domain import jsontext
from roles_app.spec.model.conduct import Limit, PolicyRule
from roles_app.spec.model.workflow import Spec


class _Place(NamedTuple):
    role: str
    policy: str
    rule: str
    per: str

    def __str__(self) -> str:
        return " ".join(self)  # no id holds a space


def counter_of(spec: Spec, role: str, policy: str, rule: str, per: str) -> tuple[str, str]:
    """The policy and rule after which this limit's count is named."""
    return spec.counters.get(str(_Place(role, policy, rule, per)), (policy, rule))


def carry_counters(old: Spec, new: Spec) -> Spec:
    before, after = dict(_limits(old)), dict(_limits(new))
    taken = {(place.role, place.per, counter_of(old, *place)) for place in before}
    counters: dict[_Place, tuple[str, str]] = {}
    for rank in range(8):
        waiting = defaultdict(list)
        for place, likeness in before.items():
            waiting[place.role, place.per, likeness[rank]].append(place)
        for place, likeness in list(after.items()):
            if likeness[rank] and (alike := waiting[place.role, place.per, likeness[rank]]):
                counters[place] = counter_of(old, *alike[0])
                del before[alike.pop(0)], after[place]
    for place, likeness in after.items():
        name = place.policy, place.rule
        # A new rule must not find the count of one that stood in its position before.
        while (place.role, place.per, name) in taken or (name[1] == place.rule and not likeness[0]):
            name = place.policy, jsontext.fingerprint([name, likeness[1]])[:16]
        counters[place] = name
    moved = {str(p): name for p, name in counters.items() if name != (p.policy, p.rule)}
    return replace(new, counters=moved)


def _limits(spec: Spec) -> Iterator[tuple[_Place, tuple[Hashable, ...]]]:
    for role in spec.roles.values():
        for policy in role.policies:
            for rule in policy.rules:
                for limit in rule.limits:
                    yield (
                        _Place(role.id, policy.id, rule.id, limit.slot),
                        _likeness(policy.id, rule, limit),
                    )


def _likeness(policy: str, rule: PolicyRule, limit: Limit) -> tuple[Hashable, ...]:
    """Eight things that two limits may share, from the surest sign that they are one limit."""
    target = rule.target_type, rule.pattern
    condition = rule.condition.cel if rule.condition else None
    matches = (policy, target, condition), (target, condition), (policy, target)
    # Caps on one target differ in what they add up, and must not take each other's sums.
    summed = (limit.sum.of, limit.sum.by) if limit.sum else ()
    return (
        None if re.fullmatch(r"rule-[0-9]+", rule.id) else (policy, rule.id),
        *((*match, *summed) for match in matches),
        *matches,
        (policy, rule.id),
    )
