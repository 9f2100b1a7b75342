"""Where the gate needs a person, it opens an ordinary handoff."""

from typing import Any
from uuid import UUID

import msgspec

from handoffs.actions.opening import open_handoff
from handoffs.domain.callers import AgentCaller
from handoffs.domain.kinds import Rules
from handoffs.domain.requests import GateRequest
from handoffs.domain.stages import Route
from handoffs.models import Handoff
from handoffs.queries.kinds import kinds_of
from roles_app.models import Entry


def ask_a_person(
    rules: Rules,
    entry: Entry,
    payload: dict[str, Any],
    *,
    actor: AgentCaller,
    name: str | None = None,
    title: str = "",
    route: Route | None = None,
    similar_to: UUID | None = None,
    **fields: Any,
) -> Handoff:
    """`name` is the handoff's kind, where the rules' own id is a glob."""
    kind = kinds_of(actor.version_id)[rules.id][rules.role]
    if title and (rules.hook == "anomaly" or not kind.rules.title):
        kind = kind._replace(rules=msgspec.structs.replace(kind.rules, title=title))
    # A tool call is itself the agent's proposal, even where it opens a judgment step's handoff.
    kind = kind._replace(rules=msgspec.structs.replace(kind.rules, judgment=False))
    request = GateRequest.model_construct(
        kind=name or rules.id, payload=payload, run_id=entry.run_id, role=entry.role, **fields
    )
    opened = open_handoff(request, actor=actor, kind=kind, route=route, similar_to=similar_to)
    handoff = opened.handoff
    entry.handoff_id = handoff.id
    return handoff
