"""pydantic's `validate_call`, which would convert a tool's arguments after they were approved."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, get_type_hints

from handrail.errors import HandrailError
from handrail.showing import in_full
from handrail.wire import Json

Parameters = tuple[tuple[Any, ...], Json]
Function = Callable[..., Any]


def split(function: Function) -> tuple[Callable[..., Parameters], Function] | None:
    """The validation and the function, apart, if `validate_call` is its outermost decorator."""
    if (wrapper := _wrapper(function)) is None:
        return None
    from pydantic import validate_call

    raw = wrapper.function
    if isinstance(function, MethodType):
        raw = MethodType(raw, function.__self__)

    @functools.cache  # at the first call, when the names in the annotations exist
    def validator() -> Function:
        echo = functools.wraps(raw)(lambda *args, **kwargs: (args, kwargs))
        echo.__annotations__ = _hints(wrapper)
        checked: Function = validate_call(config=wrapper.config_wrapper.config_dict)(echo)
        return checked

    def run(*args: Any, **kwargs: Any) -> Any:
        if not getattr(wrapper, "__pydantic_complete__", True):
            wrapper._create_validators()
        result = raw(*args, **kwargs)
        check = wrapper.__return_pydantic_validator__
        return check(result) if check else result

    return lambda *args, **kwargs: validator()(*args, **kwargs), run


def require_unconverted(function: Function | None, arguments: Json) -> None:
    """Raises if a `validate_call` among the function's decorators would change an argument."""
    inner = function and inspect.unwrap(function, stop=lambda each: bool(_wrapper(each)))
    if (wrapper := _wrapper(inner)) is None:
        return
    from pydantic import TypeAdapter, ValidationError

    hints = _hints(wrapper)
    parameters = inspect.signature(wrapper.function).parameters
    keywords = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), "")
    for name, value in arguments.items():
        hint = hints.get(name if name in parameters else keywords, Any)
        if name in parameters and parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
            hint = tuple[hint, ...]  # type: ignore[valid-type]
        elif name == keywords:
            hint = dict[str, hint]  # type: ignore[valid-type]
        # In a list, because pydantic takes no config for a bare model.
        adapter = TypeAdapter(list[hint], config=wrapper.config_wrapper.config_dict)  # type: ignore[valid-type]
        try:
            [converted] = adapter.validate_python([value])
        except ValidationError:
            continue  # the function will refuse it too
        if converted != value and in_full(converted) != in_full(value):
            raise HandrailError(
                f"`@validate_call` would change '{name}' after it was approved. Take it off a"
                " framework's tool, which is validated already, or put it next to `@handrail.tool`."
            )


def _hints(wrapper: Any) -> Json:
    names = dict(wrapper.ns_resolver.types_namespace.locals)  # where the function was defined
    return get_type_hints(wrapper.function, localns=names, include_extras=True)


def _wrapper(function: Any) -> Any:
    """What holds the decorator's function and config. pydantic has no public way to it."""
    # `functools.wraps` copies attributes to outer decorators, so only the code tells.
    code = getattr(function, "__code__", None)
    if not (code and code.co_filename.endswith("_validate_call.py")):
        return None
    return inspect.getclosurevars(function).nonlocals["wrapper"].__self__
