"""What a standing approval covers. The struct is stored with its kind."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from handoffs.domain import paths


class GrantTerms(msgspec.Struct, frozen=True, kw_only=True):
    any: tuple[str, ...] = ()  # paths of arguments that are free; `*` is any row
    at_most: tuple[str, ...] = ()
    max_uses: int
    max_time: int


class Parts(NamedTuple):
    """A call's arguments, without those that are free."""

    fixed: dict[str, Any]
    ceilings: dict[str, int | Decimal]  # by path


def split(terms: GrantTerms, arguments: dict[str, Any]) -> Parts:
    """`at_most` binds even inside a free value. What is no number there is fixed."""
    free, capped = ([paths.split(name) for name in names] for names in (terms.any, terms.at_most))
    ceilings: dict[str, int | Decimal] = {}

    def is_free(path: paths.Path) -> bool:
        return any(paths.covers(each, path) for each in free)

    def may_hold_a_cap(value: Any, path: paths.Path) -> bool:
        return isinstance(value, dict | list) and any(len(each) > len(path) for each in capped)

    def rest(value: Any, at: paths.Path) -> Any:
        if not isinstance(value, dict | list):
            return value
        kept = {}
        for key, item in paths.children(value):
            path = (*at, key)
            is_capped = any(len(each) == len(path) and paths.covers(each, path) for each in capped)
            if is_capped and type(item) in (int, Decimal):
                ceilings[paths.join(path)] = item
            elif not is_free(path):
                deeper = any(len(each) > len(path) for each in (*free, *capped))
                kept[key] = rest(item, path) if deeper else item
            elif is_capped:
                kept[key] = item
            elif may_hold_a_cap(item, path) and (bound := rest(item, path)):
                kept[key] = bound
        if isinstance(value, dict) or is_free(at):
            return kept
        return [kept.get(key) for key, _ in paths.children(value)]

    return Parts(rest(arguments, ()), ceilings)


def is_within(ceilings: dict[str, int | Decimal], approved: dict[str, int | Decimal]) -> bool:
    """A payment of -500 is no smaller than one of 50, so nothing goes further below zero."""
    return ceilings.keys() == approved.keys() and all(
        min(approved[path], 0) <= number <= approved[path] for path, number in ceilings.items()
    )


def hides_a_fixed_value(terms: GrantTerms, arguments: Any, masked: Iterable[str]) -> bool:
    """Asterisks equal asterisks whatever secret they stand for, so only a free one is covered."""
    free, capped = ([paths.split(name) for name in names] for names in (terms.any, terms.at_most))
    return any(
        paths.get(arguments, path) is not paths.MISSING
        and (
            not any(paths.covers(each, path) for each in free)
            or any(paths.overlap(each, path) for each in capped)
        )
        for path in map(paths.split, masked)
    )
