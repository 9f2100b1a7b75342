"""Which kinds may go ahead with no person's decision. `check` and the gate both ask here."""

from typing import Any

from handoffs.domain import votes
from handoffs.domain.kinds import Outcome, Rules
from handoffs.domain.states import OVERRULED
from roles_app.spec.model.workflow import Spec
from roles_app.spec.notation import is_glob


def obstacle(spec: Spec, kind: Rules) -> str | None:
    """Why this kind can have neither a plan nor grants, if it cannot."""
    obstacles: dict[str, object] = {
        "it has stages, to each of which a person must agree": kind.stages,
        f"it needs {kind.approvals} approvals": kind.approvals > 1,
    }
    if kind.hook == "tool":
        name = plan_id(kind.id)
        tool = spec.tools.get(name)
        obstacles |= {
            "it is a pattern, and not one tool's exact id": is_glob(name),
            f"'tools' does not declare it, as in {{id: {name}, effect: write}}": tool is None,
            "the tool is irreversible": tool and tool.effect == "irreversible",
        }
    elif kind.hook is None:
        rules = spec.roles[kind.role].tool_rules
        obstacles |= {
            "it is a mandatory gate, which only a person opens": spec.triggers[kind.id].mandatory,
            "it has answers, which only a reviewer can give": kind.answers,
            "the reviewer must pick the branch's condition": kind.condition_required,
            "a person answers it in place of a tool": any(rule.kind == kind for rule in rules),
            "it leads to no agent's step that can be undone ('irreversible: false' in 'steps')": (
                not any(may_be_earned(spec, outcome) for outcome in kind.outcomes)
            ),
        }
    else:
        return "only a person decides it"
    return next((text for text, holds in obstacles.items() if holds), None)


def may_be_earned(spec: Spec, outcome: Outcome) -> bool:
    """For an outcome of a declared handoff."""
    step = spec.steps.get(outcome.branch or "") if outcome.accepts else None
    return step is not None and step.reversible and not step.gated and step.ownership != "human"


def streak_name(advice: dict[str, Any]) -> str:
    """Approving one outcome or route says nothing about another, so each is earned apart."""
    return ":".join(filter(None, (advice["outcome"], advice.get("condition"))))


def is_overruled(kind: Rules, evidence: dict[str, Any], decision: votes.Decision) -> bool:
    """A person chose against the agent's advice, or had to pick a route that it left open."""
    if (advice := evidence["recommendation"]) is None:
        return False
    advised = None, advice["outcome"], advice.get("condition")
    agreement = votes.agreement(kind, evidence, decision)
    return agreement == OVERRULED or decision.condition not in advised


def plan_id(kind: str) -> str:
    """The tool's id, or the handoff's."""
    return kind.removeprefix("tool:")


def plan_documents(spec: Spec) -> list[dict[str, Any]]:
    return [
        {
            "id": plan_id(kind),
            "kind": kind,
            "role": role,
            "when": plan.when and plan.when.text,
            "after": plan.after,
            "sample": plan.sample,
            "outgoing_limit": round(plan.outgoing_limit, 9),
            "worst_limit": round(plan.worst_limit, 9),
        }
        for (role, kind), plan in spec.plans.items()
    ]
