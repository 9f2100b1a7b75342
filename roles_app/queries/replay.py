"""Replays recent recorded calls against a new spec. It changes nothing.

Each call is judged twice in the same state, under its own version and under the new spec, so what
the replay cannot reconstruct (such as use from before its first call) shows as no change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from heapq import heappop, heappush
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.db.models import Q

from handoffs import clock
from handoffs.domain import jsontext
from handoffs.domain.kinds import Rules
from handoffs.domain.stages import Stage
from handoffs.models import Handoff, Version
from handoffs.queries.kinds import rules_by_id
from roles_app.gate import judge, sums
from roles_app.gate.requests import DelegationRequest, StepRequest, ToolCall
from roles_app.gate.rulings import ALLOW, DENY, PENDING, Meter, Ruling, Situation, Spending, listed
from roles_app.gate.stages import Unroutable, stages_of
from roles_app.gate.tools import waits_for_debts
from roles_app.models import AllowedCall, Delegation, Entry
from roles_app.models.allowed_calls import DAY
from roles_app.queries.allowed_calls import as_entries
from roles_app.queries.checks import request_of
from roles_app.queries.delegations import BUDGET_PERIOD, UNSTARTED
from roles_app.queries.history import attempt_of, history_for
from roles_app.queries.owed import owed_by, stated_for_debts
from roles_app.queries.specs import spec_of
from roles_app.spec import Spec

LIMIT = 1000
DAYS = 30

_ASKS = "asks "
_OTHER_PEOPLE = "It would need other stages, or another quorum."

_CHECKS = (Entry.Type.TOOL, Entry.Type.STEP, Entry.Type.DELEGATION)
# These were refused for causes that are no part of a spec.
_NOT_THE_SPECS = ("role_not_held", "run_completed", "held", "parent_needed", "rejected_too_often")


class Changed(msgspec.Struct, kw_only=True):
    """Calls of one role to one tool, step or role, whose verdicts would change in the same way."""

    type: str  # tool, step, delegation, result or handoff
    role: str
    name: str
    before: str
    after: str
    count: int = 0
    reason: str = ""  # these four are of the latest such call
    id: UUID | None = None
    run_id: str = ""
    at: datetime | None = None

    @property
    def loosens(self) -> bool:
        order = (DENY, PENDING, ALLOW)
        if self.before in order and self.after in order:
            return order.index(self.after) > order.index(self.before)
        if self.before.startswith(_ASKS):
            return self.after != DENY and bool(_seats(self.before) - _seats(self.after))
        return self.after == _owing([])


class Replay(NamedTuple):
    replayed: int
    changes: list[Changed]  # the most frequent first

    @property
    def changed(self) -> int:
        return sum(change.count for change in self.changes)


def replay(spec: Spec, *, limit: int = LIMIT, days: int = DAYS) -> Replay:
    since = clock.now() - timedelta(days=days)
    ids = _latest(spec.workflow, since, limit)
    old, new = _Simulation(), _Simulation()
    changes: dict[tuple[str, ...], Changed] = {}
    for entry in _entries(ids):
        for type, before, after, reason in _differences(entry, spec, old, new):
            fresh = Changed(
                type=type, role=entry.role, name=entry.subject, before=before, after=after
            )
            change = changes.setdefault((type, entry.role, entry.subject, before, after), fresh)
            change.count += 1
            change.reason, change.id = reason, entry.id
            change.run_id, change.at = entry.run_id, entry.at
    replayed = len(ids)
    for handoff, before, after, reason in _routings(spec, since, limit):
        replayed += 1
        if before != after:
            role, name = handoff.role, handoff.kind
            fresh = Changed(type="handoff", role=role, name=name, before=before, after=after)
            change = changes.setdefault(("handoff", role, name, before, after), fresh)
            change.count += 1
            change.reason, change.id = reason, handoff.id
            change.run_id, change.at = handoff.run_id, handoff.opened_at
    return Replay(replayed, sorted(changes.values(), key=lambda change: -change.count))


def _latest(workflow: str, since: datetime, limit: int) -> list[UUID]:
    own = Entry.objects.filter(workflow=workflow, type__in=_CHECKS).exclude(request=None)
    # A person's step is asked for through a handoff, and not through a check.
    own = own.exclude(Q(type=Entry.Type.STEP, handoff__kind__startswith="step:"))
    versions = list(Version.objects.filter(workflow=workflow).values_list("id", flat=True))
    calls = AllowedCall.objects.alias(day=DAY).filter(
        day__gte=since.date(), version__in=versions, salt__isnull=False, request__isnull=False
    )
    latest = (
        row
        for rows in (own.exclude(code__in=_NOT_THE_SPECS), calls)
        for row in rows.order_by("-id").values_list("id", "at")[:limit]
    )
    return sorted(id for id, at in latest if at >= since)[-limit:]


def _entries(ids: Sequence[UUID]) -> Iterator[Entry]:
    """A few at a time, because a request may be a megabyte."""
    for start in range(0, len(ids), 50):
        some = Q(id__in=ids[start : start + 50])
        entries = Entry.objects.filter(some).select_related("delegation")
        calls = as_entries(AllowedCall.objects.filter(some))
        yield from sorted([*entries, *calls], key=lambda entry: entry.id)


def _differences(
    entry: Entry, spec: Spec, old: "_Simulation", new: "_Simulation"
) -> Iterator[tuple[str, str, str, str]]:
    was, would = old.judge(spec_of(entry.version_id), entry), new.judge(spec, entry)
    # A call that waited for someone has its answer by now, and it is the wait that is compared.
    waited = entry.supervisor or (entry.handoff_id and entry.type != Entry.Type.STEP)
    recorded = PENDING if waited else entry.verdict
    if would.verdict not in (was.verdict, recorded):
        yield entry.type, recorded, would.verdict, would.reason
    elif was.stages and would.stages and _asks(was.stages) != _asks(would.stages):
        yield entry.type, _asks(was.stages), _asks(would.stages), _OTHER_PEOPLE
    elif entry.type == Entry.Type.STEP and entry.result and would.verdict == ALLOW:
        attempt = attempt_of(spec, spec.steps[entry.subject], entry)
        facts = jsontext.loads(entry.result)["facts"]
        owed = attempt.owed(entry.branch, facts)
        if denial := attempt.judge_result(entry.role, entry.branch, facts):
            yield "result", ALLOW, DENY, denial.reason
        elif owed.keys() != {*entry.owes}:
            causes = " ".join(f"'{kind}': {cause}." for kind, cause in owed.items())
            yield "result", _owing(entry.owes), _owing(list(owed)), causes or "No trigger fires."


def _routings(spec: Spec, since: datetime, limit: int) -> Iterator[tuple[Handoff, str, str, str]]:
    """Whom recent declared handoffs asked and would ask, for the kinds that have stages."""
    recent = Handoff.objects.filter(workflow=spec.workflow, hooked=False, opened_at__gte=since)
    latest = recent.exclude(fingerprint="").order_by("-opened_at")[:limit]
    for handoff in reversed(latest):
        old, new = rules_by_id(handoff.definition_id), spec.kind(handoff.role, handoff.kind)
        if new is None or not (old.stages or new.stages):
            continue
        payload = jsontext.loads(handoff.content.payload)
        before = _routed(old, payload)[0]
        yield handoff, before, *_routed(new, payload)


def _routed(kind: Rules, payload: dict[str, Any]) -> tuple[str, str]:
    try:
        return _asks(stages_of(kind, payload)), _OTHER_PEOPLE
    except Unroutable as error:
        return DENY, str(error)


def _asks(stages: Sequence[Stage]) -> str:
    teams = (f"{s.approvals} of {s.team}" if s.approvals > 1 else s.team for s in stages)
    return _ASKS + ", then ".join(teams)


def _seats(asks: str) -> Counter[str]:
    """How many people of each team the words of `_asks` stand for."""
    seats = Counter[str]()
    for stage in asks.removeprefix(_ASKS).split(", then "):
        count, _, team = stage.rpartition(" of ")
        seats[team] += int(count or 1)
    return seats


def _owing(kinds: list[str]) -> str:
    return f"owes {listed(sorted(kinds))}" if kinds else "owes nothing"


def _debts(spec: Spec, entry: Entry, call: ToolCall) -> Situation:
    """The handoffs that a call would have waited for, in its run as it was then."""
    if not waits_for_debts(spec, entry.role, call.tool):
        return Situation()
    owed = owed_by(spec, entry, call, before=entry.at, is_new=True).kinds
    return Situation(owed=tuple(owed), stated=stated_for_debts(spec, entry, owed, call))


class _Simulation:
    """Limits and budgets as they would have filled up, had the calls met one spec."""

    def __init__(self) -> None:
        self.uses: dict[tuple[object, ...], list[tuple[datetime, Decimal]]] = defaultdict(list)
        self.accounts: dict[str, _Account] = defaultdict(_Account)

    def judge(self, spec: Spec, entry: Entry) -> Ruling:
        if entry.type == Entry.Type.TOOL:
            return self._tool(spec, entry)
        if entry.type == Entry.Type.STEP:
            situation = Situation(history=history_for(spec, entry, before=entry.at))
            return judge(spec, entry.role, request_of(entry, StepRequest), situation)
        account = self.accounts[entry.role]
        situation = Situation(depth=entry.delegation.depth, spending=account.at(entry.at))
        ruling = judge(spec, entry.role, request_of(entry, DelegationRequest), situation)
        if ruling.verdict != DENY and entry.delegation.status not in UNSTARTED:
            account.add(entry.delegation)
        return ruling

    def _tool(self, spec: Spec, entry: Entry) -> Ruling:
        call = request_of(entry, ToolCall)
        situation = _debts(spec, entry, call)
        ruling = judge(spec, entry.role, call, situation)
        counts = {m: self.uses[*m.key(entry.role, entry.run_id), m.group] for m in ruling.meters}
        full: dict[Meter, float | None] = {}
        for meter, uses in counts.items():
            most, window = meter.limit.count or 0, meter.limit.seconds
            if cap := meter.limit.sum:
                live = (
                    n for at, n in uses if not window or (entry.at - at).total_seconds() < window
                )
                full |= {meter: None} if sums.exceeds(cap, [meter.amount, *live]) else {}
                continue
            full |= meter.fullness(uses[-most][0] if 0 < most <= len(uses) else None, entry.at)
        if full:
            ruling = judge(
                spec,
                entry.role,
                call,
                Situation(full=full, owed=situation.owed, stated=situation.stated),
            )
        for meter, uses in counts.items() if ruling.verdict != DENY else ():
            uses.append((entry.at, meter.amount))
        return ruling


class _Account:
    """A role's spending as time goes on. Each amount is added, and later taken off, when due."""

    def __init__(self) -> None:
        self.totals = msgspec.structs.asdict(Spending())
        self.coming: list[tuple[datetime, str, int | Decimal]] = []

    def add(self, work: Delegation) -> None:
        self._count("concurrent", 1, work.created_at, work.ended_at)
        self._count("daily", 1, work.created_at, work.created_at + BUDGET_PERIOD)
        if spent_at := work.spent_at:
            self._count("tokens", work.tokens, spent_at, spent_at + BUDGET_PERIOD)
            self._count("cost", work.cost, spent_at, spent_at + BUDGET_PERIOD)

    def at(self, now: datetime) -> Spending:
        while self.coming and self.coming[0][0] <= now:
            _, name, amount = heappop(self.coming)
            self.totals[name] += amount
        return Spending(**self.totals)

    def _count(
        self, name: str, amount: int | Decimal, start: datetime, end: datetime | None
    ) -> None:
        heappush(self.coming, (start, name, amount))
        if end:
            heappush(self.coming, (end, name, -amount))
