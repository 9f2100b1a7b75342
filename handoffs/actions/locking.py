"""Taking locks, always in one order: the run, the handoff, then any other row.

It uses raw SQL, because every decision and resume takes these locks in one round trip.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import transaction

from handoffs import clock, db
from handoffs.accounts.keys import PEOPLE, people_in
from handoffs.actions.changes import ENDPOINTS, Change
from handoffs.actions.idempotency import require_first_attempt
from handoffs.actions.timers import catch_up, schedule
from handoffs.domain import run_ids, votes
from handoffs.domain.callers import SYSTEM, AgentCaller, Person
from handoffs.domain.errors import Conflict, Forbidden, NotFound
from handoffs.domain.requirements import CAUSES
from handoffs.domain.states import PENDING
from handoffs.models import Handoff, Run
from handoffs.queries.decisions import outcome_label, status_words
from handoffs.queries.eligibility import why_barred, why_barred_anywhere
from handoffs.queries.handoffs import COLUMNS, TABLES, can_see, from_row, may_decide
from handoffs.queries.kinds import rules_of
from handoffs.queries.teams import team_names

# Only a reserved kind's hooks reach into the run, so only then is the run locked.
_LOCK = f"""
    WITH run AS (
        SELECT FROM handoffs_run
        WHERE (workflow, key) = (
            SELECT workflow, run_id FROM handoffs_handoff WHERE id = %(id)s AND hooked)
        FOR NO KEY UPDATE)
    SELECT {COLUMNS}, {ENDPOINTS} FROM {TABLES}
    WHERE h.id = %(id)s AND (SELECT count(*) FROM run) >= 0
    FOR NO KEY UPDATE OF h"""
_ACTOR_AND_HOLDER = f"""{PEOPLE} AND u.email = ANY(
    ARRAY[%(actor)s, (SELECT claimed_by FROM handoffs_handoff WHERE id = %(id)s)])"""


def upsert_run(condition: str = "true") -> str:
    """SQL that makes or locks a run, and returns its row as it is once locked.

    A run that was completed, and then erased, is still completed under its old id.
    """
    return f"""
        INSERT INTO handoffs_run AS r (workflow, key, started_at, completed_at)
        SELECT %(workflow)s, %(run_id)s, %(now)s, (
            SELECT completed_at FROM handoffs_run
            WHERE workflow = %(workflow)s AND key = {run_ids.ERASED_SQL})
        WHERE {condition}
        ON CONFLICT (workflow, key) DO UPDATE SET started_at = r.started_at
        RETURNING {db.columns(Run, "r")}"""


_LOCK_RUN = upsert_run()


def lock_run(workflow: str, run_id: str) -> Run:
    """Inside a transaction. The run is made if it is new."""
    return lock_run_and_read(workflow, run_id)[0]


def lock_run_and_read(workflow: str, run_id: str, *reads: db.Call) -> tuple[Run, list[db.Rows]]:
    """`reads` run just after the run is locked, in the same round trip."""
    params = {"workflow": workflow, "run_id": run_id, "now": clock.now()}
    rows, *read = db.together((_LOCK_RUN, params), *reads)
    return db.build(Run, rows[0]), read


@contextmanager
def changing(id: UUID, *reads: db.Call) -> Iterator[Change]:
    """One handoff, up to date with the clock, for a change that nothing else can come between.

    `reads` run just after the handoff is locked, and their rows are the change's `read`.
    """
    while True:
        with transaction.atomic():
            change = _change(*db.together((_LOCK, {"id": id}), *reads))
            # Overdue steps commit by themselves, so that a refused action does not undo them.
            overdue = catch_up(change)
            if not overdue:
                yield change
            schedule(change.handoff)
            change.batch.finish()
        if not overdue:
            return


def _change(rows: db.Rows, *read: db.Rows) -> Change:
    if not rows:
        raise NotFound("handoff")
    return Change(from_row(rows[0]), rows[0][-1], db.Batch(), read)


@contextmanager
def as_agent(id: UUID, actor: AgentCaller, *reads: db.Call) -> Iterator[Change]:
    with changing(id, *reads) as change:
        if not can_see(actor, change.handoff):
            raise NotFound("handoff")
        yield change


@contextmanager
def as_person(id: UUID, actor: Person, *reads: db.Call) -> Iterator[tuple[Change, Person]]:
    """Gives the actor's rights, read after the handoff. A holder with none loses the claim."""
    with changing(id, (_ACTOR_AND_HOLDER, {"id": id, "actor": actor.email}), *reads) as change:
        handoff, people = change.handoff, people_in(change.read[0])
        person = people.get(actor.email)
        if person is None or not can_see(person, handoff):
            raise NotFound("handoff")
        require_first_attempt(actor, id)
        if handoff.claimed_by and not may_decide(people.get(handoff.claimed_by), handoff):
            change.record("released", actor=SYSTEM, holder=handoff.claimed_by, cause="ineligible")
            change.drop_claim()
        change.caller = actor
        yield change, person


def require_pending(handoff: Handoff) -> None:
    if handoff.status != PENDING:
        by = votes.read_decision(handoff.decision).by if handoff.decision else []
        outcome = by and outcome_label(rules_of(handoff), handoff.outcome)
        who = f" by {' and '.join(by)} ({outcome})" if by else ""
        why = f" {CAUSES[handoff.void_cause]}" if handoff.void_cause else ""
        detail = f"This handoff has ended: it was {status_words(handoff)}{who}.{why}"
        raise Conflict("already_ended", detail)


def require_undecided(handoff: Handoff) -> None:
    require_pending(handoff)
    if handoff.final_at:
        detail = "This has just been decided. Its voter or a manager can still undo that."
        raise Conflict("undo_window", detail)


def require_reviewer(person: Person, handoff: Handoff) -> None:
    """That it is pending, and that the person is in one of its teams and is not barred."""
    require_undecided(handoff)
    if reason := why_barred(handoff, person.email):
        raise Forbidden("not_eligible", reason)
    if person.teams.isdisjoint(handoff.teams):
        teams = team_names(*handoff.teams)
        raise Forbidden("not_eligible", f"Only members of {teams} can work on this handoff.")


def require_impartial(person: Person, handoff: Handoff) -> None:
    """For a manager's powers, which nobody has over a handoff that any stage bars them from."""
    if reason := why_barred_anywhere(handoff, person.email):
        raise Forbidden("not_eligible", f"{reason} Ask another manager.")


def require_unheld(person: Person, handoff: Handoff) -> None:
    if handoff.claimed_by not in (None, person.email):
        raise Conflict("claimed", f"{handoff.claimed_by} holds this handoff.")
