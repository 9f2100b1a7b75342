"""Turns a function into a tool that runs only as the gate allows."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from handrail import asking, signatures, validate_call, values
from handrail.edits import validated_edit
from handrail.errors import Denied, HandrailError
from handrail.options import ToolOptions
from handrail.questions import OnQuestion
from handrail.results import Verdict
from handrail.showing import in_full
from handrail.wire import Flow, Json, Session

if TYPE_CHECKING:
    from handrail.calls.base import Client

_MARK = "__handrail_gated__"
# An adapter's checks of an allowed call, given its tool's name. One that raises stops the call.
last_checks: list[Callable[[str, Verdict], None]] = []


def gate_function(
    client: "Client",
    function: Callable[..., Any],
    name: str,
    *,
    ignore: Collection[str],
    for_model: bool,
    timeout: float | None,
    on_question: OnQuestion | None,
    options: ToolOptions,
) -> Callable[..., Any]:
    signature = inspect.signature(function)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{name} is a generator, so it has no one result to report.")
    receiver = [first for first in list(signature.parameters)[:1] if first in ("self", "cls")]
    hidden = {*receiver, *([ignore] if isinstance(ignore, str) else ignore)}
    open_ended = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    if (unknown := hidden - signature.parameters.keys()) and not open_ended:
        # Misspelt, it would send the very secret that it was meant to keep.
        raise TypeError(f"{name} has no parameter '{min(unknown)}' to ignore.")
    connection = client.connection
    validate, run = validate_call.split(function) or (None, function)

    def bind(args: tuple[Any, ...], kwargs: Json) -> inspect.BoundArguments:
        if validate:
            args, kwargs = validate(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        if not validate:
            validate_call.require_unconverted(function, _shown(call, hidden))
        return call

    def check_edits(given: validate_call.Parameters, sent: Json, approved: Json) -> None:
        if not validate:
            validate_call.require_unconverted(function, approved)
            return
        args, kwargs = given
        leading = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
        inputs = dict(zip(leading, args, strict=False)) | kwargs
        rest = next(
            (p.name for p in signature.parameters.values() if p.kind is p.VAR_POSITIONAL), ""
        )
        if args[len(leading) :]:
            inputs[rest] = list(args[len(leading) :])

        def bind_again(inputs: Json) -> Json:
            named = dict(inputs)
            first = [named.pop(name) for name in leading[: len(args)]]
            return _shown(bind((*first, *named.pop(rest, ())), named), hidden)

        edited = {n: item for n, item in approved.items() if _text(item) != _text(sent.get(n))}
        validated_edit(bind_again, in_full, inputs, in_full(sent), in_full(approved), edited)

    @functools.cache  # at the first call, when the names in the annotations exist
    def described() -> ToolOptions:
        return {"input_schema": signatures.input_schema(function, hidden), **options}

    def check(call: inspect.BoundArguments, given: validate_call.Parameters) -> Flow[Verdict]:
        question = client.tool_call(name, _shown(call, hidden), described(), on_question)
        verdict: Verdict
        [verdict] = yield from asking.settle(Session.lasting(timeout, client.patience), [question])
        if verdict.edited and verdict.allowed:
            try:
                verdict = replace(verdict, arguments=_typed(function, question.sent, verdict))
                check_edits(given, _shown(call, hidden), verdict.arguments)
            except Exception as error:  # a validator may raise anything
                verdict = yield from asking.unusable(verdict, error)
        try:
            for last_check in last_checks if verdict.allowed else ():
                last_check(name, verdict)
        except HandrailError as error:
            verdict = yield from asking.unusable(verdict, error)
        if verdict.allowed:
            _replace_arguments(call, hidden, verdict.arguments)
        elif not for_model:
            raise Denied(verdict)
        return verdict

    def told(verdict: Verdict, result: Any) -> Any:
        return f"{verdict.note}\n\n{result}" if for_model and verdict.note else result

    def blocking(*args: Any, **kwargs: Any) -> Any:
        call = bind(args, kwargs)
        if not (verdict := connection.run(check(call, (args, kwargs)))):
            return verdict.message
        try:
            result = run(*call.args, **call.kwargs)
        except Exception as error:
            connection.run(asking.report_quietly(verdict, error))
            raise
        if inspect.iscoroutine(result):  # a plain wrapper of an async function: it has yet to run
            return finish(verdict, lambda: result)
        connection.run(asking.report_quietly(verdict, None))
        return told(verdict, result)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        call = bind(args, kwargs)
        if not (verdict := await connection.arun(check(call, (args, kwargs)))):
            return verdict.message
        return await finish(verdict, lambda: run(*call.args, **call.kwargs))

    async def finish(verdict: Verdict, start: Callable[[], Awaitable[Any]]) -> Any:
        try:
            result = await start()
        except Exception as error:
            await connection.arun(asking.report_quietly(verdict, error))
            raise
        await connection.arun(asking.report_quietly(verdict, None))
        return told(verdict, result)

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    gated = functools.wraps(function)(awaiting if is_async else blocking)
    vars(gated)[_MARK] = True
    return gated


def is_gated(function: object) -> bool:
    return getattr(function, _MARK, False) is True


def _typed(function: Callable[..., Any], sent: Json, verdict: Verdict) -> Json:
    return verdict.arguments | {
        name: signatures.typed(function, name, value)
        for name, value in verdict.arguments.items()
        if value is not None and values.plain(sent.get(name)) in (None, [])
    }


def _keywords(call: inspect.BoundArguments) -> str | None:
    """The name of the function's `**kwargs`."""
    parameters = call.signature.parameters.values()
    return next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None)


def _shown(call: inspect.BoundArguments, hidden: set[str]) -> Json:
    named = dict(call.arguments)
    extra = named.pop(_keywords(call) or "", {})
    if twice := named.keys() & extra.keys():
        raise TypeError(f"The gate would see only one of the two arguments named {min(twice)}.")
    return {name: value for name, value in (named | extra).items() if name not in hidden}


def _text(value: Any) -> str:
    return values.text(in_full(value))


def _replace_arguments(call: inspect.BoundArguments, hidden: set[str], approved: Json) -> None:
    keywords, sent = _keywords(call), _shown(call, hidden)
    for name, value in approved.items():
        if name in sent and _text(sent[name]) == _text(value):
            continue  # the function gets the caller's own object, as it would without the gate
        if name in sent and name in call.arguments and name != keywords:
            call.arguments[name] = value
        elif keywords and name not in hidden:
            call.arguments[keywords][name] = value
        else:
            raise TypeError(f"The reviewer added '{name}', which this function does not take.")
