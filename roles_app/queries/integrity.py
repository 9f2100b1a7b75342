"""Compares the entries with what the audit log says of them, for `audit verify`.

It is a report over every entry, so it is raw SQL.
"""

from collections.abc import Iterator
from itertools import chain

from handoffs.audit import erasure
from handoffs.audit.verifying import rows
from handoffs.domain import run_ids
from roles_app.gate.rulings import ALLOW, DENY

_RESULTS = "('step.finished', 'tool.result')"


def _hash(column: str) -> str:
    return f"encode(sha256(convert_to(n.salt || n.{column}, 'UTF8')), 'hex')"


# An entry's first event holds the hash of its request, and its last its standing.
_LOGGED = f"""
    SELECT (data->>'id')::uuid AS id, min(id) AS first, max(id) AS last,
        max(id) FILTER (WHERE data ? 'owes') AS owing,
        max(id) FILTER (WHERE type IN {_RESULTS} AND data->>'digest' IS NOT NULL) AS reported
    FROM handoffs_event
    WHERE starts_with(subject, 'run:') AND data ?& ARRAY['id', 'role', 'name', 'code'] GROUP BY 1"""
_RUN = run_ids.hashed_sql("n.workflow", "n.run_id")
# The subject of an event from 0.1.0 holds the run's id, and not its hash.
_NAMED = "substr(f.subject, length(n.workflow) + 6)"
_IN_ITS_RUN = f"""
    starts_with(f.subject, 'run:' || n.workflow || '/')
    AND {_RUN} IN ({_NAMED}, {run_ids.hashed_sql("n.workflow", _NAMED)})"""
_ERASED = f"""
    EXISTS (SELECT FROM handoffs_event x WHERE x.id > f.id
            AND x.subject IN (f.subject, 'run:' || n.workflow || '/' || {_RUN})
            AND x.type = '{erasure.SUBJECT_ERASED}')
    OR EXISTS (SELECT FROM handoffs_event x WHERE x.type = '{erasure.HANDOFF_ERASED}'
               AND x.handoff_id IN (
                   n.handoff_id, (SELECT handoff_id FROM roles_app_entry WHERE id = n.about)))"""
_FAULTS = f"""
    SELECT * FROM (
        SELECT coalesce(n.id, logged.id), n.at, CASE
            WHEN n.id IS NULL THEN
                CASE WHEN NOT EXISTS (SELECT FROM roles_app_allowedcall WHERE id = logged.id)
                THEN 'removed' END
            WHEN logged.id IS NULL THEN 'inserted'
            WHEN NOT ({_IN_ITS_RUN})
              OR (f.data->>'role', f.data->>'name')
                 <> (n.role,
                     CASE WHEN n.coined AND n.request IS NOT NULL THEN '' ELSE n.subject END)
              OR n.coined <> (f.data ? 'name_digest')
              OR (n.request IS NOT NULL AND {_hash("subject")} <> f.data->>'name_digest')
              OR l.data->>'code' <> n.code
              OR (f.type LIKE '%.denied' AND n.verdict <> '{DENY}')
              OR (f.type LIKE '%.allowed' AND n.verdict <> '{ALLOW}')
              OR (f.type = 'step.allowed' AND f.data->>'gate' IS DISTINCT FROM n.gate_id::text)
              OR (f.type IN ('step.allowed', 'tool.allowed', 'tool.pending')
                  AND f.data->'other_gates' IS DISTINCT FROM to_jsonb(n.other_gates))
              OR to_jsonb(n.owes) <> coalesce(r.data->'owes', o.data->'owes', '[]')
              OR n.branch IS DISTINCT FROM r.data->>'branch'
              OR {_hash("request")} <> f.data->>'digest'
              OR (n.result IS NOT NULL AND {_hash("result")} IS DISTINCT FROM r.data->>'digest')
              OR (n.result IS NULL AND n.request IS NOT NULL AND r.id IS NOT NULL)
                THEN 'altered'
            WHEN n.request IS NULL AND NOT ({_ERASED}) THEN 'emptied' END AS fault
        FROM ({_LOGGED}) logged
        JOIN handoffs_event f ON f.id = logged.first
        JOIN handoffs_event l ON l.id = logged.last
        LEFT JOIN handoffs_event r ON r.id = logged.reported
        LEFT JOIN handoffs_event o ON o.id = logged.owing
        FULL JOIN roles_app_entry n ON n.id = logged.id) compared
    WHERE fault IS NOT NULL"""
# An allowed call is its own event, so the seals vouch for all of it but its result.
_CALL_FAULTS = f"""
    SELECT * FROM (
        SELECT n.id, n.at, CASE
            WHEN n.result IS NOT NULL AND r.digest IS DISTINCT FROM encode(
                    sha256(convert_to(encode(n.salt, 'hex') || n.result, 'UTF8')), 'hex')
              OR (n.result IS NULL AND n.request IS NOT NULL AND r.digest IS NOT NULL)
                THEN 'altered'
            WHEN n.request IS NULL AND NOT EXISTS (
                SELECT FROM handoffs_event x
                WHERE x.subject = (SELECT subject FROM handoffs_log WHERE id = n.event_id LIMIT 1)
                  AND x.id > n.event_id AND x.type = '{erasure.SUBJECT_ERASED}')
                THEN 'emptied' END AS fault
        FROM roles_app_allowedcall n LEFT JOIN (
            SELECT DISTINCT ON (1) data->>'id' AS id, data->>'digest' AS digest
            FROM handoffs_event e WHERE type = 'tool.result' ORDER BY 1, e.id DESC
        ) r ON r.id = n.id::text) compared
    WHERE fault IS NOT NULL"""
_WORDS = {
    "removed": "was removed",
    "inserted": "was inserted: no event records it",
    "altered": "was altered: it does not match its events",
    "emptied": "has lost its content, with no erasure on the record",
}


def entry_faults() -> Iterator[str]:
    cutoff = erasure.last_cutoff()
    for id, at, fault in chain(rows(_FAULTS), rows(_CALL_FAULTS)):
        if not (fault == "emptied" and cutoff and at < cutoff):
            yield f"The run record {id} {_WORDS[fault]}."
