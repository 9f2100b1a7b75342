"""Tries the example calls of a role's prohibited actions against the evaluator."""

from roles_app.gate import judge
from roles_app.gate.requests import Attempted, DelegationRequest, StepRequest, ToolCall
from roles_app.gate.rulings import DENY, Ruling
from roles_app.spec import Example, Spec

# Denials that a fuller call, or a later one, would get past.
_INCIDENTAL = ("unevaluable", "out_of_order", "result_missing")


def try_example(spec: Spec, role: str, example: Example) -> Ruling:
    request: Attempted
    if "tool" in example.call:
        request = ToolCall.model_construct(run_id="example", **example.call)
    elif "step" in example.call:
        request = StepRequest.model_construct(run_id="example", **example.call)
    else:
        request = DelegationRequest.model_construct(run_id="example", **example.call)
    return judge(spec, role, request)


def is_forbidden(ruling: Ruling) -> bool:
    incidental = ruling.code in _INCIDENTAL or ruling.code.endswith("_required")
    return ruling.verdict == DENY and not incidental
