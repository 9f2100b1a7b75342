"""A LangChain tool that runs only as the gate allows."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, Unpack

from langchain_core.messages import AIMessage, ToolMessage, convert_to_openai_messages
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as create_tool
from langchain_core.tools.base import _get_runnable_config_param
from langchain_core.utils.pydantic import get_fields
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolRuntime

from handrail import asking, background, values
from handrail.adapters.arguments import Arguments, defaults_of, with_defaults
from handrail.adapters.conversation import context_of
from handrail.errors import BadArguments, Denied, HandrailError
from handrail.langgraph import inner
from handrail.langgraph.answers import failure_in, with_note
from handrail.langgraph.nodes import DEFAULT_CLIENT, SEND_CONVERSATION, Turn, await_turn
from handrail.options import ToolOptions
from handrail.results import Verdict
from handrail.wire import Flow, Json, warn

MARK = "handrail_gated"  # in a gated tool's metadata, which callbacks get too
_Parameters = tuple[tuple[Any, ...], Json]
# What the tool that is starting gets in place of a second validation: its parameters, or an error.
_parameters: ContextVar[_Parameters | Exception] = ContextVar("handrail_parameters")


def gated(tool: BaseTool | Callable[..., Any], **options: Unpack[ToolOptions]) -> BaseTool:
    """A copy of the tool that asks the gate before each run. `options` are sent with each call."""
    return gate_tool(tool if isinstance(tool, BaseTool) else create_tool(tool), options)


def gate_tool(tool: BaseTool, options: Mapping[str, Any], *, takes_edits: bool = True) -> BaseTool:
    if isinstance(tool, GatedTool):
        return tool
    if (taken := _get_runnable_config_param(tool._run)) and taken in tool.args:
        raise HandrailError(
            f"LangChain keeps the argument '{taken}' for itself, so '{tool.name}' would not get the"
            " value that was approved. Rename that parameter."
        )
    guarded = tool.model_copy(update={"metadata": {**(tool.metadata or {}), MARK: True}})
    object.__setattr__(guarded, "__class__", _gated_class(type(tool)))
    vars(guarded)["_handrail"] = _Settings(options, takes_edits)
    return guarded


def functions_of(tool: BaseTool) -> list[Any]:
    """The tool's bodies, apart from an async one that only hands the call to the blocking one."""
    bodies = _bodies(tool)
    names = getattr(getattr(inspect.unwrap(bodies[-1]), "__code__", None), "co_names", ())
    return bodies[:1] if "_run" in names else bodies


def _bodies(tool: BaseTool) -> list[Any]:
    """What a blocking call runs, and then what an async one does, if that is another function."""
    given = [function for name in ("func", "coroutine") if (function := getattr(tool, name, None))]
    return given or ([tool._run] if type(tool)._arun is BaseTool._arun else [tool._run, tool._arun])


def _source_of_defaults(tool: BaseTool, is_async: bool) -> Any:
    """The body that will run, unless it names no default and passes its `**kwargs` on."""
    bodies = _bodies(tool)
    if not is_async or len(bodies) == 1:
        return bodies[0]
    parameters = inspect.signature(bodies[1]).parameters.values()
    passes_on = any(each.kind is each.VAR_KEYWORD for each in parameters) and all(
        each.default is each.empty or each.name == "run_manager" for each in parameters
    )
    return bodies[0] if passes_on else bodies[1]


@functools.cache
def _gated_class(base: type[BaseTool]) -> type:
    return type(base.__name__, (GatedTool, base), {"__module__": base.__module__})


class _Settings(NamedTuple):
    options: Mapping[str, Any]
    takes_edits: bool


