"""What a person has stopped in a run goes to a person again, whatever a plan or a grant says.

The lookup is raw SQL, so that a hot call can send it with its other reads.
"""

from typing import Any

from handoffs import db
from handoffs.domain import jsontext
from handoffs.domain.kinds import REVIEW
from handoffs.models import Handoff
from handoffs.queries.objections import objection_query
from roles_app.gate.requests import ToolCall
from roles_app.models import Entry


def objection_to(asked: Entry | Handoff, payloads: dict[str, Any]) -> db.Call:
    """Gives a row if one of these was stopped in the same run. `payloads` is by kind."""
    wanted = {kind: jsontext.request_fingerprint(kind, p) for kind, p in payloads.items()}
    return objection_query(asked.workflow, asked.run_id, wanted)


def objection_to_call(entry: Entry, call: ToolCall) -> db.Call:
    """A call is stopped at its approval, or by a review after the fact."""
    kinds = f"tool:{call.tool}", REVIEW + call.tool
    return objection_to(entry, dict.fromkeys(kinds, call.arguments))


def was_stopped(entry: Entry, call: ToolCall) -> bool:
    return bool(db.query(*objection_to_call(entry, call)))
