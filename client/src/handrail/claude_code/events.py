"""What to tell Claude Code about each event. None is no opinion: its own permissions apply."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from handrail import asking, values
from handrail.errors import HandrailError, Refused
from handrail.wire import Flow, Json, Session, given

SPAWN_TOOLS = ("Agent", "Task")
DEFAULT_AGENT_TYPE = "general-purpose"
# How a sub-agent gives its report in auto mode. Every role must be able to finish.
HAND_BACK = "SubagentHandback"
_ID = re.compile(r"\w[\w.-]{0,99}")
_AS_JSON = "This edge has a contract, so write the {} as one JSON object with those fields."


class Options(NamedTuple):
    role: str | None  # the main thread's
    run_id: str | None
    roles: Mapping[str, str]  # by agent type
    skip_prompts: bool

    def role_of(self, agent_type: str) -> str:
        """The name that `handrail import` gives this agent's role, unless it is mapped."""
        if agent_type in self.roles or _ID.fullmatch(agent_type):
            return self.roles.get(agent_type, agent_type)
        letters = unicodedata.normalize("NFKD", agent_type).lower()
        letters = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", letters)
        kept = (c if unicodedata.category(c)[0] in "LMN" or c == "_" else " " for c in letters)
        return unicodedata.normalize("NFC", "-".join("".join(kept).split()))[:100] or agent_type

    def scope(self, event: Json) -> Json:
        agent_type = event.get("agent_type")
        if event.get("agent_id") and not agent_type:
            raise HandrailError("This sub-agent has no agent_type, so its role is unknown.")
        role = self.role_of(agent_type) if agent_type else self.role
        return given(run_id=self.run_of(event), role=role)

    def run_of(self, event: Json) -> str:
        if not (run_id := self.run_id or event.get("session_id")):
            raise HandrailError("The event has no session_id.")
        return str(run_id)

    def target(self, spawn: Json) -> str:
        return self.role_of(spawn.get("subagent_type") or DEFAULT_AGENT_TYPE)


def denial(reason: str) -> Json:
    return _answer(permissionDecision="deny", permissionDecisionReason=reason)


def before_tool(session: Session, options: Options, event: Json) -> Flow[Json | None]:
    tool, arguments = event["tool_name"], event["tool_input"]
    if not isinstance(arguments, dict):
        raise HandrailError("tool_input is not a JSON object.")
    if tool == HAND_BACK:
        return None
    if tool in SPAWN_TOOLS:
        return (yield from _before_spawn(session, options, event))
    # As a fact too, so that a command approved for one directory is not rejoined from another.
    where = given(directory=event.get("cwd")) or None
    body = options.scope(event) | given(tool=tool, arguments=arguments, context=where, facts=where)
    [verdict] = yield from asking.settle(session, [asking.ToolCall(body)])
    if not verdict.allowed:
        return denial(verdict.message)
    edited = verdict.arguments if verdict.edited else None
    return _leave(options, bool(verdict.decision), verdict.message, verdict.note, edited)


def after_subagent(session: Session, options: Options, event: Json) -> Flow[Json | None]:
    """Closes a delegation to the sub-agent's role, which frees its place in the budget."""
    if not event.get("agent_type"):  # one of Claude Code's own, which no tool call spawned
        return None
    report = _fields(event.get("last_assistant_message") or "", "report")
    for id in (yield from _open(session, options, event, options.role_of(event["agent_type"]))):
        try:
            yield from session.post(f"/delegations/{id}/deliverable", {"deliverable": report})
        except Refused as refusal:
            if refusal.status == 409:  # a sibling that stopped at the same time closed this one
                continue
            if refusal.status == 422 and not event.get("stop_hook_active"):
                reason = f"{refusal.detail} {_AS_JSON.format('last message')}"
                return {"decision": "block", "reason": reason}
            yield from session.post(f"/delegations/{id}/cancel", {"reason": refusal.detail})
        break
    return None


def after_failed_tool(session: Session, options: Options, event: Json) -> Flow[None]:
    if event["tool_name"] in SPAWN_TOOLS:
        spawn = event["tool_input"]
        for id in (yield from _open(session, options, event, options.target(spawn), spawn)):
            yield from session.post(f"/delegations/{id}/cancel", {"reason": "The spawn failed."})
            break


def _before_spawn(session: Session, options: Options, event: Json) -> Flow[Json | None]:
    spawn = event["tool_input"]
    to = options.target(spawn)
    task = (spawn.get("description") or spawn.get("prompt") or to)[:2000]
    body = options.scope(event) | {"to": to, "task": task, "brief": _brief(spawn)}
    try:
        [check] = yield from asking.settle(session, [asking.Brief(body)])
    except Refused as refusal:
        if not any(error["field"].startswith("brief") for error in refusal.errors):
            raise
        return denial(f"{refusal.detail} {_AS_JSON.format('prompt')}")
    if check["verdict"] != "allow":
        return denial(check["reason"])
    return _leave(options, bool(check["handoff"]), check["reason"], " ".join(check["warnings"]))


def _open(
    session: Session, options: Options, event: Json, to: str, spawn: Json | None = None
) -> Flow[list[str]]:
    """The run's open delegations to a role, oldest first."""
    page = yield from session.get(
        "/delegations", run_id=options.run_of(event), to=to, status="open"
    )
    found = reversed(page["items"])
    return [item["id"] for item in found if spawn is None or item["brief"] == _brief(spawn)]


def _brief(spawn: Json) -> Json:
    return _fields(spawn.get("prompt") or "", "prompt")


def _fields(text: str, name: str) -> Json:
    """Text that is one JSON object stands for its fields, so that it can meet a contract."""
    with suppress(ValueError):
        bare = text.strip().removeprefix("```json").strip("`")
        if isinstance(fields := values.plain(values.loads(bare)), dict):
            return fields
    return {name: text}


def _leave(
    options: Options, by_person: bool, reason: str, note: str, edited: Json | None = None
) -> Json | None:
    parts = given(updatedInput=edited, additionalContext=note or None)
    # "allow" skips Claude Code's own prompt. A rule alone must not widen what runs unasked.
    if by_person or options.skip_prompts:
        parts |= {"permissionDecision": "allow", "permissionDecisionReason": reason}
    return _answer(**parts) if parts else None


def _answer(**parts: object) -> Json:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **parts}}