class _Call:
    """Validates a call, or raises what the tool would."""

    def __init__(self, tool: Any, given: str | Json, options: Json, *, is_async: bool) -> None:
        """`tool` is the gated copy, whose name or body may have been changed since it was made."""
        self.settings: _Settings = vars(tool)["_handrail"]
        self.tool, self.id = tool, options.get("tool_call_id")
        self.config, self.schema = options.get("config"), _schema(tool)
        if isinstance(given, str):
            given = {next(iter(self.schema.get("properties", {})), "input"): given}
        self.hidden = _injected(tool)
        if isinstance(given.get("runtime"), ToolRuntime):  # a ToolNode goes by that name alone
            self.hidden.add("runtime")
            self.schema = _without(self.schema, "runtime")
        self.injected = {name: value for name, value in given.items() if name in self.hidden}
        _require_not_from_model(tool.name, self.injected, options.get("config"))
        self.sent = {name: value for name, value in given.items() if name not in self.hidden}
        self.positional, function = False, _source_of_defaults(tool, is_async)
        if isinstance(tool.args_schema, dict):
            schema = with_defaults(self.schema, function)
            self.arguments = Arguments.of_schema(self.sent, schema, function, self.hidden)
        else:
            if tool.args_schema is None:  # LangChain validates nothing, and fills in no default
                self.sent = defaults_of(function, self.schema) | self.sent
            validated = self._validate(self.sent)
            # The older kind of tool gets its one text by position, under whatever name.
            given_too = list(inspect.signature(function).parameters)[:1] if self.positional else []
            self.arguments = Arguments(
                self.sent,
                validated,
                self.schema,
                self._validate,
                function=function,
                injected={*self.hidden, *given_too},
            )

    def _validate(self, sent: Json) -> Json:
        given = copy.deepcopy(sent) | self.injected
        args, kwargs = self.tool._own_args_and_kwargs(given, self.id)
        if args:  # the older kind of tool, which takes one text
            self.positional = True
            return {next(iter(sent), "input"): args[0]}
        self.injected |= {name: kwargs[name] for name in self.hidden & kwargs.keys()}
        return {name: value for name, value in kwargs.items() if name not in self.hidden}

    def await_turn(self, config: Any) -> Flow[Turn]:
        name, arguments = self.tool.name, self.arguments
        options = background.resolved(self.settings.options, name, arguments.shown)
        request = {"input_schema": arguments.schema, **options}
        if messages := _conversation(config):
            own = request.get("context") or {}
            own = own if isinstance(own, Mapping) else {"note": own}
            request["context"] = {**context_of(messages, self.id, arguments.shown), **own}
        request |= {"tool": name, "arguments": arguments.shown}
        # A default may differ on each replay, so the call is known by what the model sent.
        subject = values.dumps([name, self.id, arguments.fingerprint])
        return await_turn(request, subject, config)

    def decide(self, turn: Turn) -> Flow[Verdict]:
        verdict: Verdict = yield from turn.take()
        if verdict.allowed and verdict.edited and not self.settings.takes_edits:
            refusal = ValueError("The call did not run: its allowed decisions lack 'edit'.")
            return (yield from asking.unusable(verdict, refusal))
        if not (verdict := (yield from self.arguments.apply(verdict))):
            return verdict
        decision = verdict.decision
        allowed = [self.tool.name, self.arguments.fingerprint, decision.edits if decision else {}]
        try:
            inner.admit(allowed, self.id, self.config, is_yes=decision is not None)
        except HandrailError as error:
            return (yield from asking.unusable(verdict, error))
        if decision is not None:
            inner.note_approval(self.config)
        return verdict

    def parameters(self, verdict: Verdict) -> _Parameters:
        if self.positional:
            return tuple(verdict.arguments.values()), {}
        return (), verdict.arguments | self.injected

    def refusal(self, verdict: Verdict) -> ToolMessage:
        if self.id is None:
            raise Denied(verdict)
        status = "success" if verdict.answered else "error"
        name = self.tool.name
        return ToolMessage(verdict.message, tool_call_id=self.id, name=name, status=status)


