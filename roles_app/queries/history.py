"""Reads what a run's gates depend on."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from handoffs import db
from handoffs.domain import paths, votes
from handoffs.domain.kinds import NEEDS_INFO
from handoffs.domain.states import ACCEPTED, BY_FALLBACK, EXPIRED, REJECTED
from handoffs.models import Handoff
from handoffs.queries.handoffs import approved_payload, content_of, with_content
from handoffs.queries.kinds import rules_of
from roles_app.gate.history import Answer, Firing, History, Taken

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)

# For each step, the latest entry with each set of triggers that fired.
_STEPS = """
    SELECT * FROM (
        SELECT DISTINCT ON (subject, fired) subject, id, at, finished, fired
        FROM roles_app_entry,
            LATERAL (SELECT coalesce(finished_at < %(before)s, false) AS finished) f,
            LATERAL (SELECT CASE WHEN finished THEN owes ELSE '{}' END AS fired) o
        WHERE type = 'step' AND run_id = %(run_id)s AND workflow = %(workflow)s
          AND verdict = 'allow' AND at < %(before)s
        ORDER BY subject, fired, at DESC, id DESC) latest
    ORDER BY at, id"""
_ANSWERS = f"""
    SELECT id, kind, opened_at, status = '{ACCEPTED}', branch,
        EXISTS (SELECT FROM roles_app_entry WHERE gate_id = h.id AND at < %(before)s)
            OR EXISTS (SELECT FROM roles_app_restore WHERE at > h.ended_at AND at < %(before)s),
        coalesce(origin = '{BY_FALLBACK}', false),
        coalesce(agent_id = %(agent)s AND collected_at < %(before)s, false)
    FROM handoffs_handoff h
    WHERE run_id = %(run_id)s AND workflow = %(workflow)s AND NOT hooked AND ended_at < %(before)s
      AND status IN ('{ACCEPTED}', '{REJECTED}', '{EXPIRED}')
      AND outcome IS DISTINCT FROM '{NEEDS_INFO.id}'
    ORDER BY id"""


def history_of(
    workflow: str, run_id: str, *, agent_id: int = 0, step: str = "", before: datetime = _NEVER
) -> History:
    """As it stands for an agent that asks to take `step`, now or at an earlier time."""
    params = {"workflow": workflow, "run_id": run_id, "agent": agent_id, "before": before}
    taken: dict[str, Taken] = {}
    firings: dict[tuple[str, str], Firing] = {}
    for name, id, at, finished, owes in db.query(_STEPS, params):
        taken[name] = Taken(id, finished, tuple(owes))
        firings |= {(name, kind): Firing(name, kind, at) for kind in owes}
    answers = {row[0]: Answer(*row) for row in db.query(_ANSWERS, params)}
    usable = [id for id, answer in answers.items() if answer.branch == step and not answer.spent]
    for handoff in with_content(usable):
        answers[handoff.id] = msgspec.structs.replace(answers[handoff.id], **_approved(handoff))
    return History(taken, tuple(firings.values()), tuple(answers.values()))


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
