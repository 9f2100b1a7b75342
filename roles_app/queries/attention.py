"""Where people's time went, and what a spot-check plan would have saved of it.

Raw SQL sends a long list of ids as one parameter.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from handoffs import clock
from handoffs.domain import jsontext, votes
from handoffs.domain.kinds import NEEDS_INFO, Rules
from handoffs.domain.states import BY_PERSON, EARNED, OVERRULED, REJECTED, UNCHANGED
from handoffs.models import Content, Event, Handoff
from roles_app.gate import judge
from roles_app.gate.requests import ToolCall
from roles_app.gate.tools import values_of
from roles_app.gate.trials import PastCall, Trial, try_plan, wants_a_person
from roles_app.models import Entry
from roles_app.spec import Spec
from roles_app.spec.autonomy import is_overruled, may_be_earned, obstacle, plan_id, streak_name
from roles_app.spec.model.autonomy import Plan, percent

DAYS = 30
MOST_DECISIONS = 20_000
QUICK_SECONDS = 3  # an approval in less was hardly read
LONGEST_SECONDS = 300  # past this, the reviewer was probably doing something else
PROPOSED = [Plan(after=after, sample=0.1) for after in (100, 50, 25)]  # the safest first

_READ = (
    *("id", "workflow", "role", "kind", "team", "agent_id", "hooked", "band", "status"),
    *("opened_at", "ended_at", "decided_by", "voters", "agreement", "edited_fields"),
    *("claim_seconds", "decide_seconds", "corrected_at", "withdrawn_at"),
    *("run_id", "fingerprint", "outcome"),
)
_VOTES = "handoff.voted", "handoff.accepted", "handoff.rejected"
_MOVES = "handoff.opened", "handoff.moved", "handoff.reassigned"


class Decided(NamedTuple):
    row: Any  # the columns in _READ
    call: PastCall


class _Turn(NamedTuple):
    """One person's vote."""

    at: datetime
    person: str
    handoff: UUID
    team: str  # that had the handoff
    since: datetime  # the opening, or the vote before


@dataclass
class Spent:
    """One team's decisions on one kind."""

    workflow: str
    kind: str
    team: str
    total: int = 0
    unchanged: int = 0
    edited: int = 0  # or accepted against the agent's advice
    rejected: int = 0
    corrected: int = 0
    quick: int = 0  # of those approved unchanged
    earlier_votes: int = 0  # which the counts above leave out
    seconds: float = 0

    @property
    def is_hurried(self) -> bool:
        return self.quick >= 5 and self.quick * 4 >= self.unchanged


class Proposal(NamedTuple):
    spec: Spec
    kind: Rules
    trial: Trial
    is_in_spec: bool

    @property
    def lines(self) -> str:
        """To paste into the rule."""
        plan, is_tool = self.trial.plan, self.kind.hook == "tool"
        head = f"- {'tool_id' if is_tool else 'handoff_id'}: {plan_id(self.kind.id)}"
        return f"{head}\n  autonomy: {{after: {plan.after}, sample: {percent(plan.sample)}}}"


def recent_decisions(*, days: int = DAYS, workflow: str | None = None) -> list[Decided]:
    """By people, oldest first.

    Nothing records how long a page was open. So a vote's time counts from the latest of the
    handoff's arrival, its claim, its vote before, and that person's previous vote.
    """
    found = Handoff.objects.filter(origin=BY_PERSON, ended_at__gte=clock.now() - timedelta(days))
    rows = _latest(found.filter(workflow=workflow) if workflow else found)[::-1]
    previous: dict[str, datetime] = {}
    times: dict[UUID, list[tuple[str, float]]] = defaultdict(list)
    for turn in sorted(_turns(rows), key=lambda turn: turn.at):
        since = max(turn.since, previous.get(turn.person, turn.since))
        previous[turn.person] = turn.at
        seconds = min((turn.at - since).total_seconds(), LONGEST_SECONDS)
        times[turn.handoff].append((turn.team, max(seconds, 0)))
    return [Decided(row, _as_call(row, times[row.id])) for row in rows]


def _turns(rows: list[Any]) -> Iterator[_Turn]:
    """A vote that does not end its handoff at once is only in the log."""
    voted = Event.objects.filter(handoff__in=_ids(rows), type="handoff.voted").values("handoff")
    logs = defaultdict(list)
    events = Event.objects.filter(handoff__in=voted, type__in=_VOTES + _MOVES).order_by("id")
    for event in events.values_list("handoff", "type", "at", "actor", "data", named=True):
        logs[event.handoff].append(event)
    for row in rows:
        team, since = row.team, row.opened_at
        if row.id not in logs:
            yield _Turn(row.ended_at, row.decided_by, row.id, team, since)
        for _, type, at, actor, data in logs.get(row.id, ()):
            if type in _MOVES:
                team = data.get("team") or team
            elif type == "handoff.voted" or (data.get("by") and "after_undo_window" not in data):
                yield _Turn(at, actor, row.id, team, since)
                since = at


