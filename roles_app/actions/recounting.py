"""Counting the recorded calls under a limit that is new, or that now counts something else.

`apply` does so for a window. It cannot for every run, so a run's first call under the limit does.
What a record does not show is never taken for nothing: an amount that is unknown is the whole cap,
and a call whose `by` is unknown adds to every sum.

It uses raw SQL, because a day may hold a great many calls.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from handoffs import clock, db
from handoffs.actions.alerts import raise_alert
from handoffs.actions.versions import Published
from handoffs.domain import jsontext, paths
from roles_app.gate import sums
from roles_app.gate.access import access_of
from roles_app.gate.policies import may_cover, restrictions
from roles_app.gate.tools import values_of
from roles_app.queries import counted_calls
from roles_app.queries.counted_calls import CountedCall, Records
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec
from roles_app.spec.counters import Counter, counters_of
from roles_app.spec.model.conduct import Sum

ALERT = "cap_unknown"
_WRITTEN_AT_ONCE = 5000
_COLUMNS = "meter, number, amount, amount_of, at, until, entry_id"
_INSERT = f"""
    INSERT INTO roles_app_use ({_COLUMNS})
    SELECT {_COLUMNS} FROM json_populate_recordset(null::roles_app_use, %s::json)"""
_IN_USE = """
    SELECT name FROM unnest(%s::text[]) name
    WHERE EXISTS (SELECT FROM roles_app_use WHERE meter = name)"""
_RENUMBER = """
    UPDATE roles_app_use SET number = place
    FROM (
        SELECT id, number AS was, row_number() OVER (ORDER BY at, number) AS place
        FROM roles_app_use WHERE meter = %s) line
    WHERE roles_app_use.id = line.id AND was <> place"""


class Recount:
    """Of the limits on a window that this version begins, in the transaction that applies it."""

    def __init__(self, published: Published) -> None:
        spec, old = spec_of(published.version.id), published.previous
        self.tallies: list[tuple[_Tally, Records]] = []
        for role in spec.roles:
            own = counters_of(spec, role).values()
            if new := [c for c in own if c.limit.seconds and old and c.begun_after == old.id]:
                start = clock.now() - timedelta(seconds=max(c.limit.seconds or 0 for c in new))
                records = counted_calls.since(spec.workflow, role, start)
                self.tallies.append((_Tally(spec, new), records))

    def begin(self) -> None:
        """The bulk of the work, while calls go on."""
        for tally, records in self.tallies:
            _insert(tally.uses(records.final))

    def finish(self) -> None:
        """The rest, while no call can be recorded or change."""
        for tally, records in self.tallies:
            _insert(tally.uses(records))
            for meter in tally.numbers:
                db.query(_RENUMBER, [meter])
            for counter in tally.unknown.values():
                _alert(tally.spec.workflow, counter)


def recount_run(spec: Spec, counter: Counter, run_id: str, group: str) -> None:
    """Under the role's lock. A meter that has any use has been filled already."""
    if db.query(_IN_USE, [[counter.meter(spec.workflow, run_id, group)]]):
        return
    if records := counted_calls.in_run(
        spec.workflow, counter.role, run_id, up_to=counter.begun_after
    ):
        uses = _Tally(spec, [counter], run_id).uses(records)
        filled = {name for (name,) in db.query(_IN_USE, [list({use["meter"] for use in uses})])}
        _insert([use for use in uses if use["meter"] not in filled])


