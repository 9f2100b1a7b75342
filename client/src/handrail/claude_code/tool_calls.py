"""Claude Code's tools by what the hook does with them, and the request that checks a call."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.claude_code.options import Options
    from handrail.wire import Json

SPAWN_TOOLS = ("Agent", "Task")
# These may set a sub-agent to work, and no event says so beforehand.
LAUNCH_TOOLS = ("Skill", "Workflow", "SendMessage")
# How an agent hands in its report. Every role must be able to finish.
REPORT_TOOLS = ("SubagentHandback", "StructuredOutput")
# These touch nothing outside the conversation, so they pass unless the role has a rule for them.
CONVERSATION_TOOLS = (
    *("ToolSearch", "ListAgents", "ReportFindings", "AskUserQuestion"),
    *("EnterPlanMode", "ExitPlanMode"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
)
SPECIAL_TOOLS = (*SPAWN_TOOLS, *LAUNCH_TOOLS, *REPORT_TOOLS, *CONVERSATION_TOOLS)
_SHELL_TOOLS = ("Bash", "PowerShell", "Monitor")


def request(options: Options, event: Json, sub_agent: Json | None) -> Json:
    """The body for `POST /tool-calls`."""
    tool, arguments = event["tool_name"], {**event["tool_input"]}
    body = {"rejoin": True, "run_id": options.run_of(event), "tool": tool, "arguments": arguments}
    if role := sub_agent["role"] if sub_agent else options.main_role(event):
        body["role"] = role
    if sub_agent and sub_agent["to"] == role:
        body["parent"] = sub_agent["delegation"]
    context = {}
    if directory := event.get("cwd"):
        # As a fact too, so that a command approved for one directory is not rejoined from another.
        context["directory"] = directory
        body["facts"] = {"directory": directory}
    if tool in _SHELL_TOOLS and "description" in arguments:
        # The model's own words do not change what runs, so rewording them asks nobody again.
        context["messages"] = [{"role": "assistant", "content": arguments.pop("description")}]
    if context:
        body["context"] = context
    return body
