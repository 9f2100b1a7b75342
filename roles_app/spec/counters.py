"""Which stored count each limit uses, so that a new version of a spec keeps what was used.

A count is named after a policy and a rule. A rule with no id is named by its position, which the
next version may change. So `apply` pairs each limit with the one that it continues, and
`Spec.counters` holds the result. It also remembers the counts of limits that have been removed or
switched off, so that one which comes back finds its own. Where caps are joined or split, a cap also
inherits the counts that hold earlier calls of its tools.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import count, product, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from handoffs.domain import jsontext
from roles_app.spec.model.conduct import Limit, PolicyRule
from roles_app.spec.model.tools import glob_covers, globs_overlap
from roles_app.spec.model.workflow import Spec

_RANKS = 10
_SURE_RANKS = 2
_NESTED_RANK = 8  # here one pattern must also cover the other
_GONE = "!"  # starts the key of a remembered count, and no id
_INHERITED = "+"  # and this the key of an inherited one


class _Place(NamedTuple):
    role: str
    policy: str
    rule: str
    per: str

    def __str__(self) -> str:
        return " ".join(self)  # no id holds a space


class _Traits(NamedTuple):
    likeness: tuple[Hashable, ...]
    details: frozenset[Hashable]  # they decide between limits that are equally alike
    pattern: str
    condition: str | None
    adds_up: Hashable  # None unless it is a cap on tools


def counter_of(spec: Spec, role: str, policy: str, rule: str, per: str) -> tuple[str, str]:
    """The policy and rule after which this limit's count is named."""
    return spec.counters.get(str(_Place(role, policy, rule, per)), (policy, rule))


def inherited_by(spec: Spec, role: str, policy: str, rule: str, per: str) -> list[tuple[str, str]]:
    """The other counts in which this cap finds earlier calls of its tools."""
    place = _Place(role, policy, rule, per)
    keys = (f"{_INHERITED} {place} {n}" for n in count())
    return [spec.counters[key] for key in takewhile(lambda key: key in spec.counters, keys)]


def carry_counters(old: Spec, new: Spec) -> Spec:
    before, after = dict(_limits(old)), dict(_limits(new))
    gone = {key: name for key, name in old.counters.items() if key.startswith(_GONE)}
    taken = {(place.role, place.per, counter_of(old, *place)) for place in before}
    taken |= {_count(key, name) for key, name in gone.items()}
    counters: dict[_Place, tuple[str, str]] = {}
    continues: dict[_Place, _Place] = {}
    for rank in range(_RANKS):
        for was, place in _pairs(before, after, rank):
            if was in before and place in after:
                counters[place], continues[place] = counter_of(old, *was), was
                del before[was], after[place]
        if rank != _SURE_RANKS - 1:
            continue
        for place, traits in list(after.items()):
            if key := next((key for key in _gone_keys(place, traits) if key in gone), None):
                counters[place], found = gone[key], _count(key, gone[key])
                gone = {key: name for key, name in gone.items() if _count(key, name) != found}
                del after[place]
    for place, (likeness, *_) in after.items():
        name = place.policy, place.rule
        # A new rule must not find the count of one that stood in its position before.
        while (place.role, place.per, name) in taken or (name[1] == place.rule and not likeness[0]):
            name = place.policy, jsontext.fingerprint([name, likeness[1]])[:16]
        counters[place] = name
    for place, traits in before.items():
        gone |= dict.fromkeys(_gone_keys(place, traits), counter_of(old, *place))
    moved = {str(p): name for p, name in counters.items() if name != (p.policy, p.rule)}
    for place, names in _inheritances(old, new, continues):
        for n, name in enumerate(sorted(names - {counters[place]})):
            moved[f"{_INHERITED} {place} {n}"] = name
    return replace(new, counters=moved | gone)