class GatedTool:
    """Goes before a tool's own class, so that the copy keeps all its other behaviour."""

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> _Parameters:
        if isinstance(parameters := _parameters.get(), Exception):
            raise parameters
        return parameters

    def _own_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        return super()._to_args_and_kwargs(tool_input, tool_call_id)  # type: ignore[misc]

    def run(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        start = functools.partial(super().run, tool_input, *args, **options)  # type: ignore[misc]
        try:
            call = _Call(self, tool_input, options, is_async=False)
        except BadArguments as error:
            return _invalid(error, options)
        except Exception as error:  # the tool handles it as it would without the gate
            _parameters.set(error)
            return start()
        turn = DEFAULT_CLIENT.connection.run(call.await_turn(options.get("config")))
        run = turn.gate.client.connection.run
        if not (verdict := run(call.decide(turn))):
            return call.refusal(verdict)
        token = _parameters.set(call.parameters(verdict))
        try:
            result = start()
        except Exception as error:
            run(_report(verdict, error, call.id))
            raise
        finally:
            _parameters.reset(token)
        run(_report(verdict, result, call.id))
        return with_note(verdict.note, result, call.id)

    async def arun(self, tool_input: Any, *args: Any, **options: Any) -> Any:
        start = functools.partial(super().arun, tool_input, *args, **options)  # type: ignore[misc]
        try:
            call = _Call(self, tool_input, options, is_async=True)
        except BadArguments as error:
            return _invalid(error, options)
        except Exception as error:
            _parameters.set(error)
            return await start()
        turn = await DEFAULT_CLIENT.connection.arun(call.await_turn(options.get("config")))
        run = turn.gate.client.connection.arun
        if not (verdict := await run(call.decide(turn))):
            return call.refusal(verdict)
        token = _parameters.set(call.parameters(verdict))
        try:
            result = await start()
        except Exception as error:
            await run(_report(verdict, error, call.id))
            raise
        finally:
            _parameters.reset(token)
        await run(_report(verdict, result, call.id))
        return with_note(verdict.note, result, call.id)


def _conversation(config: Any) -> list[Json]:
    """The state's `messages` in OpenAI's form, if the run is to send them."""
    settings = ensure_config(config)["configurable"]
    if not settings.get(SEND_CONVERSATION):
        return []
    try:
        return convert_to_openai_messages(list(settings["__pregel_read"]("messages")))
    except (LookupError, TypeError, ValueError, NotImplementedError) as error:
        warn("The reviewer will not get the conversation: %s", type(error).__name__)
        return []


def _schema(tool: BaseTool) -> Json:
    described: Any = tool.tool_call_schema
    if isinstance(described, dict):
        return described
    schema: Json = getattr(described, "model_json_schema", described.schema)()
    # LangChain leaves aliases out of this schema, though the tool may take nothing else.
    model: Any = tool.args_schema
    config = getattr(model, "model_config", {})
    by_name = config.get("populate_by_name") or config.get("validate_by_name")
    fields = {} if by_name else getattr(model, "model_fields", {})
    aliases = {name: field.alias for name, field in fields.items() if field.alias}
    known = schema.get("properties", {}).items()
    return schema | {"properties": {aliases.get(name, name): part for name, part in known}}


def _without(schema: Json, name: str) -> Json:
    properties = {key: part for key, part in schema.get("properties", {}).items() if key != name}
    required = [key for key in schema.get("required", ()) if key != name]
    return schema | {"properties": properties, "required": required}


def _injected(tool: BaseTool) -> set[str]:
    """The parameters that the graph fills in, which neither the model nor a reviewer sees."""
    described: Any = tool.tool_call_schema
    if isinstance(described, dict):
        return set(tool._injected_args_keys)
    everything: Any = tool.get_input_schema()
    return {*tool._injected_args_keys, *get_fields(everything).keys() - get_fields(described)}


def _require_not_from_model(tool: str, injected: Json, config: Any) -> None:
    """A `ToolNode` drops what a model sends for an injected parameter. Other nodes may not."""
    if not injected:
        return
    try:
        messages = ensure_config(config)["configurable"]["__pregel_read"]("messages")
        calls = next(each.tool_calls for each in reversed(messages) if isinstance(each, AIMessage))
    except (LookupError, TypeError, StopIteration):
        return
    for sent in (call["args"] for call in calls if call["name"] == tool):
        for name in sent.keys() & injected.keys():
            if sent[name] == injected[name]:
                raise BadArguments(
                    f"'{name}' is in the model's call, and no reviewer would see it. Leave it out."
                    " Only the program may add it, to a copy of the call."
                )


def _invalid(error: BadArguments, options: Json) -> ToolMessage:
    if (id := options.get("tool_call_id")) is None:
        raise error
    return ToolMessage(str(error), tool_call_id=id, status="error")


def _report(verdict: Verdict, outcome: Any, id: str | None) -> Flow[None]:
    if isinstance(outcome, GraphBubbleUp):  # not a failure, but the graph's own control flow
        return
    failure = outcome if isinstance(outcome, Exception) else failure_in(outcome, id)
    yield from asking.report_quietly(verdict, failure)
