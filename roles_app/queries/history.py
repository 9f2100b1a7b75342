"""Reads what a run's gates depend on."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

import msgspec

from handoffs import db
from handoffs.domain import paths, votes
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EXPIRED, REJECTED
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of, with_content
from handoffs.queries.kinds import rules_of
from roles_app.gate.history import EndedHandoff, Firing, History, Taken

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)

_TAKEN = """
    FROM roles_app_entry e
    WHERE type = 'step' AND verdict = 'allow' AND run_id = %(run_id)s AND workflow = %(workflow)s"""
_KEY = "e.subject, hash_array_extended(e.owes, 0)"
_ALIKE = f"SELECT id, at, finished_at {_TAKEN} AND ({_KEY}) = (k.subject, k.hash)"
# For each step and set of triggers that fired: the latest entry, and the latest that had its result
# by then. That is a few index probes for each, however often a loop has gone round.
_STEPS = f"""
    WITH RECURSIVE kinds(subject, hash, owes) AS (
        (SELECT {_KEY}, owes {_TAKEN} ORDER BY 1, 2 LIMIT 1)
        UNION ALL
        SELECT following.* FROM kinds k, LATERAL (
            SELECT {_KEY}, owes {_TAKEN} AND ({_KEY}) > (k.subject, k.hash)
            ORDER BY 1, 2 LIMIT 1) following)
    SELECT subject, id, at, coalesce(finished_at < %(before)s, false), owes
    FROM kinds k, LATERAL (
        ({_ALIKE} AND at < %(before)s ORDER BY at DESC, id DESC LIMIT 1)
        UNION
        ({_ALIKE} AND at < %(before)s AND k.owes <> '{{}}' AND finished_at < %(before)s
         ORDER BY at DESC, id DESC LIMIT 1)) latest
    ORDER BY at, id"""
# Handoffs that the gates cannot tell apart come as one, so a long loop costs no row for each round.
# Only an unused acceptance of the step that is asked for keeps its id.
_ANSWERS = f"""
    WITH ended AS (
        SELECT id, kind, opened_at, status = '{ACCEPTED}' AS accepted, branch,
            CASE WHEN branch IS DISTINCT FROM %(step)s THEN true ELSE
                EXISTS (SELECT FROM roles_app_entry WHERE gate_id = h.id AND at < %(before)s)
                OR id IN (
                    SELECT unnest(other_gates) FROM roles_app_entry
                    WHERE run_id = %(run_id)s AND workflow = %(workflow)s
                      AND other_gates IS NOT NULL AND at < %(before)s)
                OR ended_at < (
                    SELECT coalesce(max(at), '-infinity') FROM roles_app_restore
                    WHERE at < %(before)s) END AS spent,
            coalesce(origin = '{BY_FALLBACK}', false) AS by_fallback,
            coalesce(agent_id = %(agent)s AND collected_at < %(before)s, false) AS resumed
        FROM handoffs_handoff h
        WHERE run_id = %(run_id)s AND workflow = %(workflow)s AND NOT hooked
          AND ended_at < %(before)s AND status IN ('{ACCEPTED}', '{REJECTED}', '{EXPIRED}')
          AND outcome IS DISTINCT FROM '{NEEDS_INFO.id}'
        OFFSET 0)
    SELECT CASE WHEN spent THEN '{UUID(int=0)}' ELSE id END,
        kind, max(opened_at), accepted, branch, spent, by_fallback, resumed
    FROM ended GROUP BY 1, kind, accepted, branch, spent, by_fallback, resumed ORDER BY 1"""


def history_of(
    workflow: str, run_id: str, *, agent_id: int = 0, step: str = "", before: datetime = _NEVER
) -> History:
    """As it stands for an agent that asks to take `step`, now or at an earlier time."""
    params = {"workflow": workflow, "run_id": run_id, "agent": agent_id, "before": before}
    taken: dict[str, Taken] = {}
    firings: dict[tuple[str, str], Firing] = {}
    for name, id, at, finished, owes in db.query(_STEPS, params):
        taken[name] = Taken(id, at, finished, tuple(owes) if finished else ())
        firings |= {(name, kind): Firing(name, kind, at) for kind in taken[name].owes}
    answers = [EndedHandoff(*row) for row in db.query(_ANSWERS, params | {"step": step})]
    unused = with_content([answer.id for answer in answers if not answer.spent])
    approved = {handoff.id: _approved(handoff) for handoff in unused}
    answers = [msgspec.structs.replace(a, **approved.get(a.id, {})) for a in answers]
    return History(taken, tuple(firings.values()), tuple(answers))


def _approved(handoff: Handoff) -> dict[str, Any]:
    if content_of(handoff) is None or handoff.decision is None:
        return {"spent": True}  # erased: nothing shows what was approved
    rules, decision = rules_of(handoff), votes.read_decision(handoff.decision)
    values = {}
    for fields, given in (
        (rules.answers, decision.answers),
        (rules.fields, approved_payload(handoff)),
    ):
        for path in (paths.split(field.name) for field in fields):
            if (value := paths.get(given, path)) is not paths.MISSING:
                values[path] = value
    return {"condition": decision.condition, "values": values}