def _latest(handoffs: QuerySet[Handoff]) -> list[Any]:
    return list(handoffs.order_by("-ended_at").values_list(*_READ, named=True)[:MOST_DECISIONS])


def _undecided(workflow: str, kinds: set[str], since: datetime) -> Iterator[Decided]:
    """Those that were put to people, and ended without them."""
    ended = Handoff.objects.filter(workflow=workflow, kind__in=kinds, ended_at__gte=since)
    for row in _latest(ended.exclude(origin__in=[BY_PERSON, EARNED])):
        yield Decided(row, PastCall(row.id, row.agent_id, row.opened_at, "", 0, is_decided=False))


def _as_call(row: Any, times: list[tuple[str, float]]) -> PastCall:
    *earlier, (_, seconds) = times
    # These two are in working seconds, so they are equal outside working hours.
    if row.claim_seconds is not None and (row.decide_seconds or 0) > row.claim_seconds:
        seconds = min(seconds, row.decide_seconds - row.claim_seconds)
    faults = {
        "sent back": row.status == REJECTED and row.outcome == NEEDS_INFO.id,
        "rejected": row.status == REJECTED,
        "edited": row.edited_fields,
        OVERRULED: row.agreement == OVERRULED,
        "corrected": row.corrected_at,
    }
    fault = next((name for name, holds in faults.items() if holds), "")
    later = {"corrected_at": row.corrected_at, "withdrawn_at": row.withdrawn_at}
    call = PastCall(row.id, row.agent_id, row.opened_at, fault, seconds, **later)
    return call._replace(earlier_votes=earlier) if earlier else call


def time_spent(decisions: Sequence[Decided]) -> list[Spent]:
    """The most time first."""
    found: dict[tuple[str, str, str], Spent] = {}

    def of(row: Any, team: str) -> Spent:
        key = row.workflow, row.kind, team
        return found.get(key) or found.setdefault(key, Spent(*key))

    for row, call in decisions:
        for team, seconds in call.earlier_votes:
            of(row, team).earlier_votes += 1
            of(row, team).seconds += seconds
        spent = of(row, row.team)
        is_unchanged = call.was_approved_unchanged
        spent.total += 1
        spent.unchanged += is_unchanged
        spent.edited += call.fault in ("edited", OVERRULED)
        spent.rejected += row.status == REJECTED
        spent.corrected += row.corrected_at is not None
        spent.quick += is_unchanged and call.seconds < QUICK_SECONDS
        spent.seconds += call.seconds
    return sorted(found.values(), key=lambda spent: -spent.seconds)


def proposals(spec: Spec, decisions: Sequence[Decided], *, own: bool = True) -> Iterator[Proposal]:
    """A plan for each kind that one would help, with its trial. `own` tries the spec's too."""
    history = [each for each in decisions if each.row.workflow == spec.workflow]
    kinds = {
        key: kind
        for key in {(row.role, row.kind) for row, _ in history}
        if (kind := spec.kind(*key)) and not obstacle(spec, kind) and (own or not kind.has_plan)
    }
    if history := [each for each in history if (each.row.role, each.row.kind) in kinds]:
        history += _undecided(spec.workflow, {id for _, id in kinds}, history[0].row.ended_at)
    by_kind: dict[tuple[str, str], list[PastCall]] = defaultdict(list)
    for row, call in _in_order(history):
        if _could_be_planned(row):
            by_kind[row.role, row.kind].append(call)
    for key, calls in by_kind.items():
        if (kind := kinds.get(key)) is None:
            continue
        if plan := spec.plans.get(key):
            covered = _judged(spec, kind, _covered(plan, kind, calls))
            yield Proposal(spec, kind, try_plan(plan, covered), True)
        # Judging is the slow part, and can only take savings away.
        elif _helpful(calls) and (trial := _helpful(_judged(spec, kind, calls))):
            yield Proposal(spec, kind, trial, False)


def _in_order(decisions: list[Decided]) -> Iterator[Decided]:
    """As they came, marking each that a person had by then stopped in its run."""
    stopped: dict[tuple[str, str, str | None], datetime] = {}  # None stands for the whole kind
    for row, call in sorted(decisions, key=lambda each: each.row.opened_at):
        same, any_of_kind = (row.run_id, row.kind, row.fingerprint), (row.run_id, row.kind, None)
        if any(key in stopped and stopped[key] <= call.at for key in (same, any_of_kind)):
            call = call._replace(was_stopped=True)
        at = row.ended_at if call.is_decided and row.status == REJECTED else row.corrected_at
        key = any_of_kind if call.fault == "sent back" and not row.hooked else same
        if at and row.fingerprint:
            stopped[key] = min(at, stopped.get(key, at))
        yield Decided(row, call)


