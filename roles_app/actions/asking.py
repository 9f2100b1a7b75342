"""Where the gate needs a person, it opens an ordinary handoff."""

from typing import Any

import msgspec

from handoffs.actions.opening import open_handoff
from handoffs.domain.callers import AgentCaller
from handoffs.domain.errors import Conflict
from handoffs.domain.kinds import Rules
from handoffs.domain.requests import OpenRequest
from handoffs.models import Handoff
from handoffs.queries.kinds import kinds_of
from roles_app.models import Entry
from roles_app.queries.restores import restored_since


def ask_a_person(
    rules: Rules,
    entry: Entry,
    payload: dict[str, Any],
    *,
    actor: AgentCaller,
    name: str | None = None,
    title: str = "",
    **fields: Any,
) -> Handoff:
    """`name` is the handoff's kind, where the rules' own id is a glob."""
    kind = kinds_of(actor.version_id)[rules.id][rules.role]
    if title and (rules.hook == "anomaly" or not kind.rules.title):
        kind = kind._replace(rules=msgspec.structs.replace(kind.rules, title=title))
    # A tool call is itself the agent's proposal, even where it opens a judgment step's handoff.
    kind = kind._replace(rules=msgspec.structs.replace(kind.rules, judgment=False))
    request = OpenRequest.model_construct(
        kind=name or rules.id, payload=payload, run_id=entry.run_id, role=entry.role, **fields
    )
    handoff = open_handoff(request, actor=actor, kind=kind).handoff
    entry.handoff_id = handoff.id
    return handoff


def voided(reason: str) -> Conflict:
    return Conflict("approval_voided", f"The current spec no longer allows this. {reason}")


def require_unrestored(handoff: Handoff) -> None:
    """An approval from before a restore may have been taken since the backup was made."""
    if restored_since(handoff.ended_at):
        detail = "Handrail was restored from a backup since this was approved. Ask again."
        raise Conflict("approval_voided", detail)
