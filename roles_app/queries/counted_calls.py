"""The recorded tool calls that a limit may count: those that were allowed, or wait, or were run.

It uses raw SQL, because a run's first call under a limit asks whether it has any to count.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast

from handoffs import clock, db
from handoffs.domain import jsontext, run_ids, states
from handoffs.models import Handoff, Run
from handoffs.queries.handoffs import approved_payload
from roles_app.gate.requests import ToolCall
from roles_app.gate.rulings import ALLOW, DENY, PENDING
from roles_app.models import AllowedCall, Entry
from roles_app.queries.checks import request_of
from roles_app.queries.requirements import call_with
from roles_app.spec import Spec

_READ_AT_ONCE = 200  # a request may be a megabyte
_LONGEST_CHECK = timedelta(minutes=1)  # a call gets its id before it waits for locks
_ANY_IN_RUN = """
    SELECT EXISTS (
        SELECT FROM roles_app_entry WHERE workflow = %(workflow)s AND run_id = ANY(%(keys)s::text[])
            AND version_id <= %(version)s)
    OR EXISTS (
        SELECT FROM handoffs_run r JOIN roles_app_allowedcall c ON c.run_id = r.id
        WHERE r.workflow = %(workflow)s AND r.key = ANY(%(keys)s::text[])
            AND c.version_id <= %(version)s)"""
_AMOUNT = "SELECT max(amount) FROM roles_app_use WHERE entry_id = %s AND amount_of = %s"


class CountedCall(NamedTuple):
    id: UUID
    at: datetime
    tool: str  # blank if its name was erased
    call: ToolCall | None  # with any approved edits. None once it is erased
    judged_again: tuple[datetime, ...] = ()  # its confirmations and its resume
    edited_at: datetime | None = None
    waits: bool = False


class Records(NamedTuple):
    allowed: QuerySet[AllowedCall]
    entries: QuerySet[Entry]

    @property
    def final(self) -> "Records":
        """Those that asked nobody, so that nothing can change them."""
        return self._replace(entries=self.entries.filter(verdict=ALLOW, supervisor=None))


def since(workflow: str, role: str, instant: datetime) -> Records:
    """Those that were made, confirmed, decided or resumed since then."""
    recent = Q(id__gte=clock.first_id(instant - _LONGEST_CHECK))
    own = Entry.objects.filter(workflow=workflow)
    late = Handoff.objects.filter(workflow=workflow, role=role, hooked=True)
    late = late.filter(Q(ended_at__gte=instant) | Q(collected_at__gte=instant))
    ids = own.filter(recent, role=role).values("id")
    ids = ids.union(
        own.filter(recent, type=Entry.Type.CONFIRMATION).values("about"),
        own.filter(handoff__in=late).values("id"),
    )
    allowed = AllowedCall.objects.filter(recent, version__workflow=workflow, role=role)
    return Records(allowed, _standing(role).filter(id__in=ids))


def in_run(workflow: str, role: str, run_id: str, *, up_to: int) -> Records | None:
    """Those that were judged on the version with this id, or an earlier one."""
    keys = [run_id, run_ids.erased(workflow, run_id)]
    if not db.query(_ANY_IN_RUN, {"workflow": workflow, "keys": keys, "version": up_to})[0][0]:
        return None
    runs = Run.objects.filter(workflow=workflow, key__in=keys)
    return Records(
        AllowedCall.objects.filter(run__in=runs, role=role, version__lte=up_to),
        _standing(role).filter(workflow=workflow, run_id__in=keys, version__lte=up_to),
    )


def _standing(role: str) -> QuerySet[Entry]:
    """Without those that were given back."""
    refused = Q(handoff__hooked=True) & ~Q(handoff__status__in=[states.PENDING, states.ACCEPTED])
    return Entry.objects.filter(type=Entry.Type.TOOL, role=role).exclude(Q(verdict=DENY) | refused)


def read(
    spec: Spec, records: Records, *, of: Callable[[str], bool], without: Collection[str] = ()
) -> Iterator[CountedCall]:
    """`of` picks their tools, and `without` has ids to leave out."""
    for ids in _pages(records.allowed, "tool", of, without):
        rows = AllowedCall.objects.filter(id__in=ids).order_by("id")
        for id, at, tool, request in rows.values_list("id", "at", "tool", "request"):
            sent = request and {"tool": tool, **jsontext.loads(request)}
            yield CountedCall(id, at, tool, ToolCall.model_validate(sent) if sent else None)
    for ids in _pages(records.entries, "subject", of, without):
        confirmed = defaultdict(list)
        answers = Entry.objects.filter(about__in=ids, type=Entry.Type.CONFIRMATION, verdict=ALLOW)
        for about, at in answers.order_by("at").values_list("about", "at"):
            confirmed[about].append(at)
        for entry in Entry.objects.filter(id__in=ids).select_related("handoff").order_by("id"):
            yield _of_entry(spec, entry, confirmed[entry.id])


def _pages(
    rows: QuerySet[AllowedCall] | QuerySet[Entry],
    column: str,
    of: Callable[[str], bool],
    without: Collection[str],
) -> Iterator[RawSQL]:
    tools = list(filter(of, rows.values_list(column, flat=True).distinct()))
    found = rows.filter(**{f"{column}__in": tools}).values_list(Cast("id", TextField()), flat=True)
    ids = sorted(id for id in found if id not in without)
    for start in range(0, len(ids), _READ_AT_ONCE):
        yield RawSQL("SELECT unnest(%s::uuid[])", [ids[start : start + _READ_AT_ONCE]])


def _of_entry(spec: Spec, entry: Entry, confirmed: list[datetime]) -> CountedCall:
    call = request_of(entry, ToolCall) if entry.request else None
    handoff, waits = entry.handoff, entry.verdict == PENDING
    counted = CountedCall(entry.id, entry.at, entry.subject, call, tuple(confirmed), waits=waits)
    if not (handoff and handoff.hooked):
        return counted
    if handoff.collected_at and not handoff.void_cause:
        counted = counted._replace(judged_again=(*confirmed, handoff.collected_at), waits=False)
    if handoff.edited_fields:
        call = call and call_with(spec, entry, approved_payload(handoff))
        counted = counted._replace(call=call, edited_at=handoff.ended_at)
    return counted


def amount_counted(id: UUID, path: str) -> Decimal | None:
    """What an earlier cap found at this path of the call, if it is still stored."""
    amount: Decimal | None = db.query(_AMOUNT, [id, path])[0][0]
    return amount