def _helpful(calls: list[PastCall]) -> Trial | None:
    trials = (try_plan(plan, calls) for plan in PROPOSED)
    return next((trial for trial in trials if trial.saved >= trial.calls / 5 > 0), None)


def _judged(spec: Spec, kind: Rules, calls: list[PastCall]) -> list[PastCall]:
    """Adds what each call's request shows, such as that no plan would have stood in for it."""
    not_single = _not_single(calls)
    calls = [call._replace(is_single=False) if call.id in not_single else call for call in calls]
    if kind.hook != "tool":
        return _with_advice(spec, kind, calls)
    found = {call.id: call for call in calls}
    for id, call, owes in _tool_calls(calls):
        ruling = judge(spec, kind.role, call)
        is_alone = ruling.sole_rule and ruling.sole_rule.kind == kind and not owes
        found[id] = found[id]._replace(
            needs_person=bool(not is_alone or call.revises or wants_a_person(call, ruling)),
            agent_version=call.agent_version or "",
        )
    return list(found.values())


def _ids(calls: Sequence[Any]) -> RawSQL:
    """A parameter for each id takes longer to send than the query takes to run."""
    return RawSQL("SELECT unnest(%s::uuid[])", [[call.id for call in calls]])


def _not_single(calls: list[PastCall]) -> set[UUID]:
    """Those decided in bulk, or with a standing approval. The pattern spares reading the rest."""
    rows = Handoff.objects.filter(id__in=_ids(calls), decision__regex='"(bulk|grant)"')
    texts = rows.values_list("id", "decision").iterator(50)
    read = ((id, votes.read_decision(str(text))) for id, text in texts)
    return {id for id, decision in read if True in (decision.bulk, decision.grant)}


def _tool_calls(calls: list[PastCall]) -> Iterator[tuple[UUID, ToolCall, list[str]]]:
    """Each one's handoff, request and debts, unless erased. Whole entries would be slow to load."""
    entries = Entry.objects.filter(handoff__in=_ids(calls), type=Entry.Type.TOOL)
    rows = entries.exclude(request=None).values_list("handoff", "request", "owes")
    for id, request, owes in rows.iterator(50):
        yield id, ToolCall.model_validate(jsontext.loads(str(request))), owes


def _with_advice(spec: Spec, kind: Rules, calls: list[PastCall]) -> list[PastCall]:
    """An erased handoff's advice is unknown, so it saves nothing."""
    found = {call.id: call._replace(needs_person=True) for call in calls}
    columns = "handoff", "evidence", "handoff__decision", "handoff__revises"
    rows = Content.objects.filter(handoff__in=_ids(calls)).values_list(*columns)
    for id, text, decision, revises in rows.iterator(50):
        evidence, fault = jsontext.loads(text), found[id].fault
        advice = evidence.get("recommendation")
        outcome = kind.outcome(advice["outcome"]) if advice else None
        if not (outcome and may_be_earned(spec, outcome)):
            continue
        is_unchanged = found[id].is_decided and found[id].was_approved_unchanged
        if is_unchanged and is_overruled(kind, evidence, votes.read_decision(decision)):
            fault = OVERRULED
        found[id] = found[id]._replace(
            fault=fault,
            needs_person=bool(revises),
            outcome=streak_name(advice),
            agent_version=evidence.get("agent_version", ""),
        )
    return list(found.values())


def _could_be_planned(row: Any) -> bool:
    """At most one person voted and, if it is a declared handoff, the agent advised accepting it."""
    advised_against = row.status == REJECTED and row.agreement == UNCHANGED
    return len(row.voters) <= 1 and (row.hooked or (row.band and not advised_against))


def _covered(plan: Plan, kind: Rules, calls: list[PastCall]) -> list[PastCall]:
    """Those that were erased cannot be tried against a condition, and are left out."""
    if plan.when is None:
        return calls
    if kind.hook:
        seen = ((id, values_of(call, kind.role)) for id, call, _ in _tool_calls(calls))
    else:
        contents = Content.objects.filter(handoff__in=_ids(calls)).only("payload").iterator(50)
        seen = ((c.handoff_id, jsontext.loads(c.payload)) for c in contents)
    covered = {id for id, values in seen if plan.covers(values)}
    return [call for call in calls if call.id in covered]


def proposal_document(proposal: Proposal) -> dict[str, Any]:
    trial = proposal.trial
    return {
        "id": plan_id(proposal.kind.id),
        "role": proposal.kind.role,
        "proposed": not proposal.is_in_spec,
        "after": trial.plan.after,
        "sample": trial.plan.sample,
        "outgoing_limit": round(trial.plan.outgoing_limit, 9),
        "decisions": trial.calls,
        "saved": round(trial.saved),
        "let_through": [
            {"handoff": call.id, "was": call.fault, "chance": round(chance, 4)}
            for call, chance in trial.let_through
        ],
    }
