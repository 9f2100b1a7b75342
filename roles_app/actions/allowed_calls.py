"""Records a tool call that is allowed at once. It is the busiest write of all, so it is raw SQL.

Such a call keeps its idempotency key in its own row, and any other call keeps it in an idempotency
record. No index spans the two, so whoever uses a key first takes an advisory lock on it.
"""

from typing import Any

from handoffs import db
from handoffs.actions.idempotency import MATCHING
from handoffs.audit_keys import new_mark
from handoffs.domain import jsontext, run_ids
from handoffs.models import Event
from handoffs.queries.pauses import IS_STOPPED
from roles_app.actions.ledger import Draft, rule
from roles_app.gate.rulings import Ruling
from roles_app.gate.tools import allowed
from roles_app.models import AllowedCall, Entry
from roles_app.queries.pauses import activity_of

_RUN = "handoffs_run r WHERE r.workflow = %(workflow)s AND r.key"
# The key is taken after the run is made, which is the order of every other action.
_PREPARE = f"""
    WITH made AS (
        INSERT INTO handoffs_run (workflow, key, started_at)
        SELECT %(workflow)s, %(run_id)s, %(now)s
        WHERE NOT EXISTS (SELECT FROM {_RUN} = %(run_id)s)
          AND NOT EXISTS (SELECT FROM {_RUN} = %(erased)s AND completed_at IS NOT NULL)
        ON CONFLICT DO NOTHING RETURNING 1)
    SELECT set_config('handrail.go',
        (NOT {IS_STOPPED} AND handrail_current_version(%(workflow)s) = %(version)s
            AND coalesce({db.try_lock_sql("%(key_hash)s")}, true))::text, true)
    FROM (SELECT count(*) FROM made) waited"""
_GIVEN = [name for name in db.attnames(AllowedCall) if name not in ("event_id", "run_id")]


def _insert(condition: str) -> str:
    """The lock keeps retention and erasure from deleting the run meanwhile."""
    return f"""
        INSERT INTO roles_app_allowedcall (event_id, run_id, {", ".join(_GIVEN)})
        SELECT nextval('handoffs_event_id_seq'), r.id, {db.columns(AllowedCall, "new", _GIVEN)}
        FROM json_populate_record(null::roles_app_allowedcall, %(row)s::json) new,
            {_RUN} = %(run_id)s AND {condition}
        FOR KEY SHARE OF r"""


_INSERT = _insert("true")
_IS_NEW = f"""r.completed_at IS NULL AND current_setting('handrail.go')::boolean
    AND NOT EXISTS (SELECT FROM {MATCHING})"""
_INSERT_IF_NEW = f"{_insert(_IS_NEW)} ON CONFLICT DO NOTHING RETURNING 1"


def try_to_record(draft: Draft, ruling: Ruling) -> bool:
    """In one round trip and a shared commit.

    False if it is paused, its run or key is used, or its version is no longer current.
    """
    params = _params(draft, ruling) | draft.attempt.scope | activity_of(draft.entry).params
    params |= {"now": draft.entry.at, "erased": run_ids.erased(params["workflow"], draft.run_id)}
    params["version"] = draft.entry.version_id
    calls = (_PREPARE, params), (_INSERT_IF_NEW, params)
    if len(params["row"]) > db.GROUP_LENGTH:
        return bool(db.together(*calls)[1])
    return bool(db.commit_in_group(*calls, lock=draft.run_id)[1])


def record_allowed(draft: Draft, ruling: Ruling) -> Entry:
    """With the run and the key locked."""
    db.query(_INSERT, _params(draft, ruling))
    return draft.entry


def _params(draft: Draft, ruling: Ruling) -> dict[str, Any]:
    entry, usual = draft.entry, allowed(draft.entry.subject)
    rule(entry, ruling)
    subject = run_ids.subject(entry.workflow, entry.run_id)
    event = db.new(Event, at=entry.at, type="tool.allowed", actor=str(draft.actor), subject=subject)
    sent = dict(draft.sent)
    del sent["tool"]
    names_run = bool(sent.pop("run_id", None))
    is_usual = ruling.reason == usual.reason and not ruling.warnings
    row = {
        "id": entry.id,
        "at": entry.at,
        "version_id": entry.version_id,
        "agent_id": entry.agent_id,
        "key": draft.attempt.key_hash,
        "names_run": names_run,
        "coined": entry.subject not in draft.spec.names,
        "role": entry.role,
        "tool": entry.subject,
        "mark": f"\\x{new_mark(event)}",
        "salt": f"\\x{entry.salt}",
        "request": jsontext.dumps(sent),
        "sub_agent": entry.sub_agent,
        "code": None if ruling.code == usual.code else ruling.code,
        "flags": entry.flags or None,
        "advice": None if is_usual else jsontext.dumps([ruling.reason, ruling.warnings]),
    }
    return {"row": jsontext.dumps(row), "workflow": entry.workflow, "run_id": entry.run_id}