class _Tally:
    """Turns one role's calls into uses, each call once."""

    def __init__(self, spec: Spec, counters: Iterable[Counter], run_id: str = "") -> None:
        self.spec, self.counters = spec, {counter.name: counter for counter in counters}
        self.seen: set[str] = set()
        self.numbers: dict[str, int] = defaultdict(int)  # the latest, on each meter of calls
        self.unknown: dict[str, Counter] = {}  # by policy: a cap with an amount that is unknown
        self.meter = cache(
            lambda name, group: self.counters[name].meter(spec.workflow, run_id, group)
        )

    def uses(self, records: Records) -> list[dict[str, Any]]:
        """In the order of the line, where a call that waits is behind all that have run."""

        def matters(tool: str) -> bool:
            return any(may_cover(counter.rule, tool) for counter in self.counters.values())

        ran: list[dict[str, Any]] = []
        waiting: list[dict[str, Any]] = []
        now = clock.now()
        for past in counted_calls.read(self.spec, records, of=matters, without=self.seen):
            self.seen.add(str(past.id))
            for use in self._uses_of(past, now):
                (waiting if past.waits else ran).append(use)
        return ran + waiting

    def _uses_of(self, past: CountedCall, now: datetime) -> Iterator[dict[str, Any]]:
        for counter in self._matching(past):
            name, at, seconds = counter.name, _counted_at(past, counter), counter.limit.seconds
            until = at + timedelta(seconds=seconds) if seconds else None
            if until and until <= now:
                continue
            use: dict[str, Any] = {"at": at, "until": until, "entry_id": past.id}
            if cap := counter.limit.sum:
                amount, group = _share(cap, past, counter.role)
                use |= {"meter": self.meter(name, group), "number": 0}
                if amount is None:
                    self.unknown[counter.policy.id] = counter
                    yield use | {"amount": cap.value}
                else:
                    yield use | {"amount": amount, "amount_of": cap.of}
            else:
                self.numbers[meter := self.meter(name, "")] += 1
                yield use | {"meter": meter, "number": self.numbers[meter]}

    def _matching(self, past: CountedCall) -> list[Counter]:
        """Whether or not today's spec would allow the call."""
        counters = [c for c in self.counters.values() if may_cover(c.rule, past.tool)]
        if past.call is None or not counters:
            return counters
        access, values = access_of(self.spec, past.call), values_of(past.call, counters[0].role)
        policies = {counter.policy.id: counter.policy for counter in counters}.values()
        met = {(p.id, rule.id) for p in policies for rule, _ in restrictions(p, access, values)}
        return [counter for counter in counters if (counter.policy.id, counter.rule.id) in met]


def _counted_at(past: CountedCall, counter: Counter) -> datetime:
    """An edited amount counts from its approval, and a count that had lapsed from its renewal."""
    at = (counter.limit.sum and past.edited_at) or past.at
    for again in past.judged_again:
        if counter.limit.seconds and (again - at).total_seconds() >= counter.limit.seconds:
            at = again
    return at


def _share(cap: Sum, past: CountedCall, role: str) -> tuple[Decimal | None, str | None]:
    """Its amount and its group, with None for unknown. A call that has no amount adds nothing."""
    amount, group = None, None if cap.by else ""
    if past.call is None:
        return counted_calls.amount_counted(past.id, cap.of), group
    values = values_of(past.call, role)
    with suppress(sums.Uncountable):
        group = sums.group_of(cap, values)
    with suppress(sums.Uncountable):
        is_absent = paths.get(values, paths.split(cap.of)) in (paths.MISSING, None)
        amount = Decimal(0) if is_absent else sums.amount_of(cap, values)
    return amount, group


def _insert(uses: list[dict[str, Any]]) -> None:
    for start in range(0, len(uses), _WRITTEN_AT_ONCE):
        db.query(_INSERT, [jsontext.dumps(uses[start : start + _WRITTEN_AT_ONCE])])


def _alert(workflow: str, counter: Counter) -> None:
    message = (
        f"In {workflow}, the policy '{counter.policy.id}' has a new limit of {counter.limit}. A "
        f"call in the last {counter.limit.per} was erased, or its amount was no number, so it "
        "counts as that whole sum. To make room before it lapses, raise the cap's value."
    )
    raise_alert(ALERT, about=f"{workflow}/{counter.role}/{counter.policy.id}", message=message)
