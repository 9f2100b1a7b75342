"""What to tell Claude Code about each event. None is no opinion: its own permissions apply."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from handrail import asking
from handrail.claude_code import tool_calls
from handrail.claude_code.mentions import mentioned_files
from handrail.claude_code.options import Options
from handrail.claude_code.sub_agents import NotAllowed, SubAgents
from handrail.claude_code.tool_calls import CONVERSATION_TOOLS, REPORT_TOOLS, SPAWN_TOOLS
from handrail.errors import HandrailError
from handrail.wire import Flow, Json, Session, Upload, given, segment

_ENDED_TASK = re.compile(r"^<task-notification>\s*<task-id>([\w-]+)</task-id>", re.MULTILINE)
_NO_REPORT = "It stopped without a report."


@dataclass(frozen=True)
class _Repeating(Session):
    """Its first POST has the idempotency key under which the fast path may have sent it."""

    keys: list[str] = field(default_factory=list)

    def post(self, path: str, body: Json | Upload, key: str | None = None) -> Flow[Json]:
        return super().post(path, body, self.keys.pop() if self.keys else key)


def answer(session: Session, options: Options, event: Json, key: str) -> Flow[Json | None]:
    agents = SubAgents(session, options, event)
    match event.get("hook_event_name", "PreToolUse"):
        case "PreToolUse":
            try:
                return (yield from _before_tool(agents, key))
            except NotAllowed as refusal:
                return _output(permissionDecision="deny", permissionDecisionReason=str(refusal))
        case "SubagentStop" if event.get("agent_type"):  # Claude Code's internal ones have none
            if reason := (yield from agents.deliver()):
                return {"decision": "block", "reason": reason}
        # A sub-agent that runs out of turns has no SubagentStop. The next three notice its end.
        case "PostToolUse":
            yield from _after_tool(agents)
        case "UserPromptSubmit":
            for agent_id in _ENDED_TASK.findall(event.get("prompt") or ""):
                yield from agents.close(f"agent-{agent_id}", _NO_REPORT)
            return (yield from _before_prompt(agents))
        case "Stop" if event.get("background_tasks") == []:
            yield from agents.close_all(_NO_REPORT)
        case "PostToolUseFailure" if event["tool_name"] in SPAWN_TOOLS:
            yield from agents.close_failed_spawn()
        case "SessionStart":
            agents.note_main_role()  # for a skill that the user types
        case "SessionEnd":
            yield from agents.close_all("The session ended.")
            agents.forget()
    return None


def _before_tool(agents: SubAgents, key: str) -> Flow[Json | None]:
    session, options, event = agents.session, agents.options, agents.event
    tool, arguments = event["tool_name"], event["tool_input"]
    if not isinstance(arguments, dict):
        raise HandrailError("tool_input is not a JSON object.")
    if tool in REPORT_TOOLS:
        return None
    caller = yield from agents.caller()
    if tool in SPAWN_TOOLS:
        check = yield from agents.spawn(caller)
        return _allow(options, bool(check["handoff"]), check["reason"], " ".join(check["warnings"]))
    body = tool_calls.request(options, event, caller)
    if tool in CONVERSATION_TOOLS and not (yield from _has_rule(session, body, caller)):
        return None
    repeating = _Repeating(session.patience, session.deadline, keys=[key])
    [verdict] = yield from asking.settle(repeating, [asking.ToolCall(body)])
    if not verdict.allowed:
        raise NotAllowed(verdict.message)
    if tool == "SendMessage":
        event["tool_input"] = verdict.arguments
        yield from agents.message(caller)
    elif tool in tool_calls.LAUNCH_TOOLS:
        agents.note_main_role()
    unsent = {name: value for name, value in arguments.items() if name not in body["arguments"]}
    edited = unsent | verdict.arguments if verdict.edited else None
    return _allow(options, bool(verdict.decision), verdict.message, verdict.note, edited)


def _before_prompt(agents: SubAgents) -> Flow[Json | None]:
    """Each file that the prompt would bring in is a call of `Read`."""
    for path in mentioned_files(agents.event):
        read = agents.event | {"tool_name": "Read", "tool_input": {"file_path": path}}
        body = tool_calls.request(agents.options, read, (yield from agents.caller()))
        [verdict] = yield from asking.settle(agents.session, [asking.ToolCall(body)])
        if not verdict.allowed or verdict.edited:
            reason = f"The prompt names {path} with @, which reads it. {verdict.message}"
            return {"decision": "block", "reason": reason}
    return None


def _has_rule(session: Session, call: Json, caller: Json | None) -> Flow[bool]:
    """Whether the spec says anything of the tool. A built-in role goes by its spawner's rules."""
    listing = yield from session.get("/roles")
    held = [item["role"] for item in listing["items"]]
    role = call.get("role")
    if caller and role not in held:
        role = caller["request"].get("role")
    role = role or (held[0] if len(held) == 1 else listing["default_role"])
    if role not in held:
        return True  # the gate will say what is wrong
    card = yield from session.get(f"/roles/{segment(role)}")
    tool = call["tool"].casefold()
    return any(fnmatchcase(tool, rule["tool_id"].casefold()) for rule in card["tool_rules"])


def _after_tool(agents: SubAgents) -> Flow[None]:
    result = agents.event.get("tool_response")
    if not isinstance(result, dict) or not (agent_id := result.get("agentId")):
        return
    agents.launched(agent_id)
    if result.get("status") in ("completed", "forked") and not result.get("background"):
        yield from agents.close(f"agent-{agent_id}", _NO_REPORT)


def _allow(
    options: Options, by_person: bool, reason: str, note: str, edited: Json | None = None
) -> Json | None:
    parts = given(updatedInput=edited, additionalContext=note or None)
    # "allow" skips Claude Code's own prompt. A rule alone must not widen what runs unasked.
    if by_person or options.skip_prompts:
        parts |= {"permissionDecision": "allow", "permissionDecisionReason": reason}
    return _output(**parts) if parts else None


def _output(**parts: object) -> Json:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **parts}}
