"""The evaluator. Plain Python: given a spec, a request and the state of things, it rules.

Nothing is allowed unless a rule of the spec allows it. Live checks, the checks at a decision and
at a resume, `verify` and `replay` all call `judge`.
"""

from roles_app.gate.delegations import judge_delegation
from roles_app.gate.requests import Attempted, StepRequest, ToolCall
from roles_app.gate.rulings import Ruling, Situation, judge_role
from roles_app.gate.steps import judge_step
from roles_app.gate.sub_agents import judge_sub_agent
from roles_app.gate.tools import judge_tool
from roles_app.spec import Spec
from roles_app.spec.cel.values import sharing_a_budget

_FRESH = Situation()


@sharing_a_budget()
def judge(spec: Spec, role: str, request: Attempted, situation: Situation = _FRESH) -> Ruling:
    if refusal := judge_role(spec, role, completed=situation.completed):
        return refusal
    if isinstance(request, ToolCall):
        refusal = judge_sub_agent(spec, spec.roles[role], request)
        return refusal or judge_tool(spec, spec.roles[role], request, situation)
    if isinstance(request, StepRequest):
        return judge_step(spec, spec.roles[role], request, situation.history)
    return judge_delegation(spec, spec.roles[role], request, situation)
