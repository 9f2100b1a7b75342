"""Finding an agent's tools, and making sure that the gate sees each one's calls."""

from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    RunContextWrapper,
    RunHooks,
)
from agents.tool import ProgrammaticToolCallingTool, Tool, ToolSearchTool

from handrail import gating
from handrail.adapters.gate import Gate
from handrail.errors import HandrailError
from handrail.openai_agents.tools import is_gated, permissions

_REMEDY = (
    "Wrap each function tool in `gated`. Give a shell, patch or custom tool `needs_approval=True`,"
    ' and an MCP server `require_approval="always"`.'
)
coverage: ContextVar["Coverage | None"] = ContextVar("handrail_coverage", default=None)


class Coverage(RunHooks[Any]):
    """Checks the agents before they start, and then each tool as it is about to run."""

    def __init__(self, gate: Gate, hooks: RunHooks[Any] | None) -> None:
        self.gate, self._hooks, self._checked = gate, hooks, set[str]()
        self._agents: list[Agent[Any]] = []
        self._refusal: HandrailError | None = None
        for name in dir(RunHooks) if hooks else ():
            if name.startswith("on_") and name not in vars(Coverage):
                setattr(self, name, getattr(hooks, name))

    async def check_agents(self, agent: Agent[Any], context: Any) -> None:
        """The agent, and all that it can hand over to or call as tools."""
        agents, tools = [agent], list[Tool]()
        for each in agents:
            own = list(each.tools)
            if not any(each is known for known in self._agents):
                own += await each.get_mcp_tools(RunContextWrapper(context))
                self._agents.append(each)
            tools += own
            called = list(filter(None, map(_called_agent, own)))
            for inner in called:
                _watch(inner)
            reached = [*map(_handed_to, each.handoffs), *called]
            agents += [a for a in reached if a and not any(a is known for known in agents)]
        await self._check(tools)
        handoffs = {_handoff_name(handoff) for each in agents for handoff in each.handoffs}
        await self._require_unrestricted(
            handoffs, "A handover cannot be gated: call that agent as a tool."
        )

    async def check_call(self, context: Any, tool: Tool) -> None:
        await self._check([tool])
        if called := _called_agent(tool):
            _watch(called)
        elif _needs_approval(tool) and not is_gated(tool):
            _use_permission(tool, getattr(context, "tool_call_id", None))

    async def inside_a_tool(self, check: Awaitable[None]) -> None:
        """The SDK makes a called agent's error into text for the model, so a refusal is kept."""
        try:
            await check
        except HandrailError as error:
            self._refusal = error
            raise

    def raise_refusal(self) -> None:
        if self._refusal:
            raise self._refusal

    async def on_llm_start(self, context: Any, agent: Any, *request: Any) -> None:
        """An agent or its tools may be picked only now, and no hook precedes a hosted tool."""
        self.raise_refusal()
        await self.check_agents(agent, context.context)
        if self._hooks:
            await self._hooks.on_llm_start(context, agent, *request)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        if not isinstance(agent.hooks, _CalledAgentHooks):
            await self.check_call(context, tool)
        if self._hooks:
            await self._hooks.on_tool_start(context, agent, tool)

    async def _check(self, tools: list[Tool]) -> None:
        for tool in filter(_is_seen, tools):
            _require_no_retries(tool)
        bare = [tool for tool in tools if not _is_seen(tool)]
        # An agent that is called as a tool acts only through its own tools, so it has to be named
        # only if the spec wants its calls reviewed.
        self.gate.require_named((_name(t) for t in bare if not _called_agent(t)), _REMEDY)
        await self._require_unrestricted(set(map(_name, bare)), _REMEDY)

    async def _require_unrestricted(self, names: set[str], remedy: str) -> None:
        check = self.gate.require_unblocked(names - self._checked)
        self.gate.require_named(await self.gate.client.connection.arun(check), remedy)
        self._checked |= names


class _CalledAgentHooks(AgentHooks[Any]):
    """Inside an agent that is called as a tool, its own hooks are called, and not the run's."""

    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self._own = own or AgentHooks()
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_CalledAgentHooks):
                setattr(self, name, getattr(self._own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        if coverage.get():
            _watch(agent)
        await self._own.on_handoff(context, agent=agent, source=source)

    async def on_llm_start(self, context: Any, agent: Any, *request: Any) -> None:
        if checks := coverage.get():
            await checks.inside_a_tool(checks.check_agents(agent, context.context))
        await self._own.on_llm_start(context, agent, *request)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        if checks := coverage.get():
            await checks.inside_a_tool(checks.check_call(context, tool))
        await self._own.on_tool_start(context, agent, tool)


def _watch(agent: Agent[Any]) -> None:
    """With those that it hands over to, since a saved state may carry on in one of them."""
    agents = [agent]
    for each in agents:
        if not isinstance(each.hooks, _CalledAgentHooks):
            each.hooks = _CalledAgentHooks(each.hooks)
        reached = map(_handed_to, each.handoffs)
        agents += [a for a in reached if a and not any(a is known for known in agents)]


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


def _require_no_retries(tool: Tool) -> None:
    source = getattr(tool, "_mcp_server_ref", None)
    if source and getattr(source(), "max_retry_attempts", 0):
        raise HandrailError(
            f"A call of '{_name(tool)}' that timed out would be sent again on the same approval."
            " Take `max_retry_attempts` off its MCP server."
        )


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


def _handoff_name(handoff: Any) -> str:
    return Handoff.default_tool_name(handoff) if isinstance(handoff, Agent) else handoff.tool_name


def _handed_to(handoff: Any) -> Agent[Any] | None:
    if isinstance(handoff, Agent):
        return handoff
    return handoff._agent_ref() if handoff._agent_ref else None


def _called_agent(tool: Tool) -> Agent[Any] | None:
    return tool._agent_instance if isinstance(tool, FunctionTool) else None
