"""Reads allowed tool calls as entries, so that pages and documents need know only those."""

from typing import cast

from django.db.models import QuerySet

from handoffs import db
from handoffs.accounts.models import Agent
from handoffs.domain import jsontext
from handoffs.models import Run
from roles_app.gate.rulings import ALLOW
from roles_app.gate.tools import allowed
from roles_app.models import AllowedCall, Entry


def calls_of(run: Run) -> QuerySet[AllowedCall]:
    return AllowedCall.objects.filter(run=run.id)


def as_entries(calls: QuerySet[AllowedCall], *, requests: bool = True) -> list[Entry]:
    """They cannot be saved. A request may be a megabyte, so ask for those only if you read them."""
    calls = calls.select_related("run", "agent")
    return [_entry(call, requests) for call in (calls if requests else calls.defer("request"))]


def find_call(**which: object) -> Entry | None:
    return next(iter(as_entries(AllowedCall.objects.filter(**which))), None)


def _entry(call: AllowedCall, with_request: bool) -> Entry:
    run, agent = cast(Run, call.run), cast(Agent, call.agent)
    usual, request = allowed(call.tool), None
    reason, warnings = jsontext.loads(call.advice) if call.advice else (usual.reason, [])
    if with_request and call.request is not None:
        named = {"run_id": run.key} if call.names_run else {}
        request = jsontext.dumps({**named, "tool": call.tool, **jsontext.loads(call.request)})
    entry = db.new(
        Entry,
        id=call.id,
        at=call.at,
        workflow=run.workflow,
        run_id=run.key,
        version_id=call.version_id,
        agent_id=call.agent_id,
        agent_name=agent.name,
        role=call.role,
        sub_agent=call.sub_agent,
        type=Entry.Type.TOOL,
        subject=call.tool,
        coined=call.coined,
        salt=bytes(call.salt or b"").hex(),
        request=request,
        verdict=ALLOW,
        code=call.code or usual.code,
        reason="" if call.digest else reason,
        warnings=warnings,
        flags=call.flags or [],
        finished_at=call.finished_at,
        result=call.result,
    )
    entry._state.adding = False
    return entry
