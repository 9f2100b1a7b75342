"""The parts of the API's answers, as `FakeHandrail` makes them."""

import copy
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from handrail.wire import Json


def decision(
    outcome: str,
    rationale: str | None,
    edits: Mapping[str, Any] | None = None,
    answers: Mapping[str, Any] | None = None,
    condition: str | None = None,
) -> Json:
    return {
        "outcome": outcome,
        "decision_origin": "human-override",
        "by": ["reviewer@example.org"],
        "rationale": rationale,
        "edits": edits or {},
        "answers": answers or {},
        "condition": condition,
        "candidate": None,
    }


def handoff(id: str, kind: str, payload: Json, body: Json) -> Json:
    return {
        "id": id,
        "url": f"https://handrail.invalid/handoffs/{id}/",
        "kind": kind,
        "run_id": body.get("run_id"),
        "payload": payload,
        "state": body.get("state", {}),
        "due_at": datetime.now(UTC),
        "decision": None,
        "resume": None,
    }


def stages(kind: str, answer: Json) -> Json:
    """Unless the test gives others, a handoff has one stage, which is named after its kind."""
    id, status = answer.get("stage") or kind, answer["status"]
    by = answer.get("decision", {}).get("by", [])
    only = {"id": id, "team": "reviewers", "approvals": 1, "status": status, "by": by}
    return {"stage": id if status == "pending" else None, "stages": answer.get("stages") or [only]}


def unreviewed(code: str, reason: str) -> Json:
    return {"verdict": "allow", "code": code, "reason": reason}


def check(id: str) -> Json:
    nobody = {"handoff": None, "supervisor": None, "cause": None}
    return {
        "id": id,
        "code": "scripted",
        "reason": "Allowed.",
        "warnings": [],
        "runs": True,
    } | nobody


def edited(payload: Json, edits: Mapping[str, Any]) -> Json:
    payload = copy.deepcopy(payload)
    for path, value in edits.items():
        *way, last = (key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path))
        holder: Any = payload
        for key in way:
            holder = holder[int(key)] if isinstance(holder, list) else holder.setdefault(key, {})
        holder[int(last) if isinstance(holder, list) else last] = value
    return payload
