"""Which stored count each limit uses.

A limit keeps its count only if the version before had one that counts exactly the same calls and
amounts. Any other gets a count with a new name, which `actions/recounting.py` fills from the
recorded calls. `Spec.counters` holds the names. One that it lacks is the limit's policy and rule.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from handoffs.domain import jsontext
from roles_app.spec.model.conduct import Limit, Policy, PolicyRule
from roles_app.spec.model.workflow import Spec

_AFTER = "after "  # no id holds a space


class Counter(NamedTuple):
    """One limit of a spec, with the name of its count."""

    role: str
    policy: Policy
    rule: PolicyRule
    limit: Limit
    name: tuple[str, str]

    @property
    def begun_after(self) -> int:
        """The id of the last version whose calls did not count here as they came, or 0."""
        return int(self.name[1].removeprefix(_AFTER)) if self.name[1].startswith(_AFTER) else 0

    def meter(self, workflow: str, run_id: str, group: str | None) -> str:
        """The name under which uses are stored. Those of the group None add to every group."""
        run = run_id if self.limit.per == "run" else ""
        parts = [workflow, self.role, *self.name, self.limit.slot, run]
        return jsontext.fingerprint([*parts, group] if self.limit.sum else parts)[:32]


def counters_of(spec: Spec, role: str) -> dict[tuple[str, str, str], Counter]:
    """By policy, rule and slot."""
    found = {}
    for policy in spec.roles[role].policies:
        for rule in policy.rules:
            for limit in rule.limits:
                place = policy.id, rule.id, limit.slot
                name = spec.counters.get(" ".join((role, *place)), place[:2])
                found[place] = Counter(role, policy, rule, limit, name)
    return found


def carry_counters(old: Spec, new: Spec, *, old_version: int) -> Spec:
    kept = {meaning: counter.name for _, counter, meaning in _meanings(old)}
    after = f"{_AFTER}{old_version}"
    names = {place: kept.get(meaning, (meaning, after)) for place, _, meaning in _meanings(new)}
    return replace(new, counters=names)


def _meanings(spec: Spec) -> Iterator[tuple[str, Counter, str]]:
    """Each limit's place, and a hash of all that decides what it counts: not its ids or size."""
    for role in spec.roles:
        for place, counter in counters_of(spec, role).items():
            rules = [*_exemptions(counter), counter.rule]
            matches = [(r.target_type, r.pattern, r.condition and r.condition.cel) for r in rules]
            declared = spec.tools.values() if any(r.target_type != "tool" for r in rules) else ()
            tools = {tool.id: (tool.writes, tool.targets, tool.operations) for tool in declared}
            cap = counter.limit.sum
            # A cap that only warns or audits lets through, uncounted, a call with no usable amount.
            adds = cap and (cap.of, cap.by, counter.policy.mode in ("block", "confirm"))
            meaning = [role, counter.limit.per, adds, matches, tools]
            yield " ".join((role, *place)), counter, jsontext.fingerprint(meaning)[:32]


def _exemptions(counter: Counter) -> list[PolicyRule]:
    earlier = takewhile(lambda rule: rule is not counter.rule, counter.policy.rules)
    return [rule for rule in earlier if not rule.restricts]
