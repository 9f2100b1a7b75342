"""The way from an empty site to a first handoff."""

import shlex
from typing import Any, NamedTuple

import msgspec
from django.conf import settings

from handoffs.accounts.models import Agent
from handoffs.domain import jsontext
from handoffs.domain.kinds import Field, Rules
from handoffs.domain.payloads import field_errors
from roles_app.queries.specs import current_spec

STARTER_SPEC = """\
# An agent may not pay a claim until someone in the team "accounts" has approved it.
workflow: expenses
agent_roles:
  - role_id: expense-agent
    hitl_handoffs:
      - handoff_id: approve-claim
        title: "Pay {amount} to {claimant}"
        payload_to_human:
          - claimant
          - {name: amount, schema: {type: number}, editable: true}
          - purpose
        resume_branch: pay-claim
        sla_ref: Accounts - 60 min
"""

_BY_TYPE: dict[str, Any] = {"number": 100, "integer": 1, "boolean": True, "array": [], "object": {}}


class Call(NamedTuple):
    kind: str
    open: str
    resume: str
    needs_editing: bool  # a made-up value does not fit its schema


def example_call(agent: Agent) -> Call | None:
    """The two commands with which this agent opens a handoff, with made-up values, and resumes."""
    kinds = current_spec(agent.workflow).declared_kinds
    calls = [_call(kind, agent) for kind in kinds if kind.direct and kind.role in agent.roles]
    return min(calls, key=lambda call: call.needs_editing, default=None)


def _call(kind: Rules, agent: Agent) -> Call:
    payload: dict[str, Any] = {}
    for field in sorted(kind.fields, key=lambda field: field.name):
        if not field.optional:
            _put(payload, field)
    body: dict[str, Any] = {"kind": kind.id, "payload": payload}
    if len(agent.roles) > 1:
        body["role"] = kind.role
    if kind.judgment:
        body["recommendation"] = {"outcome": kind.outcomes[0].id, "confidence_band": "low"}
        body["sources"] = [{"name": "example", "confidence_band": "unknown"}]
    address = f"{settings.BASE_URL}/api/v1/handoffs"
    key = '-H "Authorization: Bearer $HANDRAIL_KEY"'
    text = shlex.quote(msgspec.json.format(jsontext.dumps(body), indent=0))
    return Call(
        kind.name,
        f'curl {shlex.quote(address)} \\\n  {key} \\\n  -H "Content-Type: application/json" \\\n'
        f"  -d {text}",
        f"curl -X POST '{address}/ID/resume?wait=60' \\\n  {key}",
        needs_editing=bool(field_errors(kind.fields, payload, at="payload", closed=False)),
    )


def _put(payload: dict[str, Any], field: Field) -> None:
    *parents, last = field.name.split(".")
    for parent in parents:
        if not isinstance(payload.get(parent), dict):
            payload[parent] = {}
        payload = payload[parent]
    schema = field.schema if isinstance(field.schema, dict) else {}
    for listed in (schema.get("examples"), schema.get("enum")):
        if listed:
            payload[last] = listed[0]
            return
    value = _BY_TYPE.get(str(schema.get("type")), f"Example {last.replace('_', ' ')}")
    payload[last] = {} if value == {} else value
