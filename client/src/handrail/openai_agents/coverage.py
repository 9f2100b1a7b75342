"""Finding an agent's tools, and making sure that the gate sees each one's calls."""

from typing import Any

from agents import Agent, FunctionTool, Handoff, HostedMCPTool, RunContextWrapper, RunHooks
from agents.sandbox import SandboxAgent
from agents.tool import ProgrammaticToolCallingTool, Tool, ToolSearchTool

from handrail import gating
from handrail.adapters.gate import Gate
from handrail.errors import HandrailError
from handrail.openai_agents.tools import is_gated, permissions

_REMEDY = (
    "Wrap each function tool in `gated`. Give a shell, patch or custom tool `needs_approval=True`,"
    ' and an MCP server `require_approval="always"`.'
)
_HIDDEN = (
    "Each calls a sandbox agent, or an agent with a handover that picks its agent late, whose tools"
    " cannot be listed. Hand over to that agent instead."
)


class Coverage(RunHooks[Any]):
    """Checks the agents before they start, and then each tool as it is about to run."""

    def __init__(self, gate: Gate, hooks: RunHooks[Any] | None) -> None:
        self.gate, self._hooks, self._checked = gate, hooks, set[str]()
        self._agents: list[Agent[Any]] = []
        for name in dir(RunHooks) if hooks else ():
            if name.startswith("on_") and name not in vars(Coverage):
                setattr(self, name, getattr(hooks, name))

    async def check_agents(self, agent: Agent[Any], context: Any) -> None:
        """The agent, and all that it can hand over to or call as tools."""
        agents, tools = [agent], list[Tool]()
        for each in agents:
            own = [*each.tools, *await each.get_mcp_tools(RunContextWrapper(context))]
            tools += own
            reached = [*map(_handed_to, each.handoffs), *map(_called_agent, own)]
            agents += [a for a in reached if a and not any(a is known for known in agents)]
        # No hook of this run is called inside an agent that is called as a tool.
        hidden = (tool for tool in tools if _hides_tools(_called_agent(tool)))
        self.gate.require_named(map(_name, hidden), _HIDDEN)
        await self._check(tools)
        handoffs = {_handoff_name(handoff) for each in agents for handoff in each.handoffs}
        restricted = await self.gate.client.connection.arun(self.gate.require_unblocked(handoffs))
        self.gate.require_named(
            restricted, "A handover cannot be gated: call that agent as a tool."
        )
        self._agents += agents

    async def on_agent_start(self, context: Any, agent: Any) -> None:
        """A handover may pick its agent only now, and no hook precedes a hosted tool."""
        if not any(agent is known for known in self._agents):
            await self.check_agents(agent, context.context)
        if self._hooks:
            await self._hooks.on_agent_start(context, agent)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        await self._check([tool])
        if _needs_approval(tool) and not (is_gated(tool) or _called_agent(tool)):
            _use_permission(tool, getattr(context, "tool_call_id", None))
        if self._hooks:
            await self._hooks.on_tool_start(context, agent, tool)

    async def _check(self, tools: list[Tool]) -> None:
        bare = [tool for tool in tools if not _is_seen(tool)]
        # An agent that is called as a tool acts only through its own tools, so it has to be named
        # only if the spec wants its calls reviewed.
        self.gate.require_named((_name(t) for t in bare if not _called_agent(t)), _REMEDY)
        names = set(map(_name, bare)) - self._checked
        restricted = await self.gate.client.connection.arun(self.gate.require_unblocked(names))
        self.gate.require_named(restricted, _REMEDY)
        self._checked |= names


def _name(tool: Tool) -> str:
    return tool.qualified_name if isinstance(tool, FunctionTool) else tool.name


def _is_seen(tool: Tool) -> bool:
    if isinstance(tool, ToolSearchTool | ProgrammaticToolCallingTool):
        return True  # they only reach other tools
    if isinstance(tool, HostedMCPTool):
        return tool.tool_config.get("require_approval") == "always" and not tool.on_approval_request
    if gating.is_gated(getattr(tool, "__wrapped__", None)):
        return True
    return _needs_approval(tool)


def _needs_approval(tool: Tool) -> bool:
    return getattr(tool, "needs_approval", None) is True and not getattr(tool, "on_approval", None)


def _use_permission(tool: Tool, call_id: str | None) -> None:
    """The SDK keeps its own approvals in the state and the context, where they can be reused."""
    allowed, name = permissions.get(), _name(tool)
    for key in allowed:
        if key[0] == name and call_id in (None, key[1]):
            del allowed[key]
            return
    raise HandrailError(
        f"'{name}' did not run: its call was approved, but not by Handrail in this run. Pass `run`"
        " a state in which nothing has been approved, as `on_pause` gives it."
    )


def _hides_tools(agent: Agent[Any] | None) -> bool:
    """Whether it, or an agent that it hands over to, gets tools only as it runs."""
    agents = [agent] if agent else []
    for each in agents:
        reached = list(map(_handed_to, each.handoffs))
        if isinstance(each, SandboxAgent) or any(a is None for a in reached):
            return True
        agents += [a for a in reached if a and not any(a is known for known in agents)]
    return False


def _handoff_name(handoff: Any) -> str:
    return Handoff.default_tool_name(handoff) if isinstance(handoff, Agent) else handoff.tool_name


def _handed_to(handoff: Any) -> Agent[Any] | None:
    if isinstance(handoff, Agent):
        return handoff
    return handoff._agent_ref() if handoff._agent_ref else None


def _called_agent(tool: Tool) -> Agent[Any] | None:
    return tool._agent_instance if isinstance(tool, FunctionTool) else None