def _inheritances(
    old: Spec, new: Spec, continues: dict[_Place, _Place]
) -> Iterator[tuple[_Place, set[tuple[str, str]]]]:
    """A cap that is new or changed inherits from those that it takes calls over from."""
    before, after = dict(_limits(old)), dict(_limits(new))
    same = {
        place: was
        for place, was in continues.items()
        if (before[was].pattern, before[was].condition)
        == (after[place].pattern, after[place].condition)
    }
    changed = before.keys() - same.values()
    for place, traits in after.items():
        names = set(inherited_by(old, *continues[place])) if place in continues else set()
        for was in () if place in same else changed:
            if (was.role, was.per) == (place.role, place.per) and _takes_over(traits, before[was]):
                names |= {counter_of(old, *was), *inherited_by(old, *was)}
        yield place, names


def _takes_over(new: _Traits, old: _Traits) -> bool:
    return (
        new.adds_up is not None
        and new.adds_up == old.adds_up
        and new.condition in (None, old.condition)
        and globs_overlap(new.pattern, old.pattern)
    )


def _pairs(
    before: dict[_Place, _Traits], after: dict[_Place, _Traits], rank: int
) -> list[tuple[_Place, _Place]]:
    """The old and new limits that are alike at this rank, with the closest first."""
    groups: dict[Hashable, tuple[list[_Place], list[_Place]]] = defaultdict(lambda: ([], []))
    for side, limits in enumerate((before, after)):
        for place, (likeness, *_) in limits.items():
            if likeness[rank]:
                groups[place.role, place.per, likeness[rank]][side].append(place)
    pairs = (pair for olds, news in groups.values() for pair in product(olds, news))
    if rank == _NESTED_RANK:
        pairs = (pair for pair in pairs if _nest(before[pair[0]].pattern, after[pair[1]].pattern))
    return sorted(pairs, key=lambda pair: -len(before[pair[0]].details & after[pair[1]].details))


def _nest(one: str, other: str) -> bool:
    return glob_covers(one, other, forbids=True) or glob_covers(other, one, forbids=True)


def _gone_keys(place: _Place, traits: _Traits) -> list[str]:
    signs = filter(None, traits.likeness[:_SURE_RANKS])
    return [f"{_GONE} {place.role} {place.per} {jsontext.fingerprint(s)[:16]}" for s in signs]


def _count(gone_key: str, name: tuple[str, str]) -> tuple[str, str, tuple[str, str]]:
    _, role, per, _ = gone_key.split()
    return role, per, name


def _limits(spec: Spec) -> Iterator[tuple[_Place, _Traits]]:
    for role in spec.roles.values():
        for policy in role.policies:
            for rule in policy.rules:
                for limit in rule.limits:
                    likeness = _likeness(policy.id, rule, limit)
                    condition = rule.condition.cel if rule.condition else None
                    words = re.findall(r"\w+", condition or "")
                    cap = limit.sum if rule.target_type == "tool" else None
                    adds_up = (cap.of, cap.by) if cap else None
                    details = frozenset([("mode", policy.mode), ("id", _id(rule)), limit, *words])
                    yield (
                        _Place(role.id, policy.id, rule.id, limit.slot),
                        _Traits(likeness, details, rule.pattern, condition, adds_up),
                    )


def _id(rule: PolicyRule) -> str | None:
    """The id that its author gave it."""
    return None if re.fullmatch(r"rule-[0-9]+", rule.id) else rule.id


def _likeness(policy: str, rule: PolicyRule, limit: Limit) -> tuple[Hashable, ...]:
    """Ten things that two limits may share, from the surest sign that they are one limit."""
    target = rule.target_type, rule.pattern
    condition = rule.condition.cel if rule.condition else None
    matches = (policy, target, condition), (target, condition), (policy, target)
    # Caps on one target differ in what they add up, and must not take each other's sums.
    summed = (limit.sum.of, limit.sum.by) if limit.sum else ()
    return (
        (policy, rule.id) if _id(rule) else None,
        *((*match, *summed) for match in matches),
        *matches,
        _id(rule),
        (rule.target_type, *summed) if summed else None,
        (policy, rule.id),
    )
